"""One run of the benchmarks: its broker, its sizes, and the races between contestants."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import median_low
from typing import Any, NamedTuple

from benchmarks.harness import encoding, product, topics
from benchmarks.harness.process import MIB, WORK, Usage
from benchmarks.harness.scenario import Scenario
from benchmarks.harness.topics import Loaded
from tests.services import Broker, Kafka

Row = dict[str, Any]


class Rate(NamedTuple):
    """`start_up` is the CPU time of the same command on next to no input."""

    events: int
    usage: Usage
    start_up: float

    @property
    def gross(self) -> float:
        return self.events / self.usage.cpu

    @property
    def net(self) -> float:
        """Without start-up. NaN if the input is too small to tell the two apart."""
        rest = self.usage.cpu - self.start_up
        return self.events / rest if rest > 0.1 * self.start_up else float("nan")

    def row(self) -> Row:
        return {
            "events": self.events,
            "events/CPU s": self.gross,
            "without start-up": self.net,
            "start-up CPU s": self.start_up,
            "wall s": self.usage.wall,
            "peak MiB": self.usage.peak / MIB,
        }


Contestant = Callable[["Bench", Loaded], Usage]


@dataclass
class Bench:
    stack: contextlib.ExitStack
    scale: float = 1.0
    repeat: int = 1
    address: str | None = None

    @cached_property
    def kafka(self) -> Kafka:
        if self.address:
            return Kafka(self.address)
        broker: Broker = self.stack.enter_context(Broker(WORK / "kafka", jvm=("-Xmx1g",)))
        self.stack.callback(broker.stop)  # a clean stop spares the next run a recovery
        return broker

    @cached_property
    def registry(self) -> str:
        return self.stack.enter_context(encoding.registry())

    @cached_property
    def top(self) -> Rate:
        """The product on the main scenario, which other figures are compared with."""
        return self.race(monitor(), self.scaled(Scenario()))

    def scaled(self, scenario: Scenario) -> Scenario:
        return scenario.sized(scenario.events * self.scale)

    def load(self, scenario: Scenario) -> Loaded:
        return topics.load(self.kafka, scenario, WORK / "topics" / (self.address or "own"))

    def config(self, scenario: Scenario, names: dict[str, str], **settings: Any) -> dict[str, Any]:
        if scenario.encoding in ("avro", "protobuf"):
            settings["schema_registry"] = {"url": self.registry}
        return {"kafka": self.kafka.settings, "models": scenario.model_settings(names), **settings}

    def median(self, measure: Callable[[], Usage]) -> Usage:
        """Of `repeat` runs, the one with the median CPU time."""
        return median_low(product.warm(measure) for _ in range(self.repeat))

    def race(self, contestant: Contestant, scenario: Scenario) -> Rate:
        return self.races((contestant, scenario))[0]

    def races(self, *entries: tuple[Contestant, Scenario]) -> list[Rate]:
        """They take turns in each round, since a shared machine's speed drifts within minutes."""
        loads = [(own, self.load(size)) for own, each in entries for size in (each.least, each)]
        rounds = [
            [product.warm(partial(contestant, self, loaded)) for contestant, loaded in loads]
            for _ in range(self.repeat)
        ]
        medians = list(map(median_low, zip(*rounds, strict=True)))
        return [
            Rate(loaded.messages, usage, start_up.cpu)
            for (_, loaded), usage, start_up in zip(
                loads[1::2], medians[1::2], medians[::2], strict=True
            )
        ]


def monitor(checkpoints: bool = True, **model_settings: Any) -> Contestant:
    """`monitor run` from its start to its exit, with the defaults unless told otherwise."""

    def run(bench: Bench, loaded: Loaded) -> Usage:
        settings = {} if checkpoints else {"checkpoint": product.NEVER_CHECKPOINT}
        config = bench.config(loaded.scenario, loaded.topics, **settings)
        config["models"] = [model | model_settings for model in config["models"]]
        with product.service(config) as service, service:
            service.drain(loaded)
            return service.stop(checkpoints)

    return run
