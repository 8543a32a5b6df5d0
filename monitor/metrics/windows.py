"""The metrics of every window, with a row for each version or slice."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial

import numpy as np

from monitor.config import ModelConfig
from monitor.config.kinds import Kind
from monitor.core.columns import Array
from monitor.core.events import SEGMENT, VERSION
from monitor.metrics.metric import Measured, Metric
from monitor.metrics.pooling import pooled_row
from monitor.metrics.reuse import reuse
from monitor.stats import ModelStats
from monitor.stats.accumulators import COUNT
from monitor.stats.plan import BY_TIME, SLICES
from monitor.stats.summary import Summary
from monitor.stats.totals import Periods, Totals


class Windows:
    """The rows of `totals` are by window and then by `names`."""

    def __init__(
        self,
        stats: ModelStats,
        kind: Kind,
        groups: str,
        summaries: Sequence[Summary],
        starts: list[int],
    ) -> None:
        model, kept = stats.model, stats.of_kind(kind.name)
        self.names, members = _rows(model, stats, groups == SLICES)
        self.starts = starts
        periods = Periods(summaries, self.starts, kept.began(f"{BY_TIME}.{groups}"))
        rows = members, len(self.names), self.names
        self._read = partial(Totals, model, stats.vocabulary.copy(), periods, *rows)
        self._values: dict[str, Measured] = {}
        self.counts = self.totals.of(COUNT).sum("rows").reshape(len(summaries), len(self.names))
        names = [name | kind.labels for name in self.names]
        self.labels = [
            {"model": model.name, "window": window.label, **name}
            for window in stats.windows
            for name in names
        ]

    @classmethod
    def of(cls, stats: ModelStats, kind: Kind, groups: str) -> "Windows | None":
        """The same object until the windows change. None if these groups are not kept."""
        kept, windows = stats.of_kind(kind.name), stats.windows
        if not (summaries := kept.windows(windows, groups, stats.now)):
            return None
        starts = [kept.start_of(window, stats.now) for window in windows]
        work = partial(cls, stats, kind, groups, summaries, starts)
        settings = starts, stats.vocabulary.groups.numbers.copy()
        return reuse(stats, ("windows", kind.name, groups), summaries, work, settings)

    @cached_property
    def totals(self) -> Totals:
        return self._read()

    def forget_totals(self) -> None:
        """They can be large, and are seldom needed once every metric has been measured."""
        vars(self).pop("totals", None)

    def measure(self, metrics: Iterable[Metric]) -> dict[str, Measured]:
        """Each is computed once, for the gauges and the comparisons alike."""
        found = {m.name: self._values.get(m.name) or m.compute(self.totals) for m in metrics}
        self._values |= found
        return found

    @property
    def served(self) -> Array:
        """The count in each window, over the versions that are served."""
        pooled = self.names[0].get("segment")
        own = [name.get("segment") == pooled and "version" not in name for name in self.names]
        return np.asarray(self.counts[:, own].sum(axis=1))

    def rows_of(self, version: str) -> Array:
        """Its row in each window."""
        return np.arange(self.names.index({"version": version}), self.counts.size, len(self.names))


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
