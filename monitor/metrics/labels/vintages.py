"""The metrics of each day's predictions, at each label age."""

from collections.abc import Callable, Iterator

import numpy as np

from monitor.config import ModelConfig
from monitor.config.kinds import pair_kinds
from monitor.core.columns import Array
from monitor.core.events import FEEDBACK, PREDICTIONS
from monitor.core.times import DAY, FOREVER, SECOND
from monitor.core.views import Vintage
from monitor.metrics.labels.delays import Delays
from monitor.metrics.pooling import headlines, pooled, pooled_row
from monitor.stats import ModelStats
from monitor.stats.accumulators import COUNT
from monitor.stats.cohorts import Cohorts
from monitor.stats.grid import DROPPED, VINTAGE_REACH
from monitor.stats.tables import Resolution
from monitor.stats.timeline import gather
from monitor.stats.totals import Periods

_RESOLUTION = Resolution(1024)


def vintages(stats: ModelStats) -> Callable[[], list[Vintage]]:
    """Freeze what the table needs. The work is done when it is called, on any thread."""
    model, now = stats.model, stats.now
    if not model.feedback or not stats.timed:
        return list
    stats.catch_up()
    made = Cohorts(stats, PREDICTIONS)
    ages = {own.labels.get("age", ""): Cohorts(stats, own.name) for own in pair_kinds(model)}
    learn = Delays.frozen(stats) if Delays.matter(stats) else None

    def table() -> list[Vintage]:
        first, served = (now - VINTAGE_REACH) // DAY * DAY, pooled_row(model, made.vocabulary)
        counts, times = made.counts(served, 1)[0], made.mean_times(served, 1)[0]
        known = {age: dict(_by_day(model, cohorts, first)) for age, cohorts in ages.items()}
        arrived = None
        if learn and (delays := learn()).known:
            arrived = delays.at(now - times).completeness
        wait, found = model.wait_for(FEEDBACK), []
        for day in np.unique(made.starts[(made.starts >= first) & (counts > 0)] // DAY * DAY):
            own = made.starts // DAY * DAY == day
            total = counts[own].sum()
            share = None if arrived is None else min(float(arrived[own] @ counts[own] / total), 1)
            pairs = known[""].get(day, (0, {}))[0]
            finished = wait >= FOREVER or bool(day + DAY + wait <= now)
            values = {age: days[day][1] for age, days in known.items() if day in days}
            found.append(Vintage(float(day / SECOND), int(total), pairs, share, finished, values))
        return found

    return table


def _by_day(
    model: ModelConfig, cohorts: Cohorts, first: int
) -> Iterator[tuple[int, tuple[int, dict[str, float]]]]:
    """Each day with its pairs and headline metrics. Of several averages or cut-offs, the first."""

    def place(starts: Array) -> Array:
        return np.where(starts < first, DROPPED, starts // DAY * DAY)

    if not cohorts.blocks:
        return
    days = gather(cohorts.blocks, place, _RESOLUTION)
    totals = pooled(model, cohorts.vocabulary, Periods([days.summary], days.starts, cohorts.began))
    shown = {n: m for n, m in headlines(totals).items() if m.labels and model.metrics.exports(n)}
    for row, pairs in enumerate(totals.of(COUNT).sum("rows").tolist()):
        values = {name: float(measured.value[row, 0]) for name, measured in shown.items()}
        defined = {name: value for name, value in values.items() if np.isfinite(value)}
        yield int(days.starts[row]), (int(pairs), defined)
