"""Findings about the join: ids that do not meet, duplicates, and feedback that comes too late."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from monitor.core.times import format_duration
from monitor.inspect.fields import examples
from monitor.inspect.findings.finding import Finding, span
from monitor.inspect.ids import find_ids
from monitor.inspect.joined import Joined, Streams, gather, ids_of, versions_of
from monitor.inspect.presets import reads_fields
from monitor.inspect.streams import SampledStream

_MANY_DUPLICATES = 0.1
_MANY_RELABELLED = 0.3
_RESPELLINGS: dict[str, Callable[[str], str]] = {
    "case": str.lower,
    "leading zeros": lambda text: text.lstrip("0"),
    "spaces or punctuation": lambda text: re.sub(r"[\W_]", "", text),
    "a prefix": lambda text: re.sub(r"^[A-Za-z]+[-_:/]?", "", text),
}


def duplicate_findings(
    predictions: Streams, counts: Counter[str], drafted: bool
) -> Iterator[Finding]:
    """`counts` are the join's, for the predictions."""
    if not (duplicates := counts["duplicate"]):
        return
    share = duplicates / (duplicates + counts["accepted"])
    text = (
        f"predictions: {duplicates:,} ({share:.1%}) are dropped as duplicates of an id and version"
    )
    outputs = {
        name: gather(predictions, name).astype(str) for name in predictions[0].model.spec.outputs
    }
    events = pl.DataFrame(
        {"id": ids_of(predictions), "version": versions_of(predictions)} | outputs
    )
    if copies := 10 * (events.n_unique() - events.n_unique(["id", "version"])) < duplicates:
        fix = "they are copies, so no number is harmed, but the producer should send each once"
    else:
        fix = (
            "their outputs differ. Set `repeats: all` if each counts, as forecasts do; map "
            "`version` if several models predict an id; or add a field to `id` to make it unique"
        )
    chosen = drafted and (copies or "repeats" in predictions[0].model.model_fields_set)
    yield Finding(text, fix, serious=share > _MANY_DUPLICATES and not chosen)


def joining_findings(joined: Joined) -> Iterator[Finding]:
    predictions, answers = joined.predictions, joined.answers
    label, met = answers[0].label, len(joined.answer_rows)
    total = sum(stream.accepted for stream in answers)
    complete = all(stream.complete for stream in predictions)
    if not met or (complete and 2 * met < total):
        ours, theirs = (max(group, key=lambda s: s.accepted) for group in (predictions, answers))
        yield _unmet(ours, theirs, met / total)
    wait = joined.model.wait_for(label)
    if late := int(np.count_nonzero(np.abs(joined.delays) > wait)):
        share = late / len(joined.delays)
        text = f"{label}: {share:.1%} is further from its prediction than {format_duration(wait)}"
        fix = f"raise `wait`; the furthest is {span(np.abs(joined.delays).max())}"
        yield Finding(text, fix, serious=share > 0.5)
    labels = pl.DataFrame({"id": ids_of(answers), "label": gather(answers, "label").astype(str)})
    if (share := 1 - labels.n_unique("id") / labels.n_unique()) > _MANY_RELABELLED:
        text = f"{label}: {share:.1%} of its labels are replaced by another for the same id"
        yield Finding(text, "unless they are corrections, add a field to `id` to make it unique")


def _unmet(predictions: SampledStream, answers: SampledStream, share: float) -> Finding:
    ours, theirs = list(predictions.texts("id")), list(answers.texts("id"))
    known = set(ours)
    strays = [text for text in theirs if text not in known]
    text = (
        f"{answers.label}: {f'only {share:.1%} of its ids meet' if share else 'no id meets'} a "
        f"prediction; it has {examples(strays)}, and predictions have {examples(ours)}"
    )
    other = next(iter(find_ids(predictions, answers)), None)
    mapped = not reads_fields(predictions.settings.preset)
    if other and other.share > min(2 * share, share + 0.3) and mapped:
        fix = f"set `fields.id` to {other.predictions} for predictions and {other.answers} for"
        return Finding(text, f"{fix} {answers.label}; {other.share:.0%} of those meet")
    for difference, respell in _RESPELLINGS.items():
        respelled = set(map(respell, known))
        if 4 * sum(respell(stray) in respelled for stray in strays) > len(strays):
            return Finding(text, f"they differ in {difference}; have both sides send the same text")
    if share:
        return Finding(text, "expected if it is also for other models or older predictions", False)
    if not (predictions.complete and answers.complete) and _shapes(ours) & _shapes(theirs):
        why = "the ids look alike, and the samples may be too far apart in time to meet"
        return Finding(text, why, serious=False)
    return Finding(text, "map `fields.id` on each side to a value that both carry")


def _shapes(ids: Sequence[str]) -> set[tuple[int, str]]:
    return {(len(text) // 4, re.sub(r"[0-9a-f]+", "0", text)) for text in ids[:1000]}
