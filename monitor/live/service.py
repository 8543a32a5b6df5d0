"""The loop of `monitor run`."""

import contextlib
import functools
import logging
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from monitor.config import Config, ModelConfig
from monitor.core.background import cores
from monitor.core.messages import Partition
from monitor.core.parts import Parts
from monitor.core.reject_log import RejectLog
from monitor.core.snapshot import Snapshot
from monitor.core.times import wall_clock
from monitor.engine import Counting
from monitor.export.server import serve
from monitor.live import storage
from monitor.live.checkpoint_loop import CheckpointLoop
from monitor.live.config_watch import ConfigWatch
from monitor.live.fleet import Fleet
from monitor.live.intake import Delivery, Intake, RetentionGap
from monitor.live.lanes import Lanes, trailing
from monitor.live.live_model import LiveModel
from monitor.live.offsets import lowest_offsets
from monitor.live.publisher import Publisher
from monitor.live.roster import Roster
from monitor.live.signals import stop_on_signals
from monitor.live.sources import Sources
from monitor.sources.kafka import DeadLetters
from monitor.sources.protocol import Source
from monitor.state import Checkpoints

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.4
_BACKLOG_RECORDS = 50_000
# A batch has a fixed cost, so many quiet models are read less often, and in larger batches.
_SECONDS_A_BATCH, _SLOWEST_SECONDS = 0.004, 2.0
_LONGEST_UNREAD_SECONDS = 4.0  # well short of what makes a model count as behind


class _Lane(NamedTuple):
    intake: Intake
    source: Source

    def close(self) -> None:
        if isinstance(self.source, Sources):
            self.intake.stop_reading()
            self.source.close()


