"""Classification metrics of the scores as probabilities."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.config import ModelConfig
from monitor.core.columns import Array, Probabilities
from monitor.metrics import intervals
from monitor.metrics.decisions import BINARY, CLASS_WEIGHTS, CLASSIFIER, read_matrix
from monitor.metrics.metric import EPSILON, Measured, shared, where
from monitor.native.compiled import kernel, read_only
from monitor.stats.accumulators import Accumulator, ChangeBatch
from monitor.stats.totals import Totals
from monitor.stats.updates import Cells, Sum, Update

CALIBRATION_BINS = 10


class Scores(NamedTuple):
    """A binary model's scores, or each pair's scores for classes, end to end."""

    values: Array  # 0 where there is none
    known: Array | None  # None when every pair has one
    weights: Array  # 0 where there is none
    offsets: Array | None = None  # for classes: where each pair's scores start
    at_label: Array = np.empty(0)  # and where its label's is, or -1


@shared
def scores_of(batch: ChangeBatch) -> Scores | None:
    if (values := batch.columns.get("score")) is not None:
        if (known := ~np.isnan(values)).all():
            return Scores(values, None, batch.weights)
        return Scores(np.nan_to_num(values), known, batch.weights * known)
    given = batch.columns.get("probabilities")
    if given is None or not (known := given.known).any():
        return None
    if isinstance(given, Probabilities):
        numbers, labels = batch.classes.number_all(given.names), batch.labels
        places = np.full(len(batch.classes.names), -1)
        places[numbers] = np.arange(len(numbers))
        offsets, columns = np.arange(len(given) + 1) * len(numbers), places.take(labels)
        at_label = np.where(columns < 0, -1, offsets[:-1] + columns)
        values = (given.matrix if known.all() else np.nan_to_num(given.matrix)).reshape(-1)
    else:
        values, offsets, owners = given.scores, given.classes.codes.offsets, given.classes.owners
        found = np.flatnonzero(batch.numbers_of(given.classes.flat) == batch.labels[owners])
        at_label = np.full(len(given), -1)
        at_label[owners[found]] = found
    return Scores(values, known, batch.weights * known, offsets, at_label)


def are_probabilities(model: ModelConfig) -> bool:
    return model.score_type == "probability"


def _scores(batch: ChangeBatch) -> Iterator[Update]:
    if (scores := scores_of(batch)) is None:
        return
    yield from batch.weigh(batch.class_cells(batch.labels, batch.labels), scores.known)
    if not are_probabilities(batch.model):
        return
    if scores.offsets is None:
        of_label = np.abs(1 - batch.labels - scores.values)
    else:
        of_label = scores.values[scores.at_label] * (scores.at_label >= 0)
    losses = -np.log(of_label.clip(EPSILON, 1 - EPSILON))
    yield from batch.moments("loss", losses if scores.known is None else losses * scores.known)


def _calibration(batch: ChangeBatch) -> Iterator[Update]:
    if (scores := scores_of(batch)) is None:
        return
    if scores.offsets is None:
        claimed, right = scores.values, batch.labels
        squared_errors = (claimed - right) ** 2
    else:
        claimed, right, squared_errors = found = np.empty((3, len(scores.weights)))
        values, offsets = read_only(scores.values), read_only(scores.offsets)
        _score_top(values, offsets, scores.at_label, found)
    bins = (claimed * CALIBRATION_BINS).clip(0, CALIBRATION_BINS - 1).astype(np.int64)
    cells = Cells(bins, np.arange(CALIBRATION_BINS))
    yield Sum("weight", scores.weights, cells)
    yield Sum("claimed", scores.weights * claimed, cells)
    if are_probabilities(batch.model):
        yield Sum("right", scores.weights * right, cells)
        yield Sum("squared_error", scores.weights * squared_errors)


SCORES = Accumulator("scores", _scores, by_class=CLASS_WEIGHTS)
CALIBRATION = Accumulator("calibration", _calibration)


@kernel
def _score_top(scores: Array, offsets: Array, at_label: Array, out: Array) -> None:
    """For each pair: its top probability, the credit for it, which ties share, and Brier's loss."""
    for pair, label in enumerate(at_label):
        top, ties, loss = 0.0, 0, 1.0 if label < 0 else 0.0
        for at in range(offsets[pair], offsets[pair + 1]):
            top = max(top, scores[at])
            loss += (scores[at] - (at == label)) ** 2
        for at in range(offsets[pair], offsets[pair + 1]):
            ties += scores[at] == top
        right = label >= 0 and scores[label] == top
        out[0, pair], out[1, pair], out[2, pair] = top, right / max(ties, 1), loss


@shared
def by_label(totals: Totals) -> Array:
    """The weight of each class's pairs that have scores."""
    return read_matrix(totals, "weight").by_actual


@CLASSIFIER.add("log_loss", SCORES, when=are_probabilities)
def log_loss(totals: Totals) -> Measured:
    return intervals.skewed(intervals.Mean.read(totals, "loss"))


@CLASSIFIER.add("baseline_log_loss", SCORES, when=are_probabilities)
def baseline_log_loss(totals: Totals) -> Array:
    total = by_label(totals).sum(axis=1)
    shares = by_label(totals) / total[:, None]
    return where(total > 0, np.abs(np.nansum(shares * np.log(shares), axis=1)))


@CLASSIFIER.add("brier", CALIBRATION, when=are_probabilities)
def brier(totals: Totals) -> Array:
    return np.asarray(totals.sum("squared_error") / totals.sum("weight"))


@BINARY.add("mean_score", CALIBRATION)
def mean_score(totals: Totals) -> Array:
    return np.asarray(totals.sum("claimed") / totals.sum("weight"))
