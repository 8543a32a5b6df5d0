"""Words for the rows that a replay left out."""

from monitor.core.snapshot import ModelSnapshot

_CAUSES = {
    "rejected": "were rejected; the log says why",
    "duplicate": "repeat an earlier id; if each should count, set `repeats: all`",
    "unmatched": "met no prediction within `wait`",
}


def left_out_sentences(model: ModelSnapshot) -> list[str]:
    return [
        f"Left out: {share:.0%} of the rows of {labels['stream']} {_CAUSES[labels['cause']]}."
        for name, labels, share in model.samples
        if name == "monitor_left_out_ratio"
    ]
