"""Each slice of a segment in `fairness`, as a ratio to that segment's reference slice."""

import logging
from functools import lru_cache, partial

import numpy as np

from monitor.catalogue.entry import Entry
from monitor.catalogue.quality import describe, gauge
from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.decode.names import spell
from monitor.metrics import intervals, unlabelled
from monitor.metrics.decisions import BINARY, CONFUSION, read_matrix, weights
from monitor.metrics.metric import Measured
from monitor.stats.totals import Totals

log = logging.getLogger(__name__)

_ENOUGH_TO_MISS = 100  # rows of a segment, before it is odd that none is of the reference


def _ratio(name: str, title: str, of: str, **more: str) -> Entry:
    return gauge(
        f"{name}_ratio",
        f"{title} ratio",
        "number",
        f"The slice's {of} over that of the slice in `reference`.",
        labels=("reference",),
        sliced=True,
        interval=True,
        absent="The segment is not in `fairness`, a rate is undefined, or the reference's is 0.",
        **more,
    )


# fmt: off
describe(
    "Fairness",
    _ratio("predicted_rate", "Predicted rate", "share of positive predictions",
           use="For demographic parity and the four-fifths rule. It needs no labels.",
           misleads="Slices may truly differ. If the negative class is the favourable one, swap "
                    "`classes`."),
    _ratio("recall", "Recall", "recall", use="For equal opportunity.",
           misleads="It inherits any bias in the labels, and in who gets one."),
    _ratio("false_positive_rate", "False positive rate", "false positive rate",
           use="For who bears the false alarms. With the recall ratio, for equalised odds.",
           misleads="Two tiny rates can have a large ratio."),
)
# fmt: on


def _chosen(model: ModelConfig) -> object:
    return model.fairness


@unlabelled.FLAGS.add("predicted_rate_ratio", unlabelled.FLAGGED, when=_chosen)
def predicted_rate_ratio(flagged: Totals) -> Measured:
    _warn_of_missing_references(flagged)
    return _to_references(flagged, unlabelled.flagged_share(flagged))


def _flagged_among(label: int, totals: Totals) -> Measured:
    matrix, squares = weights(totals), read_matrix(totals, "weight_squared")
    right, whole = matrix.hits[:, label], matrix.by_actual[:, label]
    flagged = right if label else whole - right
    return _to_references(totals, intervals.proportion(flagged, whole, squares.by_actual[:, label]))


BINARY.add("recall_ratio", CONFUSION, when=_chosen)(partial(_flagged_among, 1))
BINARY.add("false_positive_rate_ratio", CONFUSION, when=_chosen)(partial(_flagged_among, 0))


def _slices(totals: Totals, segment: str) -> tuple[Array, Array]:
    """Which rows of a period are the segment's, and which of those is its reference."""
    reference = spell(totals.model.fairness[segment])
    own = np.array([name.get("segment") == segment for name in totals.names], np.bool_)
    return own, own & [name.get("slice", "") == reference for name in totals.names]


def _to_references(totals: Totals, rates: Measured) -> Measured:
    """A column for each segment, which is undefined in the rows of the others.

    Rows without labels are the jackknife's. It gets the rates, to see how much units widen them.
    """
    references = totals.model.fairness
    labels = [{"reference": spell(name)} for name in references.values()]
    if not totals.names:
        value, lower, upper = np.stack([intervals.ends(rates)] * len(labels), axis=2)
        return Measured(value, lower, upper, labels)
    found = np.full((3, totals.rows, len(references)), np.nan)
    for column, segment in enumerate(references):
        own, reference = _slices(totals, segment)
        if reference.any():
            by_period = np.arange(totals.rows).reshape(-1, len(own))
            rows = by_period[:, own & ~reference]
            ends = np.array(intervals.ends(rates))
            above, below = Measured(*ends[:, rows]), Measured(*ends[:, by_period[:, reference]])
            found[:, rows, column] = intervals.ends(intervals.ratio(above, below))
    value, lower, upper = found
    return Measured(value, lower, upper, labels)


def _warn_of_missing_references(flagged: Totals) -> None:
    for segment, name in flagged.model.fairness.items() if flagged.names else ():
        own, reference = _slices(flagged, segment)
        weight = flagged.sum("weight").reshape(-1, len(own))[-1]  # of the window `all`
        if weight[own].sum() >= _ENOUGH_TO_MISS and not reference.any():
            _warn_once(flagged.model.name, segment, name)


@lru_cache(1024)
def _warn_once(model: str, segment: str, reference: str) -> None:
    message = "model %r has no fairness ratios for %r: reference %r is not among the slices"
    log.warning(message, model, segment, reference)
