"""A binary model at cuts other than the served one, from the histograms of its scores.

Pairs that tie at a cut are taken in proportion, as a random choice among them would on average.
"""

import numpy as np

from monitor.catalogue.quality import describe, gauge, headline
from monitor.core.columns import Array
from monitor.metrics import intervals
from monitor.metrics.decisions import BINARY
from monitor.metrics.metric import Measured, where
from monitor.metrics.probabilities import SCORES
from monitor.metrics.scores import ORDER, histograms, sides, swept
from monitor.native.compiled import kernel
from monitor.stats.tables import Table
from monitor.stats.totals import Totals

_ONE_CLASS = "The pairs with scores hold fewer than two classes."
_TOO_FEW = "`top_shares` is not set, or that share of the pairs with scores is less than one pair."

# fmt: off
describe(
    "Operating points",
    headline("recall_at_fpr", "Recall at FPR", "ratio",
             "The recall at the cut that flags the share `fpr` of the negatives.",
             labels=("fpr",), better="higher",
             absent="`false_positive_rates` is not set, no pair with a score is positive, or that "
                    "share of the negatives is less than one pair.",
             use="When false alarms have a budget, and to compare versions whose scores have "
                 "different scales.",
             misleads="Each window, version and slice gets its own cut, which is not the one "
                      "that was served."),
    headline("precision_at_top", "Precision at top", "ratio",
             "The share of positives among the highest `share` of the scores.",
             labels=("share",), better="higher", absent=_TOO_FEW,
             use="When reviewers can look at a fixed share of the cases.",
             misleads="The share is of labelled pairs, so it is another one if mostly flagged "
                      "cases get labels."),
    headline("recall_at_top", "Recall at top", "ratio",
             "The share of all positives that are among the highest `share` of the scores.",
             labels=("share",), better="higher", absent=f"{_TOO_FEW} Also if none is positive.",
             use="For the gains chart: how much a review queue catches.",
             misleads="It cannot reach 1 when positives outnumber the share."),
)
describe(
    "Binary classification",
    gauge("gini", "Gini", "number", "Twice the ROC AUC, minus 1.", better="higher",
          absent=_ONE_CLASS, use="Where scorecards are judged by it, as in credit.",
          misleads="It says nothing that AUC does not. Its interval is AUC's, scaled alike."),
    gauge("ks_separation", "KS separation", "ratio",
          "The largest gap between recall and the false positive rate, over all cuts.",
          better="higher", absent=_ONE_CLASS, use="For how far apart the classes' scores lie.",
          misleads="Noise inflates it in small windows, and it is as high for scores that are "
                   "the wrong way round."),
)
# fmt: on

_WHOLE_PAIR = 1 - 1e-9


@BINARY.add("gini", ORDER, SCORES)
def gini(order: Totals, scores: Totals) -> Array:
    return np.asarray(2 * swept(order, scores).auc - 1)


@BINARY.add("ks_separation", ORDER, SCORES)
def ks_separation(order: Totals, scores: Totals) -> Array:
    return swept(order, scores).separation


@BINARY.add("recall_at_fpr", ORDER, SCORES, when=lambda model: model.false_positive_rates)
def recall_at_fpr(order: Totals, scores: Totals) -> Measured:
    """The interval joins two errors: where the cut falls, and which positives are above it."""
    rates, side = np.array(scores.model.false_positive_rates), sides(scores)
    table = histograms(order, scores)
    recall, at_low_rate, at_high_rate = (
        (_caught(table, rate * side.negatives, 0) * (rate >= 0) / side.positives).clip(0, 1)
        for rate in (rates, *intervals.likely_shares(rates, side.negative_size))
    )
    recall = where((side.positives > 0) & (rates * side.negative_size >= _WHOLE_PAIR), recall)
    _, lower, upper = intervals.ends(intervals.wilson(recall, side.positive_size))
    down = np.hypot(recall - lower, recall - at_low_rate)
    up = np.hypot(upper - recall, at_high_rate - recall)
    return Measured(recall, (recall - down).clip(0), (recall + up).clip(0, 1), _named("fpr", rates))


