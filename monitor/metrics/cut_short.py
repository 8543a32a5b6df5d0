"""Waits that `replay --complete` ended before their time."""

from collections.abc import Iterator

from monitor.catalogue.quality import describe, gauge
from monitor.core.columns import Array
from monitor.core.events import FEEDBACK
from monitor.core.times import FOREVER
from monitor.metrics.common import OF_WAITS
from monitor.metrics.metric import where
from monitor.stats.accumulators import Accumulator, ChangeBatch
from monitor.stats.totals import Totals
from monitor.stats.updates import Sum, Update

# fmt: off
describe(
    "Every task",
    gauge("cut_short", "Waits cut short", "count",
          "Predictions that `replay --complete` counted as finished before `wait` had passed.",
          absent="There are none, which is always so outside a replay.",
          use="To see that a period is too young to judge.",
          misleads="Some of them may have had their label already."),
)
# fmt: on


def _early(batch: ChangeBatch) -> Iterator[Update]:
    waited = batch.changes.times - batch.columns["predicted_at"]
    if (wait := batch.model.wait_for(FEEDBACK)) < FOREVER and (early := waited < wait).any():
        yield Sum("rows", batch.signs * early)


@OF_WAITS.add("cut_short", Accumulator("cut_short", _early))
def cut_short(early: Totals) -> Array:
    return where(early.sum("rows") > 0, early.sum("rows"))
