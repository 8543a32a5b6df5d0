"""The loops that a user would write for each kind of model: msgspec, then plain Python or NumPy.

Each takes JSON messages and gives a few gauges, for all time and with no versions or intervals.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np
from river import metrics, stats

Topics = Mapping[str, Sequence[bytes]]


class _Event(msgspec.Struct):
    id: str
    score: float = 0
    value: float = 0
    p10: float = 0
    p50: float = 0
    p90: float = 0
    naive: float = 0
    label: float | list[str] = 0
    probabilities: dict[str, float] = {}
    embedding: list[float] = []


_decode = msgspec.json.Decoder(_Event).decode


def unlabelled(topics: Topics) -> dict[str, float]:
    mean, flagged, tail = stats.Mean(), stats.Mean(), stats.Quantile(0.99)
    for event in map(_decode, topics["predictions"]):
        mean.update(event.score)
        flagged.update(event.score >= 0.5)
        tail.update(event.score)
    return {"output_mean": mean.get()}


def rated(topics: Topics) -> dict[str, float]:
    waiting = {event.id for event in map(_decode, topics["predictions"])}
    mean, median, tail = stats.Mean(), stats.Quantile(0.5), stats.Quantile(0.9)
    for event in map(_decode, topics["judge"]):
        if event.id in waiting:
            mean.update(event.value)
            median.update(event.value)
            tail.update(event.value)
    return {"outcome_mean": mean.get()}


def forecast(topics: Topics) -> dict[str, float]:
    waiting = {event.id: event for event in map(_decode, topics["predictions"])}
    mae, naive, rmsle, width = metrics.MAE(), metrics.MAE(), metrics.RMSLE(), stats.Mean()
    levels = [(level, stats.Mean(), stats.Mean()) for level in (0.1, 0.5, 0.9)]
    for event in map(_decode, topics["feedback"]):
        served, label = waiting.pop(event.id), event.label
        mae.update(label, served.p50)
        naive.update(label, served.naive)
        rmsle.update(label, served.p50)
        width.update(served.p90 - served.p10)
        for (level, loss, covered), at in zip(levels, (served.p10, served.p50, served.p90)):  # noqa: B905
            loss.update(max(level * (label - at), (level - 1) * (label - at)))
            covered.update(label <= at)
    return {"relative_mae": mae.get() / naive.get(), "rmsle": rmsle.get()}


def multilabel(topics: Topics) -> dict[str, float]:
    """Counters for the decisions, and a histogram of each tag's scores for its AUC."""
    waiting = {event.id: event for event in map(_decode, topics["predictions"])}
    hits, predicted, labelled, scores, exact = *(Counter() for _ in range(4)), stats.Mean()
    for event in map(_decode, topics["feedback"]):
        given, label = waiting.pop(event.id).probabilities, set(event.label)
        served = {tag for tag, score in given.items() if score >= 0.5}
        exact.update(served == label)
        for tag, score in given.items():
            scores[tag, tag in label, int(score * 1000)] += 1
        for tag in served:
            predicted[tag] += 1
            hits[tag] += tag in label
        for tag in label:
            labelled[tag] += 1
    return {"exact_match": exact.get()}


def vectors(topics: Topics) -> dict[str, float]:
    total, count, zeros = np.zeros(768), 0, 0
    for event in map(_decode, topics["predictions"]):
        vector = np.array(event.embedding)
        if length := np.sqrt(vector @ vector):
            total += vector / length
        count, zeros = count + 1, zeros + (not length)
    return {"predictions": count}
