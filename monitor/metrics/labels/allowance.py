"""Widens intervals to take in what the missing labels could make of a metric.

It assumes that labels differ in their delay only by class, or for amounts by size.
"""

import numpy as np

from monitor.catalogue import CATALOGUE
from monitor.core.columns import Array
from monitor.metrics import decisions, intervals
from monitor.metrics.labels.delays import Arrived
from monitor.metrics.metric import Measured, where
from monitor.metrics.operating_points import AT_TOP, Top
from monitor.metrics.probabilities import SCORES
from monitor.metrics.scores import ORDER
from monitor.stats.totals import Totals

# The mix of the two classes makes no difference to these.
_WITHIN_CLASSES = (
    *("model_recall", "model_roc_auc", "model_recall_at_fpr"),
    *("model_recall_ratio", "model_false_positive_rate_ratio"),
)
FROM_COUNTS = {
    "model_accuracy": lambda tn, fp, fn, tp: (tp + tn) / (tn + fp + fn + tp),
    "model_precision": lambda tn, fp, fn, tp: tp / (tp + fp),
    "model_f1": lambda tn, fp, fn, tp: 2 * tp / (2 * tp + fp + fn),
}
_UNBOUNDED = 4.0  # where a group's share may grow this much, too little of it is known
_SLIGHT = 1.25
_RARE = 0.01
_FEW_UNKNOWN = 0.1
_UNKNOWN_AS = np.eye(3, 2)
_UNSEEN = np.reshape((0, 1), (2, 1, 1))  # the worst and best recall of a class with no labels yet


@np.errstate(all="ignore")
def allow_for_missing(name: str, values: Measured, totals: Totals, arrived: Arrived) -> Measured:
    """`arrived` has a row for each of the totals'. An end that nothing bounds is undefined."""
    value, lower, upper, labels = values
    assert lower is not None and upper is not None
    entry, binary = CATALOGUE[name], totals.model.spec.has_positive_class
    now = arrived.so_far / arrived.so_far.sum(axis=1, keepdims=True)
    final = arrived.in_the_end / arrived.in_the_end.sum()
    if binary and name in _WITHIN_CLASSES:
        return values
    if binary and name in FROM_COUNTS:
        low, high = _from_counts(name, totals, arrived)
        low, high = lower + np.fmin(low - value, 0), upper + np.fmax(high - value, 0)
        ends = low.clip(0), high.clip(max=1)
    elif name in AT_TOP:
        low, high = _at_top(name, totals, arrived)
        ends = np.minimum(lower, low), np.maximum(upper, high)
    elif entry.unit == "ratio" and entry.better == "higher":
        moved = np.abs(now - final).sum(axis=1, keepdims=True) / 2 + arrived.unknown
        ends = (lower - moved).clip(0), (upper + moved).clip(max=1)
    else:  # a mean over the groups changes by no more than their shares do
        if binary:
            factors = np.hstack([own / now[:, :2] for own in _class_shares(arrived)])
        else:
            factors = (final / now)[:, arrived.trusted & (final > _RARE)]
        least = np.fmin.reduce(factors, axis=1, initial=1)[:, None]
        most = np.fmax.reduce(factors, axis=1, initial=1)[:, None]
        if not binary:  # the unknown labels may be of a group that has not been seen
            least *= 1 - arrived.unknown
            most = most / (1 - arrived.unknown) if arrived.unknown < _FEW_UNKNOWN else most * np.inf
        if entry.better == "lower":
            ends = lower * least, where(most < _UNBOUNDED, upper * most)
        else:
            ends = where(most < _SLIGHT, lower), where(most < _SLIGHT, upper)
    seen = np.isfinite(now).all(axis=1, keepdims=True)
    return Measured(value, np.where(seen, ends[0], lower), np.where(seen, ends[1], upper), labels)


def _class_shares(arrived: Arrived) -> Array:
    """Each class's final share, if the unknown labels are all negative, all positive or none."""
    finals = arrived.in_the_end[:2] + arrived.unknown * _UNKNOWN_AS
    return np.asarray(finals / finals.sum(axis=1, keepdims=True))


def _at_top(name: str, totals: Totals, arrived: Arrived) -> tuple[Array, Array]:
    """The range of its intervals under each final mix of the classes, which moves the cut."""
    odds, found = arrived.so_far[:, 1:2] / arrived.so_far[:, :1], []
    for negatives, positives in _class_shares(arrived):
        top = Top(totals.of(ORDER), totals.of(SCORES), positives / negatives / odds)
        found.append(intervals.ends(AT_TOP[name](top)))
    _, lowers, uppers = np.swapaxes(found, 0, 1)
    return np.nan_to_num(lowers, nan=0).min(axis=0), np.nan_to_num(uppers, nan=1).max(axis=0)


def _from_counts(name: str, totals: Totals, arrived: Arrived) -> tuple[Array, Array]:
    """The metric's range, with each class made up to its final share.

    What is added is predicted as well, or as badly, as the interval of its class's recall allows.
    """
    confusion = totals.of(decisions.CONFUSION)
    matrix, squares = decisions.weights(confusion), decisions.squared_weights(confusion)
    hits, weights = matrix.hits[:, :2], matrix.by_actual[:, :2]
    _, worst, best, _ = intervals.proportion(hits, weights, squares.by_actual[:, :2])
    now = arrived.so_far[:, :2] / arrived.so_far.sum(axis=1, keepdims=True)
    # From here on, arrays are by end (the worst, the best), final mix, row and class.
    recall = np.where(weights > 0, np.array([worst, best]), _UNSEEN)[:, None]
    finals = _class_shares(arrived)[:, None]
    lacking = finals / np.fmin.reduce(finals / now, axis=2, keepdims=True) - now
    added = lacking * matrix.total[:, None]
    right, wrong = hits + added * recall, weights - hits + added * (1 - recall)
    found = FROM_COUNTS[name](right[..., 0], wrong[..., 0], wrong[..., 1], right[..., 1])
    return np.fmin.reduce(found[0])[:, None], np.fmax.reduce(found[1])[:, None]
