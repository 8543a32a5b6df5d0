"""The loop of `monitor run`."""

import contextlib
import logging
import time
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
from monitor.join import spill
from monitor.live import storage
from monitor.live.intake import Delivery, Intake, RetentionGap
from monitor.live.progress import lowest_offsets
from monitor.live.publisher import Publisher
from monitor.live.signals import stop_on_signals
from monitor.live.source import Source
from monitor.replay.reference import learn_reference
from monitor.sources.kafka import DeadLetters, KafkaSource
from monitor.state import Checkpoints, model_folder

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.4


class Service:
    """Reads a source into the engines. Other threads may only call `latest`."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._engines = {model.name: Engine(model.for_live()) for model in config.models}
        self._intake = Intake(config)
        self._publisher = Publisher()
        self._rejects = RejectLog()
        self._dead_letters: DeadLetters | None = None
        self._checkpoints: Checkpoints | None = None
        self._dormant: Parts = {}
        self._offsets_being_saved: dict[Partition, int] = {}
        self._memory_full = False

    def latest(self) -> Snapshot:
        return self._publisher.latest

    def resume(self, checkpoints: Checkpoints, config_path: Path) -> None:
        """Continue from stored state, and keep storing it."""
        saved = checkpoints.load()
        for name, parts in storage.saved_models(saved, self._config.models, config_path).items():
            self._engines[name].restore(parts)
            self._intake.progress[name].restore(parts["progress"].record)
        self._dormant = storage.dormant_parts(saved, self._config.models)
        self._checkpoints = checkpoints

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
        self._publish(source, dict.fromkeys(self._engines, False))
        while not stopped():
            self.step(source)
        self._rejects.summarise(final=True)
        if checkpoints := self._checkpoints:
            self._collect_checkpoint(checkpoints, source, wait=True)
            self._begin_checkpoint(checkpoints)
            self._collect_checkpoint(checkpoints, source, wait=True)

    def step(self, source: Source) -> None:
        """Read one fetch, move the clocks, and checkpoint and publish if it is time to."""
        if self._intake.retrying:
            time.sleep(_POLL_SECONDS)
            fetch = None
        else:
            fetch = source.poll(_POLL_SECONDS)
        now = wall_clock()
        for item in self._intake.take(source, fetch, now):
            self._apply(item)
        caught_up = {name: self._intake.watermark(name, now)[1] for name in self._engines}
        publishing = self._publisher.due(caught_up)
        for name, engine in self._engines.items():
            if publishing or caught_up[name] or engine.counting.worth_advancing:
                self._advance(name)
        if self._checkpoints:
            self._keep_state(self._checkpoints, source)
        source.pause(set(source.partitions()) if self._memory_full else self._intake.ahead(now, {}))
        self._publish(source, caught_up)

    def _advance(self, model: str) -> None:
        self._engines[model].advance(self._intake.watermark(model, wall_clock())[0])

    def _apply(self, item: Delivery | RetentionGap) -> None:
        engine = self._engines[item.model]
        if isinstance(item, RetentionGap):
            engine.counting.join.lose_history(item.stream, item.until)
            return
        rejects = engine.add(item.stream, item.decoded)
        self._rejects.write(item.model, item.stream, rejects, item.decoded.position)
        if self._dead_letters:
            for reason, detail, rows in rejects:
                self._dead_letters.send(item.messages, rows, reason, detail, *item[:2])

    def _keep_state(self, checkpoints: Checkpoints, source: Source) -> None:
        budget = self._config.checkpoint.memory
        join_states = [engine.counting.join.held for engine in self._engines.values()]
        # Reading waits for a slow disk rather than outgrow the budget by much.
        overfull = spill(join_states, budget)
        self._collect_checkpoint(checkpoints, source, wait=overfull)
        self._memory_full = overfull and bool(checkpoints.problems())

        storage.accept_requests(checkpoints, self._engines)
        if checkpoints.due(hurry=any(held.spilling for held in join_states)):
            self._begin_checkpoint(checkpoints)

    def _begin_checkpoint(self, checkpoints: Checkpoints) -> None:
        if self._dead_letters:  # what the checkpoint passes must not be lost in a crash
            self._dead_letters.flush()
        parts = dict(self._dormant)
        for name, engine in self._engines.items():
            self._advance(name)
            own = storage.place(engine.model, engine.counting, self._intake.progress[name])
            parts |= nest(model_folder(name), {**own, **engine.parts()})
        checkpoints.begin(parts)
        self._offsets_being_saved = lowest_offsets(
            p.positions for p in self._intake.progress.values()
        )

    def _collect_checkpoint(self, checkpoints: Checkpoints, source: Source, wait: bool) -> None:
        if checkpoints.poll(wait):
            source.commit(self._offsets_being_saved)

    def _publish(self, source: Source, caught_up: dict[str, bool]) -> None:
        self._rejects.summarise()
        health, problems = source.health(), source.problems()
        if self._checkpoints:
            health = health + self._checkpoints.health()
            problems = problems + self._checkpoints.problems()
        if self._dead_letters:
            health = health + self._dead_letters.health()
        if self._intake.problem:
            problems = [*problems, self._intake.problem]
        if not problems and all(state.lag is None for state in source.partitions().values()):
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
        checkpoints.require_saved()
