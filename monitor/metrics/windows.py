"""The metrics of every window, with a row for each version or slice."""

from collections.abc import Sequence

import numpy as np

from monitor.config import ModelConfig
from monitor.config.kinds import Kind
from monitor.core.columns import Array
from monitor.core.events import SEGMENT, VERSION
from monitor.metrics.pooling import pooled_row
from monitor.stats import ModelStats
from monitor.stats.accumulators import COUNT
from monitor.stats.plan import BY_TIME, SLICES
from monitor.stats.summary import Summary
from monitor.stats.totals import Periods, Totals


class Windows:
    """The rows of `totals` are by window and then by `names`."""

    def __init__(
        self, stats: ModelStats, kind: Kind, groups: str, summaries: Sequence[Summary]
    ) -> None:
        model, kept = stats.model, stats.of_kind(kind.name)
        self.names, members = _rows(model, stats, groups == SLICES)
        self.starts = [kept.start_of(window, stats.now) for window in stats.windows]
        periods = Periods(summaries, self.starts, kept.began(f"{BY_TIME}.{groups}"))
        self.totals = Totals(model, stats.vocabulary, periods, members, len(self.names), self.names)
        self.counts = self.totals.of(COUNT).sum("rows").reshape(len(summaries), len(self.names))
        self.labels = [
            {"model": model.name, "window": window.label, **name, **kind.labels}
            for window in stats.windows
            for name in self.names
        ]

    def rows_of(self, version: str) -> Array:
        """Its row in each window."""
        return np.arange(self.names.index({"version": version}), self.totals.rows, len(self.names))


def _rows(
    model: ModelConfig, stats: ModelStats, sliced: bool
) -> tuple[list[dict[str, str]], list[Array]]:
    """The labels of each row of a window, and which groups count in which rows."""
    groups = stats.vocabulary.groups
    names: list[dict[str, str]] = [] if sliced else [{}]
    own = np.full(len(groups.names), -1)
    for (column, name), number in sorted(groups.numbers.items()):
        if sliced and column.startswith(SEGMENT):
            own[number] = len(names)
            names.append({"segment": column.removeprefix(SEGMENT), **_named("slice", name)})
        elif not sliced and column == VERSION and name:
            own[number] = len(names)
            names.append({"version": name})
    return names, [own] if sliced else [own, pooled_row(model, stats.vocabulary)]


def _named(label: str, value: str) -> dict[str, str]:
    return {label: value} if value else {}
