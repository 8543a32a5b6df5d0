"""From the moment a label is sent until a scrape counts its pair."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.harness import live
from benchmarks.harness.bench import Bench, Row
from benchmarks.harness.process import BenchmarkError

_SECONDS = 20
_SCRAPE_SECONDS = 0.1
_PATIENCE_SECONDS = 60


def _latency(bench: Bench) -> Iterator[Row]:
    """The nth label sent is taken to show once n pairs do, since a scrape names no label."""
    wanted = bench.top.net / 2 * min(bench.scale, 1)
    if np.isnan(wanted):
        raise BenchmarkError("the input is too small to give a top rate; raise --scale")
    feed = live.Feed(bench, wanted, _SECONDS)
    with live.caught_up(bench) as (service, names), ThreadPoolExecutor(1) as producer:

        def pairs() -> float:
            return service.scrape().answers(["samples"])["samples"]

        before, cpu, began = pairs(), service.child.cpu(), time.monotonic()
        sending, seen = producer.submit(feed.send, names), [(0.0, began)]
        while not sending.done() or seen[-1][0] < sending.result()[-1].labels:
            if time.monotonic() - began > _SECONDS + _PATIENCE_SECONDS:
                raise BenchmarkError("some labels never showed")
            time.sleep(_SCRAPE_SECONDS)
            seen.append((pairs() - before, time.monotonic()))
        busy = (service.child.cpu() - cpu) / (time.monotonic() - began)
    sent_at, labels = np.array(sending.result()).T
    counted, seen_at = np.array(seen).T
    delays = seen_at[np.searchsorted(counted, labels)] - sent_at
    weights, rate = np.diff(labels, prepend=0), 2 * labels[-1] / _SECONDS
    median, p99 = np.percentile(delays, [50, 99], weights=weights, method="inverted_cdf")
    yield {
        "events/s": rate,
        "share of top rate": rate / bench.top.net,
        "rate set by": "the aim" if rate > 0.95 * wanted else "the producer",
        "monitor's CPU %": 100 * busy,
        "median s": median,
        "p99 s": p99,
        "longest s": delays.max(),
    }


CASES = {"latency": _latency}
