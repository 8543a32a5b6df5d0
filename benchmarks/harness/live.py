"""Traffic at a steady rate on the wall clock."""

import contextlib
import itertools
import time
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from benchmarks.harness import encoding, product, topics, traffic
from benchmarks.harness.bench import Bench
from benchmarks.harness.scenario import Scenario

_TICK_SECONDS = 0.01
_HISTORY = Scenario(100_000)


class Sent(NamedTuple):
    at: float  # monotonic
    labels: int  # so far


class Feed:
    """The bodies are made beforehand, so that sending them takes little of the machine."""

    def __init__(self, bench: Bench, rate: float, seconds: float) -> None:
        self.scenario = Scenario(int(rate * seconds))
        self._kafka, self._pairs_per_second, self._seconds = bench.kafka, rate / 2, seconds
        chunks = [
            {s: pl.Series(encoding.bodies(self.scenario, s, frame)) for s, frame in frames.items()}
            for frames in traffic.chunks(self.scenario, first=_HISTORY.predictions)
        ]
        self._bodies = {s: pl.concat([chunk[s] for chunk in chunks]) for s in chunks[0]}

    def send(self, names: dict[str, str]) -> list[Sent]:
        """Send each label just after its prediction, as near to the rate as one thread can."""
        writer, log = topics.Writer(self._kafka, self.scenario, linger_ms=5), []
        began, sent, most = time.monotonic(), 0, int(5 * _TICK_SECONDS * self._pairs_per_second) + 1
        while (elapsed := time.monotonic() - began) < self._seconds:
            count = min(int(elapsed * self._pairs_per_second) - sent, most)
            if count <= 0:
                time.sleep(_TICK_SECONDS)
                continue
            log.append(Sent(time.monotonic(), sent + count))
            for stream, topic in names.items():
                bodies = self._bodies[stream].slice(sent, count).to_list()
                writer.write(topic, zip(bodies, itertools.repeat(None), itertools.repeat(0)))
            sent += count
            time.sleep(max(began + elapsed + _TICK_SECONDS - time.monotonic(), 0))
        writer.flush()
        return log


@contextlib.contextmanager
def caught_up(bench: Bench) -> Iterator[tuple[product.Service, dict[str, str]]]:
    """A running monitor that has read a little history, and its topics."""
    with (
        topics.temporary(bench.kafka, _HISTORY) as history,
        product.service(bench.config(history.scenario, history.topics)) as service,
        service,
    ):
        service.drain(history)
        yield service, history.topics