class Service:
    """Call `start`, and then `run` or `step`. Other threads may only call `latest`.

    It opens the sources that the config names, unless it is given one to read in their place.
    """

    checkpoints: Checkpoints  # set by `start`
    number = 0
    _roster: Roster[LiveModel]

    def __init__(self, config: Config, source: Source | None = None) -> None:
        """Raises ConfigError if no model can start."""
        self.watch = ConfigWatch(config)
        self._fleet = Fleet(config)
        self._given_source = source
        self._lanes = Lanes(self._open_lane)
        self._publisher = Publisher()
        self._rejects = RejectLog()
        self._dead_letters: DeadLetters | None = None
        self._stored: list[Service] = []  # itself, if it has checkpoints
        self._loop = CheckpointLoop[Service](config, contextlib.nullcontext)
        self._offsets_being_saved: dict[Partition, int] = {}
        self._connected = False
        self._batches = 0  # in the last step
        self._read_at = 0.0

    def latest(self) -> Snapshot:
        return self._publisher.latest

    def start(self, checkpoints: Checkpoints | None = None) -> None:
        """Continue from stored state and keep storing it, or else start afresh and store none."""
        config = self._fleet.config
        build = functools.partial(LiveModel, config)
        self._roster = Roster(build, checkpoints.load() if checkpoints else {})
        self._fleet.attach(self._roster)
        if checkpoints:
            self.checkpoints, self._stored = checkpoints, [self]
        if config.dead_letter_topic:
            self._dead_letters = DeadLetters(config.kafka, config.dead_letter_topic)
        stored = {n: (m.engine.watermark, m.progress) for n, m in self._roster.running.items()}
        self._lanes.arrange(self._fleet.models, set() if self._given_source else trailing(stored))
        self._publish(dict.fromkeys(stored, False))

    def run(self, stopped: Callable[[], bool]) -> None:
        """Work until `stopped`, then write a last checkpoint."""
        while not stopped():
            self.step()
        self._rejects.summarise(final=True)
        self._loop.finish(self._stored)

    def close(self) -> None:
        self._loop.close()
        self._lanes.arrange({})
        if self._dead_letters:
            self._dead_letters.close()

    def reload(self, config: Config) -> None:
        """Take this config's models. Its other settings need a restart, and are ignored."""
        self._fleet.reload(config)
        self._lanes.arrange(self._fleet.models)

    def step(self) -> None:
        """Read each lane once, move the watermarks, and checkpoint and publish if it is time to."""
        self._pause()
        if config := self.watch.take():
            self.reload(config)
        self._lanes.merge_caught_up()
        self._batches, self._read_at = 0, time.monotonic()
        lags: dict[str, int] = {}  # by model
        for lane, seconds in self._lanes.turns(_POLL_SECONDS):
            fetch = lane.intake.poll(lane.source, seconds, self._loop.memory_full, {})
            self._connected |= any(state.lag is not None for state in fetch.partitions.values())
            items = lane.intake.take(fetch, wall_clock())
            lag = sum(state.lag or 0 for state in fetch.partitions.values())
            lags |= dict.fromkeys(lane.intake.progress, lag)
            if lag > _BACKLOG_RECORDS and self._may_read_ahead():
                lane.intake.read_ahead(lane.source, seconds)
            for item in items:
                self._apply(item)
                self._batches += 1
        models, now = self._roster.running, wall_clock()
        caught_up = {}
        for name, model in models.items():
            reading = model.watermark.read(now)
            caught_up[name] = model.holdback.advance(model.engine, reading, now, len(models))
            if name in lags:
                model.last_stretch.follow(model.engine, reading[0], lags[name], now)
        if self._stored:
            storage.accept_requests(self.checkpoints, {n: m.engine for n, m in models.items()})
        self._loop.step(self._stored)
        self._publish(caught_up)

    def countings(self) -> list[Counting]:
        return [model.engine for model in self._roster.running.values()]

    def parts(self) -> Parts:
        if self._dead_letters:  # a restart will not read their events again
            self._dead_letters.flush()
        models = self._roster.running.values()
        self._offsets_being_saved = lowest_offsets(model.progress.positions for model in models)
        return self._roster.parts()

    def saved(self) -> None:
        for lane in self._lanes.all[:1]:
            lane.source.commit(self._offsets_being_saved)

    def _pause(self) -> None:
        """A change of config ends it."""
        seconds = min(
            min(self._batches * _SECONDS_A_BATCH, _SLOWEST_SECONDS) - _POLL_SECONDS,
            self._read_at + _LONGEST_UNREAD_SECONDS - time.monotonic(),
        )
        if seconds > 0 and not self._lanes.in_backlog():
            self.watch.changed.wait(seconds)

    def _may_read_ahead(self) -> bool:
        """Never from a given source, which could not be opened again to repeat a dropped fetch."""
        return not (self._given_source or self._loop.memory_full) and cores() > 1

    def _open_lane(self, models: list[ModelConfig], closed: Sequence[_Lane]) -> _Lane:
        config = self._fleet.config.with_models(models)
        intake = Intake(config, [lane.intake for lane in closed])
        for name in intake.progress:
            model = self._roster.running[name]
            intake.progress[name], intake.watermarks[name] = model.progress, model.watermark
        if self._given_source:
            return _Lane(intake, self._given_source)
        return _Lane(intake, Sources(config, *intake.start_positions()))

    def _apply(self, item: Delivery | RetentionGap) -> None:
        engine = self._roster.running[item.model].engine
        if isinstance(item, RetentionGap):
            engine.lose_history(item.stream, item.until)
            return
        self._roster.running[item.model].holdback.see(engine, item.stream, item.decoded.events)
        rejects = engine.add(item.stream, item.decoded)
        self._rejects.write(item.model, item.stream, rejects, item.decoded.position)
        if self._dead_letters:
            self._dead_letters.send(item.messages, rejects, item.model, item.stream)

    def _publish(self, caught_up: dict[str, bool]) -> None:
        self._rejects.summarise()
        topics = self._lanes.topic_problems()
        health = [*self._lanes.health(), *self.watch.health()]
        problems = [*self._lanes.problems(), *self._fleet.why_idle(topics)]
        if self._stored:
            health += [*self.checkpoints.health(), *self._loop.health()]
            problems += self.checkpoints.problems()
        if self._dead_letters:
            health += self._dead_letters.health()
        if not problems and not self._connected:
            problems = ["connecting to Kafka"]
        engines = {name: model.engine for name, model in self._roster.running.items()}
        running = self._roster.running.items()
        self._publisher.frozen = {n for n, model in running if model.last_stretch.under_way}
        self._publisher.publish(
            engines, caught_up, health, problems, self._fleet.problems(topics), self.watch.problem
        )


def run(config: Config) -> None:
    stopped = stop_on_signals()
    service = Service(config)
    service.watch.start()
    with (
        Checkpoints.open(config) as checkpoints,
        serve(config.listen, config.http, service.latest) as address,
        contextlib.closing(service),
    ):
        service.start(checkpoints)
        log.info("serving on %s", address)
        service.run(stopped)
