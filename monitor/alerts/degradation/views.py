"""The ways in which pairs are looked at.

A view gives each pair a key, and reads from a key one or more losses between 0 and 1. A signal
names the losses that must rise, beyond what is expected of such pairs, for an incident to open.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from monitor.alerts.degradation.smoothing import smoothed
from monitor.alerts.inputs import keys
from monitor.alerts.inputs.counts import Histogram
from monitor.core.columns import Array, Columns
from monitor.core.losses import Errors, Scores

_LEVELS = (1 << keys.RESULT_BITS) - 1  # of a score from 0 to 1
_NEGATIVE = 1 << keys.RESULT_BITS - 1  # in the result of an error
# The size of an error, by the rest of its result. The last codes would not be numbers.
_ERRORS = keys.sizes(np.arange(_NEGATIVE).clip(max=_NEGATIVE - 17), 4)
_MANY = 100  # pairs, fewer than which one storm or holiday can all push one way
_LASTING = 24  # steps, which is longer than a file of labels sorted by class takes to arrive
_BALANCE = 1.25
_FAR = 8.0  # usual errors, which only a few pairs in a thousand reach
_HEAVY = 0.45  # the share of the weight that the largest cases hold
_CAP = 5.0  # usual errors, beyond which one counts no more
_WILD = 1000.0  # median errors, beyond which one is not even shown in full


class Signal(NamedTuple):
    metric: str
    losses: tuple[int, ...]  # one, or two that must both rise
    shown: int  # the loss that is the metric itself. It must be worse too.
    tolerance: float  # by default
    explained: bool = False  # harder cases do not raise it, so little history is needed
    fewest: int = 0  # pairs in a span
    balance: float = 1.0  # two losses count as their geometric mean, up to this times the lesser
    follows: float = 0.0  # it swings at least this many times as far as the view's first signal
    steps: int = 0  # with pairs, for which the rise must have lasted
    against: int | None = None  # the shown loss must also rise against this one's hits


class Losses(NamedTuple):
    """For each loss and key: the loss, how much the pair counts, and its stratum."""

    values: Sequence[Array]
    weights: Sequence[Array | float]
    strata: Sequence[Array | int]


class View:
    """`losses` may look at `normal`, the keys and counts of the pairs that are normal."""

    signals: tuple[Signal, ...]
    weighted = False  # a key's stratum is the pair's weight
    sliced = True
    decided = False  # it reads decisions, which a new threshold changes
    least = 0.0  # the mean loss that is expected at least, however well the model used to do
    fixed_scale = True  # `level` means the same under every normal

    def keys(self, columns: Columns) -> tuple[Array | int, Array]:
        """The stratum and the result of each pair. A negative result leaves it out."""
        raise NotImplementedError

    def losses(self, normal: Histogram) -> Callable[[Array, Array], Losses]:
        """A function of strata and results."""
        raise NotImplementedError

    def value(self, signal: Signal, totals: Array, weights: Array, normal: Histogram) -> float:
        """The signal's metric, from the weighted total and the weight of each loss."""
        return float(1 - totals[signal.shown] / weights[signal.shown])

    def level(
        self, signal: Signal, totals: Array, weights: Array, normal: Histogram
    ) -> float | None:
        """The log of the shown loss's mean."""
        total, weight = totals[signal.shown], weights[signal.shown]
        total = max(total, self.least * weight)
        return math.log(total / weight * self._unit(normal)) if total > 0 else None

    def rise(self, signal: Signal, tolerance: float, totals: Array, weights: Array) -> float:
        """The share by which the shown loss may rise from these totals, within the tolerance."""
        return tolerance

    def _unit(self, normal: Histogram) -> float:
        """What a loss of 1 stands for."""
        return 1.0

    def _stratum(self, columns: Columns, unweighted: Callable[[], Array | int]) -> Array | int:
        return keys.of_sizes(columns["weight"], 2) if self.weighted else unweighted()

    def _weights(self, strata: Array) -> Array | float:
        return keys.sizes(strata, 2) if self.weighted else 1.0


