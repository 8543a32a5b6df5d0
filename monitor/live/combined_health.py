"""Combines the health of a process's sources and shards, which come and go."""

from collections.abc import Callable, Iterable

from monitor.catalogue import CATALOGUE
from monitor.core.snapshot import Sample

# Other gauges take the highest value, and counters the sum.
_COMBINED: dict[str, Callable[[list[float]], float]] = {
    "monitor_checkpoint_timestamp_seconds": min,
    "monitor_checkpoint_written_bytes": sum,
}


def combine(samples: Iterable[Sample]) -> list[Sample]:
    """One sample for each series."""
    series: dict[object, list[Sample]] = {}
    for sample in samples:
        series.setdefault((sample.name, *sample.labels.items()), []).append(sample)
    return [same[0] if len(same) == 1 else _one(same) for same in series.values()]


def counters(samples: Iterable[Sample]) -> list[Sample]:
    """The totals of the counters. Kept when a shard or source closes, so that none falls."""
    return combine(filter(is_counter, samples))


def is_counter(sample: Sample) -> bool:
    return sample.name in CATALOGUE and CATALOGUE[sample.name].kind == "counter"


def _one(same: list[Sample]) -> Sample:
    pick = sum if is_counter(same[0]) else _COMBINED.get(same[0].name, max)
    return same[0]._replace(value=pick([sample.value for sample in same]))
