"""Simulated models to fill the layouts with, and the right numbers for them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

N = 400
_random = np.random.default_rng(7)
ROW = np.arange(N)
UUID = np.array([f"{n:08x}-{n % 9999:04x}" for n in _random.permutation(N) + 2**30])
EPOCH = 1_700_000_000 + 60 * ROW

# A calibrated binary model.
P = _random.beta(0.9, 1.4, N).round(4)
Y = (_random.random(N) < P).astype(int)
CUT = (P >= 0.5).astype(int)
CONFIDENCE = np.maximum(P, 1 - P).round(4)

# A calibrated model of three classes.
CHANCES = _random.dirichlet([0.5, 0.5, 0.5], N).round(5)
CLASS = np.array([_random.choice(3, p=row / row.sum()) for row in CHANCES])
TOP = CHANCES.argmax(axis=1)

# A regression model.
FORECAST = _random.lognormal(6.5, 0.35, N).round(3)
AMOUNT = (FORECAST * _random.lognormal(0, 0.12, N)).round()

# A recommender, and the click on each list, if any.
LISTS = [_random.permutation(500)[:6].tolist() for _ in ROW]
CLICKS = [items[_random.integers(6)] if _random.random() < 0.6 else None for items in LISTS]

# A calibrated model of four tags.
TAG_CHANCES = _random.beta(0.5, 0.8, (N, 4)).round(4)
TAGS = (_random.random((N, 4)) < TAG_CHANCES).astype(int)
TAGGED = (TAG_CHANCES >= 0.5).astype(int)


def listed(flags, *names):
    return [np.array(names)[row == 1].tolist() for row in flags]


def noise(seed, scale=1.0):
    return np.random.default_rng(seed).normal(0, scale, N).round(3)


def pick(seed, *values):
    return np.random.default_rng(seed).choice(values, N)


def named(codes, *names):
    return np.array(names)[codes]


def iso(seconds, suffix=""):
    return np.char.add(np.asarray(seconds).astype("M8[s]").astype(str), suffix)


def binary(served=CUT, score=P, label=Y):
    right = {"samples": len(label), "accuracy": metrics.accuracy_score(label, served)}
    return "binary", right | {
        "roc_auc": None if score is None else metrics.roc_auc_score(label, score)
    }


def multiclass(served=TOP, chances=None, label=CLASS):
    right = {"samples": len(label), "accuracy": metrics.accuracy_score(label, served)}
    loss = None if chances is None else -np.log(chances[ROW, label]).mean()
    return "multiclass", right | {"log_loss": loss}


def regression(prediction=FORECAST, label=AMOUNT):
    return "regression", {
        "samples": len(label),
        "mae": metrics.mean_absolute_error(label, prediction),
    }


def ranking(lists, clicks):
    ranks = [1 / (a.index(b) + 1) if b in a else 0 for a, b in zip(lists, clicks, strict=True)]
    return "ranking", {"mrr": np.mean(ranks)}


def multilabel(served=TAGGED, label=TAGS):
    return "multilabel", {"samples": N, "hamming_loss": metrics.hamming_loss(label, served)}


def rated(*ratings):
    return "rated", {"means": pytest.approx(sorted(map(np.mean, ratings)))}


def unlabelled(task, **settings):
    """`settings` are the paths of the outputs, and keys of the model."""
    return task, {"samples": 0, "feedback": "none"} | settings


def found(right, model, values):
    """What a draft and its replay have under each name of the right answer."""
    own = {role: role for role in ("score", "prediction", "probabilities", "items")}
    known = {"threshold": 0.5} | own | model["predictions"].get("fields", {}) | model | values
    known["means"] = sorted(v for name, v in values.items() if name.startswith("outcome_mean "))
    return {name: known.get(name) for name in right}


@dataclass
class Layout:
    seen: str  # a GitHub repository, and the file or thread in it
    right: tuple[str, dict]  # the task, and pooled values. None is a value that must be absent
    predictions: dict  # columns. In JSON, `a/b` is member b of a
    feedback: dict | None = None
    format: str = "csv"
    flags: list[str] = field(default_factory=list)  # what `init` must ask for, if it cannot tell
    problem: str = ""  # what it must say, if no config can read these events

    def write(self, folder):
        """The options that name its files."""
        options = []
        for stream in ("predictions", "feedback"):
            if columns := getattr(self, stream):
                path = folder / f"{stream}.{self.format}"
                frame = pd.DataFrame(columns)
                if self.format == "csv":
                    frame.to_csv(path, index=False)
                else:
                    rows = pd.Series([_nested(row) for row in frame.to_dict("records")])
                    rows.to_json(path, orient="records", lines=True)
                options += [f"--{stream}", path]
        return options


def _nested(row):
    event = {}
    for path, value in row.items():
        *parents, last = path.split("/")
        place = event
        for parent in parents:
            place = place.setdefault(parent, {})
        place[last] = value
    return event
