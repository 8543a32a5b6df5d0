"""Intervals for independent, fully labelled rows, widened where the rows are neither."""

from collections.abc import Mapping, Sequence

import numpy as np

from monitor.catalogue.quality import describe, gauge
from monitor.config.kinds import Kind
from monitor.core.events import PAIRS
from monitor.metrics.labels.allowance import allow_for_missing
from monitor.metrics.labels.delays import Delays
from monitor.metrics.labels.too_late import allow_for_too_late, too_late_since
from monitor.metrics.metric import Measured, Metric
from monitor.metrics.versions.design import allow_for_units
from monitor.metrics.windows import Windows
from monitor.stats import ModelStats

COMPLETENESS = "model_label_completeness"

# fmt: off
describe(
    "Every task",
    gauge("label_completeness", "Label completeness", "ratio",
          "The share of the labels to be expected that the window has, by the delays seen so far.",
          better="higher",
          absent="The window has no pairs, events have no times, or pairs do not count as their "
                 "labels come.",
          use="To see whether the numbers rest on the quick labels alone.",
          misleads="Until the first `wait` is over, it expects a label for every prediction."),
)
# fmt: on


def delays_of(stats: ModelStats, kind: Kind) -> Delays | None:
    """None where no label is known to be missing."""
    if kind.name == PAIRS and Delays.matter(stats) and (delays := Delays.frozen(stats)()).known:
        return delays
    return None


def widened(
    stats: ModelStats,
    kind: Kind,
    windows: Windows,
    metrics: Sequence[Metric],
    values: Mapping[str, Measured],
) -> dict[str, Measured]:
    """The values, with wider intervals for `metrics`, and the labels' completeness."""
    found = dict(values)
    if stats.model.unit and metrics:
        found |= allow_for_units(stats, kind, windows, metrics, values)
    sliced = "segment" in windows.names[0]
    if (metrics or not sliced) and (delays := delays_of(stats, kind)):
        versions = [""] if sliced else [name.get("version", "") for name in windows.names]
        arrived = delays.in_windows(windows.starts, versions)
        if sliced:
            arrived = arrived._replace(so_far=arrived.so_far.repeat(len(windows.names), axis=0))
        for name in (metric.name for metric in metrics):
            found[name] = allow_for_missing(name, found[name], windows.totals, arrived)
        found[COMPLETENESS] = Measured(np.minimum(arrived.completeness, 1)[:, None])
    if kind.name == PAIRS and stats.model.counts_silence and metrics:
        late = too_late_since(stats, windows.starts)
        shares = (late / windows.served.clip(1)).repeat(len(windows.names))
        for name in (metric.name for metric in metrics if late.any()):
            found[name] = allow_for_too_late(name, found[name], windows.totals, shares)
    return found
