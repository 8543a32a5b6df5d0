"""Outcomes whose values rate a prediction: thumbs, a judge's grade, latency or cost."""

from functools import partial

import numpy as np

from monitor.catalogue import Entry
from monitor.catalogue.quality import describe, gauge, headline
from monitor.core.columns import Array, Columns
from monitor.metrics import distribution
from monitor.metrics.metric import MetricSet
from monitor.stats.accumulators import Accumulator

METRICS = MetricSet("outcome")
MEAN, DIRECTION = "model_outcome_mean", "monitor_rating_direction"
_LEVELS = (10, 50, 90, 95, 99)
_ABSENT = "The outcome is not a rating, or no wait of a rated prediction ended in the window."

# fmt: off
describe(
    "Outcomes",
    headline("outcome_mean", "Mean rating", "number",
             "The mean of a rating over the predictions that got one.",
             labels=("outcome",), absent=_ABSENT,
             use="For thumbs, grades, latency and cost. `model_outcome_rate` is the share rated.",
             misleads="Those who choose to rate are not typical."),
    gauge("outcome_percentile", "Rating", "number",
          "A rating at percentile 10, 50, 90, 95 and 99: exact for grades, or else to within 1.6%.",
          labels=("outcome", "percentile"), absent=_ABSENT,
          use="For the worst grades and the slowest answers.",
          misleads="The 99th percentile needs some hundreds of ratings."),
    Entry(DIRECTION, "Rating direction", "1 if a higher rating is better, and -1 if a lower is.",
          labels=("model", "outcome"), absent="The outcome is not a rating.",
          use="Multiply a difference between versions by it, so that a gain is positive.",
          misleads="It repeats the outcome's `better`, which is `higher` unless set."),
)
# fmt: on


def rating(columns: Columns) -> Array:
    """Each prediction's rating: the mean if it got several, and NaN if it got none."""
    counts = columns["count"]
    return np.asarray(columns["value"] / np.where(counts > 0, counts, np.nan))


RATINGS = Accumulator("ratings", lambda batch: distribution.summarise(batch, rating(batch.columns)))
METRICS.add("outcome_mean", RATINGS)(distribution.mean)
METRICS.add("outcome_percentile", RATINGS)(partial(distribution.percentiles, levels=_LEVELS))
