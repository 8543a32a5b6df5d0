"""Classification metrics of the scores as probabilities."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.core.views import Curve
from monitor.metrics import intervals
from monitor.metrics.decisions import BINARY, CLASS_WEIGHTS, CLASSIFIER, read_matrix
from monitor.metrics.metric import EPSILON, Measured, shared, where
from monitor.native.compiled import kernel
from monitor.stats.accumulators import Accumulator, ChangeBatch
from monitor.stats.totals import Totals
from monitor.stats.updates import Cells, Sum, Update

CALIBRATION_BINS = 10


class Scores(NamedTuple):
    values: Array  # the positive's score, or a column for each class; 0 where there is none
    label_columns: Array | None  # with columns: each label's, or -1 if it has none
    known: Array | None  # None when every pair has one
    weights: Array  # 0 where there is none


@shared
def scores_of(batch: ChangeBatch) -> Scores | None:
    values, columns = batch.columns.get("score"), None
    if (given := batch.columns.get("probabilities")) is not None:
        numbers, labels = batch.classes.number_all(given.names), batch.labels
        places = np.full(len(batch.classes.names), -1)
        places[numbers] = np.arange(len(numbers))
        values, columns = given.matrix, places.take(labels)
    if values is None or not values.size:
        return None
    known = ~np.isnan(values if columns is None else values[:, 0])
    if known.all():
        return Scores(values, columns, None, batch.weights)
    return Scores(np.nan_to_num(values), columns, known, batch.weights * known)


def _are_probabilities(model: ModelConfig) -> bool:
    return model.score_type == "probability"


def _scores(batch: ChangeBatch) -> Iterator[Update]:
    if (scores := scores_of(batch)) is None:
        return
    yield from batch.weigh(batch.class_cells(batch.labels, batch.labels), scores.known)
    if not _are_probabilities(batch.model):
        return
    if (columns := scores.label_columns) is None:
        of_label = np.abs(1 - batch.labels - scores.values)
    else:
        of_label = scores.values[np.arange(len(columns)), columns] * (columns >= 0)
    losses = -np.log(of_label.clip(EPSILON, 1 - EPSILON))
    yield from batch.moments("loss", losses if scores.known is None else losses * scores.known)


def _calibration(batch: ChangeBatch) -> Iterator[Update]:
    if (scores := scores_of(batch)) is None:
        return
    if scores.label_columns is None:
        claimed, right = scores.values, batch.labels
        squared_errors = (claimed - right) ** 2
    else:
        claimed, right, squared_errors = found = np.empty((3, len(scores.values)))
        _score_top(np.require(scores.values, requirements=["C", "W"]), scores.label_columns, found)
    bins = (claimed * CALIBRATION_BINS).clip(0, CALIBRATION_BINS - 1).astype(np.int64)
    cells = Cells(bins, np.arange(CALIBRATION_BINS))
    yield Sum("weight", scores.weights, cells)
    yield Sum("claimed", scores.weights * claimed, cells)
    if _are_probabilities(batch.model):
        yield Sum("right", scores.weights * right, cells)
        yield Sum("squared_error", scores.weights * squared_errors)


SCORES = Accumulator("scores", _scores, by_class=CLASS_WEIGHTS)
CALIBRATION = Accumulator("calibration", _calibration)


@kernel
def _score_top(matrix: Array, labels: Array, out: Array) -> None:
    """For each pair: its top probability, the credit for it, which ties share, and Brier's loss."""
    for pair, label in enumerate(labels):
        top, ties, loss = -np.inf, 0, 1.0 if label < 0 else 0.0
        for column in range(matrix.shape[1]):
            top = max(top, matrix[pair, column])
            loss += (matrix[pair, column] - (column == label)) ** 2
        for column in range(matrix.shape[1]):
            ties += matrix[pair, column] == top
        right = (label >= 0) & (matrix[pair, label] == top)
        out[0, pair], out[1, pair], out[2, pair] = top, right / ties, loss


@shared
def by_label(totals: Totals) -> Array:
    """The weight of each class's pairs that have scores."""
    return read_matrix(totals, "weight").by_actual


@CLASSIFIER.add("log_loss", SCORES, when=_are_probabilities)
def log_loss(totals: Totals) -> Measured:
    return intervals.skewed(intervals.Mean.read(totals, "loss"))


@CLASSIFIER.add("baseline_log_loss", SCORES, when=_are_probabilities)
def baseline_log_loss(totals: Totals) -> Array:
    total = by_label(totals).sum(axis=1)
    shares = by_label(totals) / total[:, None]
    return where(total > 0, np.abs(np.nansum(shares * np.log(shares), axis=1)))


@CLASSIFIER.add("brier", CALIBRATION, when=_are_probabilities)
def brier(totals: Totals) -> Array:
    return np.asarray(totals.sum("squared_error") / totals.sum("weight"))


def calibration_bins(totals: Totals) -> list[Array]:
    """The weight in each bin, and its sums of claimed and of observed chances."""
    fields = ("weight", "claimed", "right")
    return [totals.dense(field, CALIBRATION_BINS) for field in fields]


@CLASSIFIER.add("calibration_error", CALIBRATION, when=_are_probabilities)
def calibration_error(totals: Totals) -> Array:
    weight, claimed, right = calibration_bins(totals)
    return np.asarray(np.abs(claimed - right).sum(axis=1) / weight.sum(axis=1))


@BINARY.add("mean_score", CALIBRATION)
def mean_score(totals: Totals) -> Array:
    return np.asarray(totals.sum("claimed") / totals.sum("weight"))


def calibration_curve(totals: Totals) -> Curve | None:
    weight, claimed, right = (by_bin[0] for by_bin in calibration_bins(totals))
    used = weight > 0
    if totals.model.score_type == "raw" or not used.any():
        return None
    return Curve((claimed / weight)[used].tolist(), (right / weight)[used].tolist())
