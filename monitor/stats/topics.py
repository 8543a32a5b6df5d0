"""The measures of each kind of fact, by topic.

A field's name starts with its topic and a dot. A topic is kept or dropped as a whole, so one that
a change of config adds is consistent in itself.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from monitor.config import ModelConfig
from monitor.core.columns import Array, factorize
from monitor.core.events import PAIRS, PREDICTIONS, WAITS, Changes
from monitor.core.times import NEVER, SECOND
from monitor.native.compiled import kernel
from monitor.stats.measures import Cells, Histogram, Latest, Measure, Sum, buckets_of
from monitor.stats.ranks import RANK_METRICS, score_lists
from monitor.stats.sums import exact_product
from monitor.stats.vocabulary import Numbering

COUNT = "count.facts"
CLASS_BITS = 15
# A cell of the fields that start with these is the label's number, then the prediction's.
BY_CLASS = ("confusion.weight", "scores.weight")
CALIBRATION_BINS = 10
_EPSILON = float(np.finfo(np.float64).eps)


class ChangeBatch:
    """Facts, with what several topics need from them."""

    def __init__(self, model: ModelConfig, changes: Changes, classes: Numbering[str]) -> None:
        self.model, self.changes, self.columns, self.classes = (
            model,
            changes,
            changes.columns,
            classes,
        )
        self.signs = changes.signs.astype(np.int64)

    @cached_property
    def weights(self) -> Array:
        """Signed, as every term is. Whole numbers where they can be, which are quicker to sum."""
        return self.signs * self.columns["weight"] if "weight" in self.columns else self.signs

    def weigh(
        self, topic: str, cells: Cells | None = None, where: Array | None = None
    ) -> list[Sum]:
        """The sums of weights and of squared weights, which give the effective sample size."""
        fields = (f"{topic}.weight", f"{topic}.weight_squared")
        weights = self.weights if where is None else self.weights * where
        if "weight" not in self.columns:
            return [Sum(fields, weights, cells)]
        return [Sum(fields[0], weights, cells), Sum(fields[1], weights * abs(weights), cells)]

    def moments(self, field: str, values: Array) -> list[Sum]:
        terms = self.weights * values
        return [Sum(field, terms), Sum(f"{field}_squared", terms * values)]

    def class_numbers(self, column: str) -> Array:
        values = self.columns[column]
        if self.model.task == "binary":
            return np.asarray(values, np.int64)
        used = np.flatnonzero(np.bincount(values.codes))
        numbers = np.zeros(len(values.names), np.int64)
        numbers[used] = self.classes.number_all(values.names[code] for code in used)
        return np.asarray(numbers.take(values.codes))

    def class_cells(self, actual: Array, predicted: Array) -> Cells:
        width = len(self.classes.names)
        codes, pairs = factorize(actual * width + predicted)
        return Cells(codes, (pairs // width << CLASS_BITS) | pairs % width)

    @cached_property
    def labels(self) -> Array:
        return self.class_numbers("label")

    @cached_property
    def scores(self) -> "Scores | None":
        binary = self.model.task == "binary"
        if (given := self.columns.get("score" if binary else "probabilities")) is None:
            return None
        values = given if binary else given.matrix
        if not values.size:
            return None
        known = ~np.isnan(values if binary else values[:, 0])
        if known.all():
            return Scores(values, None, self.weights)
        return Scores(np.nan_to_num(values), known, self.weights * known)

    @cached_property
    def label_columns(self) -> Array:
        """Each label's column in the probabilities, or -1 if it has none."""
        numbers = self.classes.number_all(self.columns["probabilities"].names)
        labels = self.labels  # may number more classes
        columns = np.full(len(self.classes.names), -1)
        columns[numbers] = np.arange(len(numbers))
        return columns.take(labels)

    @cached_property
    def errors(self) -> Array:
        errors: Array = self.columns["prediction"] - self.columns["label"]
        return errors

    @cached_property
    def list_scores(self) -> Array:
        return score_lists(self.columns, [*self.model.k, None])


class Scores(NamedTuple):
    values: Array  # 0 where there is none
    known: Array | None  # None when every pair has one
    weights: Array  # 0 where there is none


class Topic(NamedTuple):
    measure: Callable[[ChangeBatch], Iterator[Measure]]
    headline: bool = False  # a headline metric needs it


def topics_of(model: ModelConfig, kind: str) -> dict[str, Topic]:
    if kind == PREDICTIONS:
        return {"count": Topic(_count)}
    if kind == WAITS:
        return {"count": Topic(_count), "coverage": Topic(_coverage)}
    topics = {"count": Topic(_count, headline=True)}
    if kind != PAIRS:
        return topics | {"outcome": Topic(_outcome, headline=True)}
    topics["times"] = Topic(_times)
    if model.task == "regression":
        return topics | {"errors": Topic(_errors, headline=True), "spread": Topic(_spread)}
    if model.task == "ranking":
        for index, k in enumerate([*model.k, "all"]):
            topics[f"rank@{k}"] = Topic(partial(_ranks, f"rank@{k}", index), headline=True)
        return topics
    return topics | {
        "confusion": Topic(_confusion, headline=True),
        "scores": Topic(_scores, headline=True),
        "order": Topic(_order, headline=True),
        "calibration": Topic(_calibration),
    }


def _count(batch: ChangeBatch) -> Iterator[Measure]:
    yield Sum(COUNT, batch.signs)


