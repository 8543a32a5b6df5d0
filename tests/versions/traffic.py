"""Simulated traffic as data frames, and its results through the Python API."""

import numpy as np
import pandas as pd

from monitor import Monitor

START, HOUR, DAY = 1_767_571_200, 3600, 86400


def scored(rng, rows, first=0, last=DAY, apart=1.5, rate=0.3):
    """A binary model whose classes' scores are `apart` standard deviations from each other."""
    label = (rng.random(rows) < rate) * 1
    margin = rng.normal(size=rows) + apart * (label - 0.5)
    times = START + np.sort(rng.integers(first, last, rows))
    columns = {"timestamp": times, "score": (1 / (1 + np.exp(-margin))).round(3), "label": label}
    return pd.DataFrame({"id": rng.integers(0, 2**52, rows), **columns})


def trips(rng, rows, first=0, last=DAY, error=1.0):
    times, label = START + np.sort(rng.integers(first, last, rows)), rng.normal(20, 3, rows)
    columns = {"timestamp": times, "prediction": label + error * rng.normal(size=rows)}
    return pd.DataFrame({"id": rng.integers(0, 2**52, rows), **columns, "label": label})


def split(rng, rows, share, names=("old", "new")):
    return rows.assign(version=np.where(rng.random(len(rows)) < share, names[1], names[0]))


def results(task, rows, delays=None, until=np.inf, complete=False, **settings):
    """With `delays`, labels come apart, and only those up to `until` seconds in are known."""
    monitor = Monitor(task, feedback=delays is not None, **settings)
    if delays is None:
        monitor.add_predictions(rows)
    else:
        labels = rows[["id", "label"]].assign(timestamp=rows.timestamp + delays)
        monitor.add_predictions(rows[rows.timestamp <= START + until].drop(columns="label"))
        monitor.add_feedback(labels[labels.timestamp <= START + until])
    return monitor.results(complete)


def ends(found, name, **labels):
    return [found.value(f"{name}_{end}", **labels) for end in ("lower", "upper")]


def verdicts(found):
    return {labels["metric"]: value for name, labels, value in found if name == "model_verdict"}
