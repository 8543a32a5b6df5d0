"""Classification metrics of the served classes, which all come from the confusion matrix."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from monitor.core.columns import UNDECIDED, Array, offsets_of, spans
from monitor.core.views import Confusion
from monitor.metrics import intervals
from monitor.metrics.metric import Measured, MetricSet, shared, where
from monitor.stats.accumulators import CLASS_BITS, Accumulator, ChangeBatch
from monitor.stats.grid import distinct
from monitor.stats.totals import Totals, add_by
from monitor.stats.updates import Update

Prepare = Callable[[ChangeBatch], Iterable[Update]]

# For every classifier, and for each kind. Metrics of scores join these sets too.
CLASSIFIER, BINARY, MULTICLASS = MetricSet(), MetricSet(), MetricSet()
CLASS_WEIGHTS = ("weight", "weight_squared")
AVERAGES = ({"average": "macro"}, {"average": "weighted"})
_CELLS_PER_CLASS = 10
# Precision, recall and F1 are each hits over a mix of the labelled and the predicted weight.
LABEL_SHARE = {"precision": 0.0, "recall": 1.0, "f1": 0.5}


def of_decided(prepare: Prepare) -> Prepare:
    """Leave out the rows that have a score but no threshold to cut it at."""

    def decided(batch: ChangeBatch) -> Iterable[Update]:
        undecided = batch.columns.get(UNDECIDED)
        return prepare(batch) if undecided is None else batch.only(~undecided, prepare)

    return decided


def _confusion(batch: ChangeBatch) -> Iterable[Update]:
    return batch.weigh(batch.class_cells(batch.labels, batch.class_numbers("prediction")))


CONFUSION = Accumulator("confusion", of_decided(_confusion), by_class=CLASS_WEIGHTS)


class Matrix(NamedTuple):
    """The cells that are not zero, and their sums by row of the totals and class."""

    rows: Array
    actual: Array
    predicted: Array
    values: Array
    hits: Array
    by_actual: Array
    by_predicted: Array
    total: Array


def read_matrix(totals: Totals, field: str) -> Matrix:
    rows, cells, values = totals.cells(field)
    actual, predicted = np.divmod(cells, 1 << CLASS_BITS)
    width = max(len(totals.classes), 1)

    def by_class(classes: Array, amounts: Array) -> Array:
        return add_by(rows * width + classes, amounts, totals.rows * width).reshape(-1, width)

    hits, by_actual = by_class(actual, values * (actual == predicted)), by_class(actual, values)
    sums = (hits, by_actual, by_class(predicted, values), by_actual.sum(axis=1))
    return Matrix(rows, actual, predicted, values, *sums)


@shared
def weights(totals: Totals) -> Matrix:
    return read_matrix(totals, "weight")


@shared
def squared_weights(totals: Totals) -> Matrix:
    return read_matrix(totals, "weight_squared")


@CLASSIFIER.add("confusion_matrix", CONFUSION)
def confusion_matrix(totals: Totals) -> Measured:
    matrix, names, limit = weights(totals), totals.classes, totals.model.limits.confusion_classes
    shown = matrix.by_actual + matrix.by_predicted > 0
    declared = len(totals.model.spec.classes)
    if declared <= max(limit, 2):
        shown[:, :declared] |= matrix.total[:, None] > 0
    whole = shown.sum(axis=1) <= max(limit, 2)
    # Each cell to export, as its row of the totals and its place in the matrix.
    filled, cells = matrix.total > 0, matrix.actual * len(names) + matrix.predicted
    listed, classes = (shown & (whole & filled)[:, None]).nonzero()
    sizes = np.bincount(listed, minlength=totals.rows)
    partners = classes[spans(offsets_of(sizes)[listed], sizes[listed])]
    rows = [listed.repeat(sizes[listed])]
    places = [classes.repeat(sizes[listed]) * len(names) + partners]
    for row in (filled & ~whole).nonzero()[0].tolist():
        own = slice(*matrix.rows.searchsorted((row, row + 1)))
        actual, predicted, amounts = matrix.actual[own], matrix.predicted[own], matrix.values[own]
        alphabetical = _alphabetical(totals)[actual] * len(names) + _alphabetical(totals)[predicted]
        top = _heaviest(amounts * (actual != predicted), alphabetical, _CELLS_PER_CLASS * limit)
        places.append(cells[own][top])
        rows.append(np.full(len(top), row))
    found, columns = distinct(np.concatenate(places))
    amounts, at = np.zeros((totals.rows, len(found))), found.searchsorted(cells)
    wanted = found.searchsorted(cells, "right") > at
    amounts[matrix.rows[wanted], at[wanted]] = matrix.values[wanted]
    table, exported = np.full(amounts.shape, np.nan), (np.concatenate(rows), columns)
    table[exported] = amounts[exported]
    pairs = (divmod(place, len(names)) for place in found.tolist())
    return Measured(table, labels=[{"actual": names[a], "predicted": names[p]} for a, p in pairs])


@shared
def _alphabetical(totals: Totals) -> Array:
    """Each class's place among them all."""
    return np.argsort(np.argsort(totals.classes))


