"""Combines the health of a worker's shards and readers, which come and go."""

from collections.abc import Callable, Iterable

from monitor.catalogue import CATALOGUE
from monitor.core.snapshot import Sample

_COMBINED: dict[str, Callable[[list[float]], float]] = {
    "monitor_checkpoint_timestamp_seconds": min,
    "monitor_checkpoint_duration_seconds": max,
    "monitor_checkpoint_failing": max,
}


def combine(samples: Iterable[Sample]) -> list[Sample]:
    """One sample for each series: the worst of several shards', or else their sum."""
    series: dict[object, list[Sample]] = {}
    for sample in samples:
        series.setdefault((sample.name, *sample.labels.items()), []).append(sample)
    return [
        same[0]._replace(value=_COMBINED.get(same[0].name, sum)([s.value for s in same]))
        for same in series.values()
    ]


def counters(samples: Iterable[Sample]) -> list[Sample]:
    """The totals of the counters. Kept when a shard or reader closes, so that none falls."""
    return combine(filter(is_counter, samples))


def is_counter(sample: Sample) -> bool:
    return sample.name in CATALOGUE and CATALOGUE[sample.name].kind == "counter"