class Top:
    """The highest shares of the scores, by row of the totals and share.

    Each positive counts `boost` times, to show what another mix of the classes would give.
    """

    def __init__(self, order: Totals, scores: Totals, boost: Array | float = 1.0) -> None:
        side = sides(scores)
        self._shares = shares = np.array(scores.model.top_shares)
        self._side = side = side._replace(positives=side.positives * boost)
        self._whole = whole = side.positives + side.negatives
        # What one effective pair of each class weighs. 0 if there are none.
        self._positive = np.nan_to_num(side.positives / side.positive_size)
        self._negative = np.nan_to_num(side.negatives / side.negative_size)
        size = whole**2 / (side.positives * self._positive + side.negatives * self._negative)
        self._weight, fewer, more = (
            end * whole for end in intervals.ends(intervals.wilson(shares, size))
        )
        caught, of_fewer, of_more = (
            boost * _caught(histograms(order, scores), depth, boost)
            for depth in (self._weight, fewer, more)
        )
        caught = caught.clip(0, np.minimum(self._weight, side.positives))
        self._caught = where(shares * size >= _WHOLE_PAIR, caught)
        self._at_cut = ((of_more - of_fewer) / (more - fewer)).clip(0, 1)  # the positives' share

    def precision(self) -> Measured:
        size = self._weight / np.maximum(self._positive, self._negative)
        found = intervals.bounded(self._caught / self._weight, self._precision_variance(), size)
        return found._replace(labels=_named("share", self._shares))

    def recall(self) -> Measured:
        side, shares, precision = self._side, self._shares, self.precision()
        recall, shift = self._caught / side.positives, self._at_cut * shares
        variance = self._spread(shift - recall, shift) / side.positives**2
        plain = intervals.ends(intervals.bounded(recall, variance, side.positive_size))[1:]
        # Where the positives outnumber the share, the few negatives in it decide. The interval is
        # then that of precision over the positive rate, which knows how skewed that is.
        rate = side.positives / self._whole
        of_rate = (1 - rate) * self._positive + rate * self._negative
        of_rate *= rate * (1 - rate) / self._whole
        above, below = self._precision_variance() / precision.value**2, of_rate / rate**2
        together = (above + below - variance / recall**2) / (2 * np.sqrt(above * below))
        correlation = np.where(np.isfinite(together), together, 0).clip(-1, 1)
        rates = intervals.bounded(rate, of_rate, side.positive_size)
        skewed = intervals.ends(intervals.ratio(precision, rates, correlation))[1:]
        lower, upper = np.where(rate > shares, np.multiply(skewed, shares), plain).clip(0, 1)
        return Measured(recall, lower, upper, precision.labels)

    def _precision_variance(self) -> Array:
        shift = (self._at_cut - self._caught / self._weight) * self._shares
        return np.asarray(self._spread(shift, shift) / self._weight**2)

    def _spread(self, of_positive: Array, of_negative: Array) -> Array:
        """The sum of each pair's squared influence, given that of one below the cut.

        A pair above the cut adds its label, and pushes out one that was at the cut.
        """
        right, wrong, side = self._caught, self._weight - self._caught, self._side
        positives = right * (of_positive + 1 - self._at_cut) ** 2
        positives += (side.positives - right) * of_positive**2
        negatives = wrong * (of_negative - self._at_cut) ** 2
        negatives += (side.negatives - wrong) * of_negative**2
        return np.asarray(self._positive * positives + self._negative * negatives)


AT_TOP = {"model_precision_at_top": Top.precision, "model_recall_at_top": Top.recall}


@BINARY.add("precision_at_top", ORDER, SCORES, when=lambda model: model.top_shares)
def precision_at_top(order: Totals, scores: Totals) -> Measured:
    return Top(order, scores).precision()


@BINARY.add("recall_at_top", ORDER, SCORES, when=lambda model: model.top_shares)
def recall_at_top(order: Totals, scores: Totals) -> Measured:
    return Top(order, scores).recall()


def _named(label: str, levels: Array) -> list[dict[str, str]]:
    return [{label: str(level)} for level in levels.tolist()]


def _caught(table: Table, depths: Array, boost: Array | float) -> Array:
    """The positives' weight above each cut, whose depth is negatives plus `boost` x positives."""
    found, boosts = np.full(depths.shape, np.nan), np.ravel(boost) + np.zeros(len(depths))
    _descend(table.keys, table.offsets, table.rows, depths, boosts, found)
    return found


@kernel
def _descend(
    keys: Array, offsets: Array, rows: Array, depths: Array, boosts: Array, out: Array
) -> None:
    for index, key in enumerate(keys):
        for column in range(depths.shape[1]):
            # Despite rounding, a cut between two negatives takes the positives there.
            left, caught = depths[key, column] * (1 + 1e-12), 0.0
            for row in range(offsets[index + 1] - 1, offsets[index] - 1, -1):
                step = rows[row, 1] + boosts[key] * rows[row, 2]
                if step > max(left, 0.0):
                    caught += rows[row, 2] * left / step
                    break
                left -= step
                caught += rows[row, 2]
            out[key, column] = caught
