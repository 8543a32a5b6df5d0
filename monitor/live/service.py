"""The loop of `monitor run`."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from pathlib import Path

from monitor.config import Config
from monitor.core.messages import Partition
from monitor.core.parts import Parts, nest
from monitor.core.reject_log import RejectLog
from monitor.core.snapshot import Snapshot
from monitor.core.times import wall_clock
from monitor.engine import Engine
from monitor.export.server import serve
from monitor.join import Run
from monitor.live import storage
from monitor.live.checkpoint_loop import CheckpointLoop
from monitor.live.intake import Delivery, Intake, RetentionGap
from monitor.live.offsets import lowest_offsets
from monitor.live.publisher import Publisher
from monitor.live.signals import stop_on_signals
from monitor.replay.reference import learn_reference
from monitor.sources.kafka import DeadLetters, KafkaSource
from monitor.sources.protocol import Source
from monitor.state import Checkpoints, model_folder

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.4


class Service:
    """Reads a source into the engines. Other threads may only call `latest`."""

    checkpoints: Checkpoints  # set by `resume`

    def __init__(self, config: Config) -> None:
        self._config = config
        self._engines = {model.name: Engine(model.for_live()) for model in config.models}
        self._intake = Intake(config)
        self._publisher = Publisher()
        self._rejects = RejectLog()
        self._dead_letters: DeadLetters | None = None
        self._stored: list[Service] = []  # itself, once it has checkpoints
        self._loop = CheckpointLoop[Service](config.checkpoint.memory, contextlib.nullcontext)
        self._dormant: Parts = {}
        self._offsets_being_saved: dict[Partition, int] = {}
        self._source: Source | None = None

    def latest(self) -> Snapshot:
        return self._publisher.latest

    def resume(self, checkpoints: Checkpoints, config_path: Path) -> None:
        """Continue from stored state, and keep storing it."""
        saved = checkpoints.load()
        for name, parts in storage.saved_models(saved, self._config.models, config_path).items():
            self._engines[name].restore(parts)
            self._intake.progress[name].restore(parts["progress"].record)
        self._dormant = storage.dormant_parts(saved, self._config.models)
        self.checkpoints, self._stored = checkpoints, [self]

    @contextlib.contextmanager
    def kafka(self) -> Iterator[Source]:
        config = self._config
        with contextlib.ExitStack() as stack:
            source = KafkaSource(config.kafka, config.topics, *self._intake.start_positions())
            stack.callback(source.close)
            if config.dead_letter_topic:
                self._dead_letters = DeadLetters(config.kafka, config.dead_letter_topic)
                stack.callback(self._dead_letters.close)
            yield source

    def run(self, source: Source, stopped: Callable[[], bool]) -> None:
        """Work until `stopped`, then write a last checkpoint."""
        for engine in self._engines.values():
            learn_reference(self._config, engine.model, engine.reporting.evaluator)
        self._publish(dict.fromkeys(self._engines, False))
        while not stopped():
            self.step(source)
        self._rejects.summarise(final=True)
        self._loop.finish(self._stored)

    def step(self, source: Source) -> None:
        """Read one fetch, move the watermarks, and checkpoint and publish if it is time to."""
        self._source = source
        fetch = self._intake.poll(source, _POLL_SECONDS, self._loop.memory_full, {})
        now = wall_clock()
        for item in self._intake.take(fetch, now):
            self._apply(item)
        readings = {name: mark.read(now) for name, mark in self._intake.watermarks.items()}
        caught_up = {name: is_caught_up for name, (_, is_caught_up) in readings.items()}
        publishing = self._publisher.due(caught_up)
        for name, engine in self._engines.items():
            if publishing or caught_up[name] or engine.worth_advancing:
                engine.advance(readings[name][0])
        if self._stored:
            storage.accept_requests(self.checkpoints, self._engines)
        self._loop.step(self._stored)
        self._publish(caught_up)

    def runs(self) -> list[Run]:
        return [run for engine in self._engines.values() for run in engine.runs()]

    def parts(self) -> Parts:
        if self._dead_letters:  # a restart will not read their events again
            self._dead_letters.flush()
        parts, progress = dict(self._dormant), self._intake.progress
        for name, engine in self._engines.items():
            engine.advance(self._intake.watermarks[name].read(wall_clock())[0])
            own = storage.reading_parts(engine, progress[name])
            parts |= nest(model_folder(name), {**own, **engine.parts()})
        self._offsets_being_saved = lowest_offsets(own.positions for own in progress.values())
        return parts

    def saved(self) -> None:
        if self._source:
            self._source.commit(self._offsets_being_saved)

    def _apply(self, item: Delivery | RetentionGap) -> None:
        engine = self._engines[item.model]
        if isinstance(item, RetentionGap):
            engine.lose_history(item.stream, item.until)
            return
        rejects = engine.add(item.stream, item.decoded)
        self._rejects.write(item.model, item.stream, rejects, item.decoded.position)
        if self._dead_letters:
            self._dead_letters.send(item.messages, rejects, item.model, item.stream)

    def _publish(self, caught_up: dict[str, bool]) -> None:
        self._rejects.summarise()
        fetch = self._intake.latest
        health, problems = list(fetch.health), list(fetch.problems)
        if self._stored:
            health += self.checkpoints.health()
            problems += self.checkpoints.problems()
        if self._dead_letters:
            health += self._dead_letters.health()
        if self._intake.problem:
            problems.append(self._intake.problem)
        if not problems and all(state.lag is None for state in fetch.partitions.values()):
            problems = ["connecting to Kafka"]
        self._publisher.publish(self._engines, caught_up, health, problems)


def run(config: Config, config_path: Path) -> None:
    stopped = stop_on_signals()
    service = Service(config)
    with (
        Checkpoints.open(config) as checkpoints,
        serve(config.listen, config.http, service.latest) as address,
    ):
        service.resume(checkpoints, config_path)
        log.info("serving on %s", address)
        with service.kafka() as source:
            service.run(source, stopped)
