"""Teams that keep changing their files, well and badly, beside models that nobody touches."""

import json

from tests.live.support import Series

DEFAULTS = {"task": "binary", "wait": "1h", "windows": ["1h"]}


def streams(topics):
    """For the topics of `tests.cluster.support.traffic`."""
    return {
        "predictions": {"topic": topics[0], "where": {"env": "prod"}},
        "feedback": {"topic": topics[1]},
    }


def untouched(topics):
    sales = [{"name": "sale", "topic": topics[2]}]
    return [
        {"name": "plain", **streams(topics)},
        {"name": "sliced", **streams(topics), "segments": ["country"], "outcomes": sales},
    ]


def change_a_file(dice, folder, topics):
    """Add, change, break or remove one of three models, which share the others' topics.

    Returns False if it chose to remove a file that is not there.
    """
    name = f"busy-{dice.randrange(3)}"
    model = {"name": name, **streams(topics), "labels": {"team": f"t{dice.randrange(1000)}"}}
    changes = [
        {},
        {"threshold": dice.random()},
        {"segments": ["country"]},
        {"windows": ["5m", 100]},
        {"outcomes": [{"name": "sale", "topic": topics[2]}]},
        {"feedback": {"topic": f"{topics[1]}-missing"}},
        {"task": "regression"},
        {"segmnets": ["country"]},
        {"reference": {"predictions": "missing.csv"}},
        {"name": "plain"},  # a name that is taken
    ]
    text = dice.choice([*(json.dumps(model | change) for change in changes), "name: [", "", None])
    path = folder / f"{name}.yaml"
    if text is not None:
        path.write_text(text)
    elif path.exists():
        path.unlink()
    else:
        return False
    return True


def counts(series: Series):
    """What the untouched models have counted, and their metrics over all of it."""
    totals = ("monitor_events_total", "monitor_matched_total", "monitor_rejected_total")
    metrics = ("model_samples", "model_predictions", "model_accuracy", "model_log_loss")
    return {
        (name, labels): value
        for (name, labels), value in series.items()
        if dict(labels).get("model") in ("plain", "sliced")
        and (name in totals or (name in metrics and ("window", "all") in labels))
    }