def _heaviest(amounts: Array, ranks: Array, most: int) -> Array:
    """Where the largest amounts above zero are. Of equal ones, those of lowest rank."""
    least = np.partition(amounts, -most)[-most] if len(amounts) > most else 0
    chosen = np.flatnonzero((amounts >= least) & (amounts > 0))
    return chosen[np.lexsort((ranks[chosen], -amounts[chosen]))[:most]]


@CLASSIFIER.add("accuracy", CONFUSION)
def accuracy(totals: Totals) -> Measured:
    matrix = weights(totals)
    return intervals.proportion(
        matrix.hits.sum(axis=1), matrix.total, squared_weights(totals).total
    )


@CLASSIFIER.add("baseline_accuracy", CONFUSION)
def baseline_accuracy(totals: Totals) -> Array:
    return np.asarray(weights(totals).by_actual.max(axis=1) / weights(totals).total)


@CLASSIFIER.add("balanced_accuracy", CONFUSION)
def balanced_accuracy(totals: Totals) -> Array:
    matrix = weights(totals)
    labelled = matrix.by_actual > 0
    return np.asarray(np.nansum(matrix.hits / matrix.by_actual, axis=1) / labelled.sum(axis=1))


def _beyond_chance(totals: Totals) -> tuple[Array, Array, Array]:
    """Agreement less that of chance, and the class shares of labels and of predictions."""
    matrix = weights(totals)
    actual = matrix.by_actual / matrix.total[:, None]
    predicted = matrix.by_predicted / matrix.by_predicted.sum(axis=1, keepdims=True)
    return (matrix.hits / matrix.total[:, None] - actual * predicted).sum(axis=1), actual, predicted


@CLASSIFIER.add("mcc", CONFUSION)
def mcc(totals: Totals) -> Array:
    excess, actual, predicted = _beyond_chance(totals)
    spread = (actual * (1 - actual)).sum(axis=1) * (predicted * (1 - predicted)).sum(axis=1)
    return where(spread > 0, (excess / np.sqrt(spread)).clip(-1, 1))


@CLASSIFIER.add("kappa", CONFUSION)
def kappa(totals: Totals) -> Array:
    excess, actual, predicted = _beyond_chance(totals)
    return np.asarray(excess / (actual * (1 - predicted)).sum(axis=1))


def _mixed(matrix: Matrix, name: str) -> Array:
    share = LABEL_SHARE[name]
    return share * matrix.by_actual + (1 - share) * matrix.by_predicted


def of_positives(name: str, totals: Totals) -> Measured:
    matrix, squares = weights(totals), squared_weights(totals)
    if name != "f1":
        weight, squared = _mixed(matrix, name)[:, 1], _mixed(squares, name)[:, 1]
        return intervals.proportion(matrix.hits[:, 1], weight, squared)
    # F1 rises with the Jaccard index, which is a plain proportion.
    either = [(m.by_actual + m.by_predicted - m.hits)[:, 1] for m in (matrix, squares)]
    jaccard = intervals.proportion(matrix.hits[:, 1], *either)
    _, lower, upper = (2 * end / (1 + end) for end in jaccard[:3] if end is not None)
    return Measured(matrix.hits[:, 1] / _mixed(matrix, name)[:, 1], lower, upper)


