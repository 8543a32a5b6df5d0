"""The loop of `monitor run` in a cluster."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from monitor.cluster.layout import REPORTING_SHARD, Layout
from monitor.cluster.lease import ShardLease
from monitor.cluster.membership import Membership
from monitor.cluster.reader_supervisor import ReaderSupervisor
from monitor.cluster.reporter import Reporter, listen_address
from monitor.cluster.shard import Shard
from monitor.cluster.transport import Inbox, Outbox
from monitor.config import Config, ModelConfig
from monitor.core.messages import Partition
from monitor.core.reject_log import RejectLog
from monitor.core.snapshot import Sample, Snapshot
from monitor.core.times import SECOND, wall_clock
from monitor.engine import Reporting
from monitor.export.server import serve
from monitor.live import combined_health
from monitor.live.checkpoint_loop import CheckpointLoop
from monitor.live.config_watch import ConfigWatch
from monitor.live.fleet import Fleet
from monitor.live.publisher import Publisher
from monitor.live.signals import stop_on_signals
from monitor.replay.reference import learn_reference
from monitor.state import REPORTER, Replaced, meaning, require_compatible
from monitor.state.store import own_cache

log = logging.getLogger(__name__)

_STEP_SECONDS = 0.4
_SLOW_STEP = 10 * SECOND
_INBOX_SECONDS, _INBOX_POLL_SECONDS = 1.5, 0.1
_SWAMPED_RECORDS = 100  # of up to 1 MB each
_HEARTBEATS_TO_HEAR = 3


class Worker:
    """Other threads may only call `latest`."""

    def __init__(self, config: Config, watch: ConfigWatch) -> None:
        self._config, self._watch = config, watch
        self._fleet = Fleet(config, self._vet)
        self._layout = Layout(config)
        self._outbox = Outbox(config.kafka)
        self._readers = ReaderSupervisor(self._fleet, self._outbox)
        self._publisher = Publisher()
        self._rejects = RejectLog()
        self._owned: dict[Partition, Shard | Reporter] = {}  # by inbox
        self._inbox: Inbox | None = None
        self._replaying: set[Partition] = set()
        self._left_alone_until: dict[int, float] = {}
        self._past: list[Sample] = []  # the counters of what this worker no longer owns
        self._loop = CheckpointLoop(config, self._unless_replaced)
        self._published_at = wall_clock()
        self._elsewhere: str | None = None
        self._membership = Membership(config.kafka, self._layout)

    def latest(self) -> Snapshot:
        """A worker that was frozen may have been replaced, so it exports no old numbers."""
        snapshot = self._publisher.latest
        current = wall_clock() - self._published_at < max(self._layout.session_timeout, _SLOW_STEP)
        if current:
            return snapshot if snapshot.models else replace(snapshot, elsewhere=self._elsewhere)
        own = [sample for sample in snapshot.health if "model" not in sample.labels]
        return replace(snapshot, models=(), health=own, elsewhere="this worker has stalled")

    def run(self, stopped: Callable[[], bool]) -> None:
        """Work until `stopped`, then write last checkpoints."""
        while not stopped():
            if config := self._watch.take():
                self._reload(config)
            self._follow(self._membership.shards())
            self._step()
        self._rejects.summarise(final=True)
        self._loop.finish(list(self._owned.values()))

    def close(self) -> None:
        self._membership.close()
        self._readers.close()
        if self._inbox:
            self._inbox.source.close()
        for inbox in list(self._owned):
            self._release(inbox)
        self._outbox.close()
        self._loop.close()

    @property
    def _shards(self) -> list[Shard]:
        return [owned for owned in self._owned.values() if isinstance(owned, Shard)]

    @property
    def _reporter(self) -> Reporter | None:
        return next((o for o in self._owned.values() if isinstance(o, Reporter)), None)

    def _reload(self, config: Config) -> None:
        before = self._fleet.models
        for shard in self._shards:  # what a model has received must be in its parts
            shard.count(at_once=True)
        self._fleet.reload(config)
        if list(map(id, self._fleet.config.models)) != list(map(id, before.values())):
            for shard in self._shards:
                shard.reloaded()
        self._readers.reload()

    def _vet(self, model: ModelConfig, before: ModelConfig | None) -> None:
        """Refuse what the shards or the reporter would, so that all workers decide alike."""
        if before:
            require_compatible(model, meaning(before), self._config.origin.path)
        if not self._reporter:
            learn_reference(self._config, model.for_live(), Reporting(model.for_live()).evaluator)

    def _follow(self, assigned: frozenset[int]) -> None:
        """Own these shards and no others."""
        numbers = sorted(filter(self._may_own, assigned))
        inboxes = [self._layout.inbox(number) for number in numbers]
        if REPORTING_SHARD in numbers:
            inboxes.append(self._layout.summaries)
        if self._owned.keys() == set(inboxes):
            return
        for inbox in self._owned.keys() - inboxes:
            self._release(inbox)
        if self._inbox:
            self._inbox.source.close()
        for inbox in inboxes:
            if inbox not in self._owned:
                self._owned[inbox] = self._take_over(inbox)
                self._fleet.attach(self._owned[inbox].roster)
                self._replaying.add(inbox)
        positions = {inbox: owned.lease.position for inbox, owned in self._owned.items()}
        self._inbox = Inbox(self._config.kafka, positions) if positions else None
        self._readers.follow(self._shards)
        log.info("this worker owns %s", f"shards {numbers}" if numbers else "no shard")

    def _may_own(self, shard: int) -> bool:
        """After another worker takes a shard, wait until the group confirms it is still ours."""
        until = self._left_alone_until.get(shard, 0)
        return time.monotonic() >= until and self._membership.confirmed_since(until)

    def _take_over(self, inbox: Partition) -> Shard | Reporter:
        if inbox == self._layout.summaries:
            return Reporter(self._config, ShardLease(self._config, REPORTER, inbox), self._outbox)
        lease, commit = ShardLease(self._config, inbox.number, inbox), self._readers.commit
        letters = self._readers.refetched_letters
        return Shard(self._config, lease, self._outbox, self._rejects, commit, letters)

    def _release(self, inbox: Partition) -> None:
        """The next owner has fenced this one, or is about to, and replays what was not stored."""
        owned = self._owned.pop(inbox)
        self._fleet.detach(owned.roster)
        self._past = combined_health.counters([*self._past, *owned.checkpoints.health()])
        owned.lease.close()

    @contextlib.contextmanager
    def _unless_replaced(self, owned: Shard | Reporter) -> Iterator[None]:
        """If another worker has fenced this one, let go of the shard until the group decides."""
        try:
            yield
        except Replaced:
            number = owned.lease.inbox.number
            log.info("another worker has taken over shard %d", number)
            pause = _HEARTBEATS_TO_HEAR * self._membership.heartbeat_seconds
            self._left_alone_until[number] = time.monotonic() + pause

    def _step(self) -> None:
        lags = self._receive()
        swamped = self._loop.memory_full or max(lags.values(), default=0) > _SWAMPED_RECORDS
        congested = self._outbox.congested()
        self._replaying -= {inbox for inbox, lag in lags.items() if not lag}
        for shard in self._shards:
            # Until then the last owner's summary is the more complete.
            if shard.lease.inbox not in self._replaying and not congested:
                shard.report()
        if reporter := self._reporter:
            reporter.step()
        self._loop.step(list(self._owned.values()))
        self._publish()
        busy = any(lags.values()) and not self._loop.memory_full
        self._readers.step(0 if busy and swamped else _STEP_SECONDS, congested, swamped)

    def _receive(self) -> dict[Partition, int]:
        """Hand out and count the envelopes that have come, and return how many records are left."""
        if not (inbox := self._inbox):
            return {}
        paused = {s.lease.inbox for s in self._shards} if self._loop.memory_full else set()
        deadline, wait = time.monotonic() + _INBOX_SECONDS, 0.0
        while True:
            for partition, envelope in inbox.receive(wait, paused):
                owned = self._owned[partition]
                if envelope.head["sent_at"] >= owned.lease.born_at:
                    self._readers.hear(envelope)
                    owned.receive(envelope)
            for shard in self._shards:
                shard.count(at_once=False)
            lags, wait = inbox.lags(), _INBOX_POLL_SECONDS
            if not any(lags.values()) or time.monotonic() > deadline:
                break
        for partition, owned in self._owned.items():
            owned.lease.position = inbox.position(partition)
        if inbox.source.missing_topics() and inbox.source.problems():
            self._membership.restore_topics()
        return lags

    def _publish(self) -> None:
        reporter = self._reporter
        models, caught_up = reporter.shown() if reporter else ({}, {})
        self._rejects.summarise()
        samples = [Sample("monitor_shards_owned", {}, len(self._shards)), *self._past]
        samples += [*self._readers.health(), *self._watch.health(), *self._loop.health()]
        topics = self._readers.lanes.topic_problems()
        problems = [self._membership.problem, self._outbox.problem, *self._readers.lanes.problems()]
        problems += self._fleet.why_idle(topics)
        model_problems = {}
        for owned in self._owned.values():
            samples += owned.checkpoints.health()
            problems += owned.checkpoints.problems()
        if self._inbox:
            samples += [s for s in self._inbox.source.health() if s.name == "monitor_lag_records"]
            problems += self._inbox.source.problems()
        if reporter:
            samples.append(Sample("monitor_shards_missing", {}, len(reporter.missing)))
            problems += reporter.problems()
            model_problems = reporter.model_problems() | self._fleet.problems(topics)
        distinct = list(dict.fromkeys(filter(None, problems)))
        self._publisher.publish(
            models,
            caught_up,
            combined_health.combine(samples),
            distinct,
            model_problems,
            self._watch.problem,
        )
        self._published_at = wall_clock()
        self._elsewhere = None if reporter else self._who_reports()

    def _who_reports(self) -> str:
        _, address = max((shard.reporter for shard in self._shards), default=(0, ""))
        known = address and address != listen_address(self._config)
        return "this worker does not report; ask the owner of shard 0" + (
            f", which was last at {address}" if known else ""
        )


def run(config: Config) -> None:
    stopped, watch = stop_on_signals(), ConfigWatch(config)
    watch.start()
    with (
        own_cache(config) as config,
        contextlib.closing(Worker(config, watch)) as worker,
        serve(config.listen, config.http, worker.latest) as address,
    ):
        log.info("serving on %s", address)
        worker.run(stopped)