def _times(batch: ChangeBatch) -> Iterator[Measure]:
    times, predicted_at = batch.changes.times, batch.columns["predicted_at"]
    if predicted_at.max() <= NEVER:
        return
    signs = batch.signs * (predicted_at > NEVER)
    yield Latest("times.predicted_at", predicted_at, signs)
    # Half a microsecond keeps a delay of zero from stretching the range of buckets.
    yield Sum("times.delay", signs, buckets_of(np.maximum(times - predicted_at, 0.5) / SECOND))


def _coverage(batch: ChangeBatch) -> Iterator[Measure]:
    yield from batch.weigh("coverage", Cells(batch.columns["labelled"], np.arange(2)))


def _outcome(batch: ChangeBatch) -> Iterator[Measure]:
    yield from batch.weigh("outcome", Cells(batch.columns["count"] > 0, np.arange(2)))
    yield from batch.moments("outcome.value", batch.columns["value"])
    yield Sum("outcome.negative", batch.signs * (batch.columns["value"] < 0))


def _confusion(batch: ChangeBatch) -> Iterator[Measure]:
    cells = batch.class_cells(batch.labels, batch.class_numbers("prediction"))
    yield from batch.weigh("confusion", cells)


def _scores(batch: ChangeBatch) -> Iterator[Measure]:
    if (scores := batch.scores) is None:
        return
    yield from batch.weigh("scores", batch.class_cells(batch.labels, batch.labels), scores.known)
    if batch.model.score_type == "raw":
        return
    if batch.model.task == "binary":
        of_label = np.abs(1 - batch.labels - scores.values)
    else:
        columns = batch.label_columns
        of_label = scores.values[np.arange(len(columns)), columns] * (columns >= 0)
    losses = -np.log(of_label.clip(_EPSILON, 1 - _EPSILON))
    yield from batch.moments(
        "scores.loss", losses if scores.known is None else losses * scores.known
    )


def _order(batch: ChangeBatch) -> Iterator[Measure]:
    if (scores := batch.scores) is None:
        return
    if batch.model.task == "binary":
        yield Histogram(["order.score"], scores.values, scores.weights, batch.labels - 1)
        return
    # Zeros are left out, as are classes that a batch does not name. Readers put both back.
    fields = [f"order.{name}" for name in batch.columns["probabilities"].names]
    yield Histogram(fields, scores.values.T, scores.weights, batch.label_columns, keep_zeros=False)


def _calibration(batch: ChangeBatch) -> Iterator[Measure]:
    if (scores := batch.scores) is None:
        return
    if batch.model.task == "binary":
        claimed, right = scores.values, batch.labels
        squared_errors = (claimed - right) ** 2
    else:
        claimed, right, squared_errors = found = np.empty((3, len(scores.values)))
        _judge_top(np.require(scores.values, requirements=["C", "W"]), batch.label_columns, found)
    bins = (claimed * CALIBRATION_BINS).clip(0, CALIBRATION_BINS - 1).astype(np.int64)
    cells = Cells(bins, np.arange(CALIBRATION_BINS))
    yield Sum("calibration.weight", scores.weights, cells)
    yield Sum("calibration.claimed", scores.weights * claimed, cells)
    if batch.model.score_type == "probability":
        yield Sum("calibration.right", scores.weights * right, cells)
        yield Sum("calibration.squared_error", scores.weights * squared_errors)


@kernel
def _judge_top(matrix: Array, labels: Array, out: Array) -> None:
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


def _errors(batch: ChangeBatch) -> Iterator[Measure]:
    sizes, label_sizes = np.abs(batch.errors), np.abs(batch.columns["label"])
    nonzero = label_sizes > 0
    yield from batch.weigh("errors", Cells(nonzero, np.arange(2)))
    yield Sum("errors.signed", batch.weights * batch.errors)
    yield Sum("errors.absolute", batch.weights * sizes)
    yield from batch.moments("errors.square", sizes * sizes)
    yield from batch.moments("errors.relative", nonzero * sizes / label_sizes.clip(_EPSILON))


def _spread(batch: ChangeBatch) -> Iterator[Measure]:
    labels, weights = batch.columns["label"], batch.weights
    sizes, label_sizes = np.abs(batch.errors), np.abs(labels)
    both_sizes = label_sizes + np.abs(batch.columns["prediction"])
    yield Sum("spread.zero_labels", batch.signs * (labels == 0))
    yield Sum("spread.weight", weights, buckets_of(batch.errors))
    yield Sum("spread.absolute_error", weights * sizes)
    yield Sum("spread.squared_error", weights * sizes * sizes)
    yield Sum("spread.symmetric_error", weights * 2 * sizes / both_sizes.clip(1e-300))
    yield Sum("spread.absolute_label", weights * label_sizes)
    # The variance of labels like 1e9 +- 1 is lost unless these products keep every bit.
    product, lost = exact_product(weights, labels)
    yield Sum("spread.label", np.stack((product, lost)))
    yield Sum("spread.label_squared", np.stack((*exact_product(product, labels), lost * labels)))
    yield Histogram(["spread.labels"], labels, weights, np.zeros(len(labels), np.int64))


def _ranks(topic: str, index: int, batch: ChangeBatch) -> Iterator[Measure]:
    yield from batch.weigh(topic)
    for name, values in zip(RANK_METRICS, batch.list_scores[index], strict=True):
        if name in ("mrr", "ndcg", "map"):
            yield from batch.moments(f"{topic}.{name}", values)
        else:
            yield Sum(f"{topic}.{name}", batch.weights * values)
