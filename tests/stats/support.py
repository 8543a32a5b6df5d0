"""Facts from plain values, simulated facts, and gauges by name."""

import numpy as np
import pytest

from monitor.config import parse_model
from monitor.core.columns import Categories, Lists, Probabilities
from monitor.core.events import PAIRS, Changes
from monitor.core.parts import freeze
from monitor.core.times import DAY
from monitor.metrics import compare, evaluate, evaluate_slices
from monitor.stats import ModelStats
from monitor.stats.accumulators import CLASS_BITS
from monitor.stats.sums import LIMBS

START = 20_000 * DAY
TASKS = ("binary", "multiclass", "regression", "ranking")


def model_of(task, **settings):
    return parse_model({"name": "m", "task": task, **settings})


def text(values):
    names, codes = np.unique(np.asarray(values, str), return_inverse=True)
    return Categories(codes.astype(np.int32), names.tolist())


def lists(rows, dtype=np.uint64):
    values = np.array([value for row in rows for value in row], dtype)
    return Lists.from_lengths(np.array([len(row) for row in rows]), values)


def changes(times=START, signs=1, version="", country=None, **columns):
    rows = len(next(iter(columns.values()))) if columns else len(times)
    times = np.broadcast_to(times, rows).astype(np.int64)
    columns = {
        name: np.asarray(column) if isinstance(column, list) else column
        for name, column in columns.items()
    }
    columns["version"] = text(np.broadcast_to(version, rows))
    if country is not None:
        columns["segment.country"] = text(np.broadcast_to(country, rows))
    signs = np.broadcast_to(signs, rows).astype(np.int8)
    return Changes(times, signs, {"predicted_at": times, **columns})


def binary(labels, scores=None, predictions=None, **more):
    if scores is not None:
        more["score"] = np.asarray(scores, float)
    served = np.asarray(more["score"] >= 0.5 if predictions is None else predictions, np.int8)
    return changes(label=np.asarray(labels, np.int8), prediction=served, **more)


def multiclass(labels, predictions, matrix=None, names=None, **more):
    if matrix is not None:
        more["probabilities"] = Probabilities(np.asarray(matrix, float), list(map(str, names)))
    return changes(label=text(labels), prediction=text(predictions), **more)


def regression(labels, predictions, **more):
    return changes(
        label=np.asarray(labels, float), prediction=np.asarray(predictions, float), **more
    )


def ranking(items, judged, relevance=None, **more):
    relevance = relevance or [[1] * len(row) for row in judged]
    return changes(
        items=lists(items), judged=lists(judged), relevance=lists(relevance, float), **more
    )


def simulated(task, rng, rows, **more):
    """Pairs from a model that is better than chance."""
    if task == "binary":
        scores = rng.beta(1, 2, rows).round(3)
        return binary(rng.random(rows) < scores, scores, **more)
    if task == "multiclass":
        matrix, names = rng.dirichlet([1, 0.7, 0.5, 0.5], rows), np.array(list("abcd"))
        labels = (matrix.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1).clip(0, 3)
        return multiclass(names[labels], names[matrix.argmax(axis=1)], matrix, names, **more)
    if task == "regression":
        labels = rng.normal(5, 4, rows).round()
        return regression(labels, labels + rng.normal(0.2, 1, rows), **more)
    items = [rng.permutation(30)[: rng.integers(1, 16)] for _ in range(rows)]
    judged = [rng.permutation(30)[: rng.integers(0, 9)] for _ in range(rows)]
    return ranking(items, judged, [rng.integers(0, 4, len(row)) for row in judged], **more)


def retracted(given):
    return Changes(given.times, -given.signs, given.columns)


def stats_of(model, *batches, kind=PAIRS):
    stats = ModelStats(model)
    for batch in batches:
        stats.add(kind, batch)
    return stats


class Gauges(dict):
    """Values by name, without `model_`, and labels."""

    def __init__(self, stats, watermark=START):
        samples = evaluate(stats.model, stats, watermark) + evaluate_slices(
            stats.model, stats, watermark
        )
        samples += compare(stats).samples
        super().__init__((self.key(s.name, **s.labels), s.value) for s in samples)
        assert len(self) == len(samples), "a series was exported twice"

    @staticmethod
    def key(name, **labels):
        labels = {"window": "all", **labels}
        labels.pop("model", None)
        return name.removeprefix("model_"), *sorted(labels.items())

    def __call__(self, name, **labels):
        return self.get(self.key(name, **labels))

    def names(self):
        return {key[0] for key in self}

    def without(self, *names):
        return {key: value for key, value in self.items() if key[0] not in names}


def stored(stats, forms=("sums", "histograms")):
    """Every amount in the panes, by name, however the panes are split into parts.

    Count windows are left out, since they keep spare panes for as long as is convenient.
    """
    amounts = {}
    stats.advance(START)
    for name, (_, record) in freeze(stats.parts()).items():
        if "starts" not in record or "/count." in name:
            continue
        kind, track, _ = name.split("/")
        accumulators = stats.of_kind(kind).accumulators.values()
        by_class = {own.field(field) for own in accumulators for field in own.by_class}
        for form in forms:
            index, offsets = record.get(f"{form}.index", ()), record.get(f"{form}.offsets")
            for segment, (pane, group, number) in enumerate(index):
                field = record["fields"][number]
                place = (kind, field, track, record["starts"][pane], *record["groups"][group])
                rows = record[f"{form}.rows"][offsets[segment] : offsets[segment + 1]]
                for position, *values in rows.tolist():
                    if field in by_class:
                        cell, limb = divmod(int(position), LIMBS)
                        classes = divmod(cell, 1 << CLASS_BITS)
                        position = (limb, *(record["classes"][c] for c in classes))
                    amounts.update({(*place, position, i): v for i, v in enumerate(values)})
    return amounts


def state_bytes(stats):
    records = (part.record for part in freeze(stats.parts()).values())
    return sum(getattr(value, "nbytes", 0) for record in records for value in record.values())


def gauges(model, *batches, watermark=START):
    return Gauges(stats_of(model, *batches), watermark)


def close(expected, tolerance=1e-9):
    return pytest.approx(expected, rel=tolerance, abs=1e-12)