@BINARY.add("specificity", CONFUSION)
def specificity(totals: Totals) -> Array:
    return np.asarray(weights(totals).hits[:, 0] / weights(totals).by_actual[:, 0])


@BINARY.add("positive_rate", CONFUSION)
def positive_rate(totals: Totals) -> Array:
    return np.asarray(weights(totals).by_actual[:, 1] / weights(totals).total)


@BINARY.add("cost", CONFUSION)
def cost(totals: Totals) -> Array:
    matrix, costs = weights(totals), totals.model.costs
    if costs is None:
        return np.full(totals.rows, np.nan)
    prices = np.array([[0, costs.false_positive], [costs.false_negative, 0]])
    spent = matrix.values * prices[matrix.actual, matrix.predicted]
    return np.asarray(add_by(matrix.rows, spent, totals.rows) / matrix.total)


def of_each_class(name: str, totals: Totals) -> Measured:
    matrix = weights(totals)
    scores = (matrix.hits / _mixed(matrix, name))[:, : len(totals.classes)]
    return Measured(scores, labels=[{"class": label} for label in totals.classes])


def averaged(name: str, totals: Totals) -> Measured:
    """Macro and weighted means over the classes, with the delta method's variance."""
    matrix, squares, share = weights(totals), squared_weights(totals), LABEL_SHARE[name]
    mixed, total = _mixed(matrix, name), matrix.total[:, None]
    inverse = np.where(mixed > 0, 1 / mixed, 0)
    scores, seen = matrix.hits * inverse, matrix.by_actual + matrix.by_predicted > 0
    rows, actual, predicted = squares.rows, squares.actual, squares.predicted
    means, variances, slack = [], [], []
    for weighted in (False, True):
        parts = matrix.by_actual / total if weighted else seen / seen.sum(axis=1, keepdims=True)
        mean = (parts * scores).sum(axis=1)
        per_hit, per_mixed = parts * inverse, parts * inverse * scores
        slopes = per_hit[rows, actual] * (actual == predicted)
        slopes -= share * per_mixed[rows, actual] + (1 - share) * per_mixed[rows, predicted]
        if weighted:
            slopes += (scores[rows, actual] - mean[rows]) / matrix.total[rows]
        means.append(mean.clip(0, 1))
        variances.append(add_by(rows, squares.values * slopes * slopes, totals.rows))
        thin = intervals.thin_share(parts, mixed, _mixed(squares, name))
        slack.append(thin * (not weighted or name != "recall"))  # weighted recall is accuracy
    size = total * (total / squares.total[:, None])
    result = intervals.bounded(np.column_stack(means), np.column_stack(variances), size)
    return intervals.widened(result._replace(labels=AVERAGES), np.column_stack(slack))


def confusion_view(totals: Totals) -> Confusion | None:
    matrix, model = weights(totals), totals.model
    if not matrix.total[0] > 0:
        return None
    seen = (matrix.by_actual + matrix.by_predicted)[0] + model.spec.has_positive_class
    commonest = np.argsort(-seen, kind="stable")[: max(model.limits.confusion_classes, 2)]
    classes = sorted(commonest[seen[commonest] > 0].tolist())
    if not model.spec.classes:
        classes.sort(key=totals.classes.__getitem__)
    places = np.full(len(seen), len(classes))  # the last row and column take the classes left out
    places[classes] = np.arange(len(classes))
    counts = np.zeros((len(classes) + 1, len(classes) + 1))
    counts[places[matrix.actual], places[matrix.predicted]] = matrix.values
    return Confusion([totals.classes[number] for number in classes], counts[:-1, :-1].tolist())


for _name in LABEL_SHARE:
    BINARY.add(_name, CONFUSION)(partial(of_positives, _name))
    MULTICLASS.add(_name, CONFUSION)(partial(averaged, _name))
    MULTICLASS.add(f"class_{_name}", CONFUSION)(partial(of_each_class, _name))