class DecisionView(View):
    """Each class is judged on its own, so it does not matter which one's labels come first."""

    decided = True

    def __init__(self, score_type: str, weighted: bool = False) -> None:
        self._score_type, self.weighted = score_type, weighted
        self.signals = (
            Signal("accuracy", (0,), 0, 0.1, fewest=_MANY),
            Signal("precision", (1,), 1, 0.1, fewest=_MANY, against=2),
            Signal("recall", (2,), 2, 0.1, fewest=_MANY // 2),
        )
        if weighted:
            self.signals += (Signal("recall", (3,), 2, 0.1),)
        else:
            self.signals += (
                Signal("accuracy", (3, 4), 0, 0.1, explained=True, balance=_BALANCE, follows=0.5),
            )
            # The plain metrics also fall when the mix of classes changes for good.
            self.signals += (
                Signal("accuracy", (5,), 5, 0.2, fewest=_MANY, steps=_LASTING),
                Signal("precision", (6,), 6, 0.2, fewest=_MANY, steps=_LASTING),
            )

    def keys(self, columns: Columns) -> tuple[Array | int, Array]:
        given, label = columns.get("score"), columns["label"]
        scores = keys.NO_SCORE if given is None else keys.of_scores(given, self._score_type)
        flags = columns["prediction"] * 2 + label
        if self.weighted:  # only positives keep their scores, so that the keys stay few
            kept = (scores & ~3) * label.astype(np.int32)
            return keys.of_sizes(columns["weight"], 2), kept | flags
        return scores, flags

    def losses(self, normal: Histogram) -> Callable[[Array, Array], Losses]:
        _, strata, results = keys.parts(normal.keys)
        if self.weighted:
            return self._weighted_losses(strata, results, normal.counts * (results & 1))
        chances = smoothed(_bands(strata, results), results & 1, normal.counts, keys.SCORES)

        def read(strata: Array, results: Array) -> Losses:
            # Confident mistakes, in two parts: surprising positives, and surprising negatives.
            label, bands = results & 1, _bands(strata, results)
            surprise = np.square(np.square(label - chances[bands]))
            flagged = results >> 1
            values = [surprise * label, surprise * (1 - label), flagged ^ label, 1 - label]
            more = Losses(values, [1.0, 1.0, 1.0, flagged * 1.0], [bands, bands, 0, 0])
            return _mistakes(results, 1.0, more)

        return read

    def _weighted_losses(
        self, strata: Array, results: Array, positives: Array
    ) -> Callable[[Array, Array], Losses]:
        """A few large cases make weighted recall noisy, so their scores are watched directly."""
        mass = np.bincount(strata, positives * keys.sizes(strata, 2)).cumsum()
        heavy = mass.searchsorted((1 - _HEAVY) * mass[-1])
        lowness = _lowness(results, positives)

        def read(strata: Array, results: Array) -> Losses:
            large = Losses([lowness[results]], [(results & 1) * (strata >= heavy) * 1.0], [0])
            return _mistakes(results, keys.sizes(strata, 2), large)

        return read

    def value(self, signal: Signal, totals: Array, weights: Array, normal: Histogram) -> float:
        if signal.against is None:
            return super().value(signal, totals, weights, normal)
        hits = weights[2] - totals[2]
        return float(hits / (hits + totals[1]))

    def rise(self, signal: Signal, tolerance: float, totals: Array, weights: Array) -> float:
        if signal.against is not None:
            return float(tolerance * (1 + (weights[2] - totals[2]) / totals[1]))
        return tolerance * (_odds(signal, totals, weights) if signal.metric != "accuracy" else 1)


class EarlyPositivesView(DecisionView):
    """Positives that came before the wait ended, where no label means a negative."""

    sliced = False

    def __init__(self, score_type: str) -> None:
        super().__init__(score_type)
        self.signals = (
            Signal("recall", (0,), 0, 0.1),
            Signal("recall", (1,), 0, 0.1),
        )

    def keys(self, columns: Columns) -> tuple[Array | int, Array]:
        strata, results = super().keys(columns)
        return strata, np.where(columns["label"], results, -1)

    def losses(self, normal: Histogram) -> Callable[[Array, Array], Losses]:
        lowness = _lowness(keys.parts(normal.keys)[1], normal.counts)

        def read(strata: Array, results: Array) -> Losses:
            return Losses([1 - (results >> 1), lowness[strata]], [1.0, 1.0], [0, 0])

        return read


class OrderView(View):
    """ROC AUC. A pair's result is the share of the other class that it is on the wrong side of."""

    signals = (Signal("roc_auc", (0, 1), 2, 0.015, fewest=_MANY, balance=4),)
    levels = 255

    def losses(self, normal: Histogram) -> Callable[[Array, Array], Losses]:
        def read(labels: Array, results: Array) -> Losses:
            return Losses([results / self.levels] * 3, [labels, 1 - labels, 1.0], [0, 0, labels])

        return read

    def rise(self, signal: Signal, tolerance: float, totals: Array, weights: Array) -> float:
        return float(tolerance * weights[2] / totals[2])


class ErrorView(View):
    """Errors are measured against the usual error of predictions of that size."""

    def __init__(self, loss: Errors, weighted: bool = False) -> None:
        self._measure, self.weighted = loss.measure, weighted
        metric, tolerance = loss.metric, loss.tolerance
        self.signals = (Signal(metric, (1,), 0, tolerance, fewest=_MANY),)
        if not weighted:
            self.signals += (
                # A bias, on either side. Each side has its own past.
                Signal(metric, (2,), 0, 2 * tolerance, fewest=_MANY),
                Signal(metric, (3,), 0, 2 * tolerance, fewest=_MANY),
                # Large errors, and far ones, on both sides at once. A holiday moves only one.
                Signal(metric, (2, 3), 0, tolerance, explained=True, balance=_BALANCE, follows=1.5),
                Signal(metric, (4, 5), 0, tolerance, explained=True, balance=2, follows=1.5),
            )

    def keys(self, columns: Columns) -> tuple[Array | int, Array]:
        errors, sizes = self._measure(columns)
        results = keys.of_sizes(errors, 4) | (errors < 0) * np.int32(_NEGATIVE)
        results[np.isnan(errors)] = -1
        return self._stratum(columns, lambda: keys.of_sizes(sizes, 1)), results

    def losses(self, normal: Histogram) -> Callable[[Array, Array], Losses]:
        _, strata, results = keys.parts(normal.keys)
        errors, unit = _errors(results), self._unit(normal)
        bands = strata * (not self.weighted)
        usual = np.full(1 << keys.STRATUM_BITS, unit / _WILD)
        for cap in (20 * _CAP, _CAP):
            capped = np.minimum(errors, cap * usual[bands])
            usual = smoothed(bands, capped, normal.counts, len(usual)).clip(unit / _WILD**2)

        def read(strata: Array, results: Array) -> Losses:
            errors, bands = _errors(results), strata * (not self.weighted)
            size = np.minimum(errors / (_CAP * usual[bands]), 1)
            values = [np.minimum(errors / unit, 1), size]
            if not self.weighted:
                values += [size**2 * (results < _NEGATIVE), size**2 * (results >= _NEGATIVE)]
                far = np.minimum(errors / (_FAR * usual[bands]), 1)
                far *= far * far
                values += [far * (results < _NEGATIVE), far * (results >= _NEGATIVE)]
            return Losses(values, [self._weights(strata)] * len(values), [bands] * len(values))

        return read

    def value(self, signal: Signal, totals: Array, weights: Array, normal: Histogram) -> float:
        share = totals[0] / weights[0]  # near 1, the errors are too wild to tell their size
        return float(share * self._unit(normal)) if share < 0.5 else np.nan

    def _unit(self, normal: Histogram) -> float:
        """A multiple of the median error, among those that are not 0."""
        codes = keys.parts(normal.keys)[2] & _NEGATIVE - 1
        below = (np.bincount(codes, normal.counts, _NEGATIVE) * (_ERRORS > 0)).cumsum()
        if not below[-1]:
            return float(np.finfo(np.float32).tiny)
        return _WILD * float(_ERRORS[below.searchsorted(below[-1] / 2)])


class ScoreView(View):
    def __init__(self, loss: Scores, weighted: bool = False) -> None:
        self._loss, self.weighted = loss, weighted
        if loss.promised is not None:
            self.least = 1 - loss.promised if loss.higher_is_better else loss.promised
        self.signals = (Signal(loss.metric, (0,), 0, loss.tolerance),)
        if loss.classes and not weighted:
            self.signals += (Signal(loss.metric, (1,), 1, 2 * loss.tolerance, steps=_LASTING),)

    def keys(self, columns: Columns) -> tuple[Array | int, Array]:
        def classes() -> Array | int:
            if (name := self._loss.classes) is None:
                return 0
            by_class = keys.hashes(columns[name]) % (1 << keys.STRATUM_BITS)
            strata: Array = by_class.take(columns[name].codes)
            return strata

        scores = np.nan_to_num(self._loss.measure(columns).clip(0, 1) * _LEVELS + 0.5, nan=-1)
        return self._stratum(columns, classes), scores.astype(np.int32)

    def losses(self, normal: Histogram) -> Callable[[Array, Array], Losses]:
        def read(strata: Array, results: Array) -> Losses:
            loss = 1 - results / _LEVELS if self._loss.higher_is_better else results / _LEVELS
            count, weight = len(self.signals), self._weights(strata)
            by: list[Array | int] = [strata * (not self.weighted), 0]
            return Losses([loss] * count, [weight] * count, by[:count])

        return read

    def value(self, signal: Signal, totals: Array, weights: Array, normal: Histogram) -> float:
        loss = float(totals[signal.shown] / weights[signal.shown])
        return 1 - loss if self._loss.higher_is_better else loss

    def rise(self, signal: Signal, tolerance: float, totals: Array, weights: Array) -> float:
        of_score = self._loss.higher_is_better and not self._loss.of_errors
        return tolerance * (_odds(signal, totals, weights) if of_score else 1)


def _mistakes(results: Array, weight: Array | float, more: Losses) -> Losses:
    """The losses of accuracy, precision and recall, and then `more`."""
    label, wrong = results & 1, (results ^ results >> 1) & 1
    return Losses(
        [wrong, wrong, wrong, *more.values],
        [weight, weight * (1 - label), weight * label, *more.weights],
        [label, 0, 0, *more.strata],
    )


def _lowness(scores: Array, counts: Array) -> Array:
    """For each score, the chance that three normal positives all score higher."""
    shares = np.bincount(scores, counts, 1 << keys.STRATUM_BITS) / max(counts.sum(), 1e-300)
    lowness: Array = (1 - shares.cumsum() + shares / 2).clip(0) ** 3
    return lowness


def _odds(signal: Signal, totals: Array, weights: Array) -> float:
    """A share of 1 less the loss is this many times that share of the loss."""
    return float(weights[signal.shown] / totals[signal.shown] - 1)


def _errors(results: Array) -> Array:
    return _ERRORS.take(results & _NEGATIVE - 1)


def _bands(scores: Array, results: Array) -> Array:
    """One band to each doubling of the odds. Without a score, one for each decision."""
    return np.where(
        scores == keys.NO_SCORE, (results >> 1) * (keys.SCORES - 1), 1 + (scores + 3) // 4
    )
