"""Empties the outboxes of a running service into the archive, on a thread of its own."""

import logging
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from monitor.archive.layout import open_archive
from monitor.archive.writer import ModelWriter
from monitor.config import Config, ModelConfig
from monitor.core.snapshot import Sample
from monitor.core.times import DAY, SECOND, wall_clock
from monitor.engine.outbox import Outbox, Plan

log = logging.getLogger(__name__)

# Extending a file means writing it again. Plans are spaced to keep that to this share of the time.
_REWRITING_SHARE = 0.05
_LONGEST_PAUSE_SECONDS = 600
_EXPIRY_SECONDS = 3600
# Compressing takes as long as all else here. Past this rate, which uses a few percent of a core,
# files are written without it, so that a backlog is not held up.
_COMPRESSED_BYTES_A_SECOND = 16 << 20
_SAVED_SECONDS = 60  # an allowance that is not used keeps for this long


class Sender(NamedTuple):
    """An outbox, and whose it is. A single process is shard 0."""

    model: ModelConfig
    shard: int
    outbox: Outbox


@dataclass
class _Delivery:
    """The progress of one outbox."""

    writer: ModelWriter
    running: Future[None] | None = None
    done: int = 0  # writes of the present plan, which a retry skips
    extensible: bool = True
    rewriting_seconds: float = 0.0
    problem: str | None = None
    retry_at: float = 0.0
    plan_at: float = 0.0
    expire_at: float = field(default_factory=time.monotonic)


class Archiver:
    """Use it from one thread, and give each call the outboxes that are in use now."""

    def __init__(self, config: Config) -> None:
        assert config.archive
        self._store = open_archive(config)
        self._retention = config.archive.retention
        self._retry_seconds = config.checkpoint.every / SECOND
        self._thread = ThreadPoolExecutor(1, "archive")
        self._deliveries: dict[Outbox, _Delivery] = {}
        self._archived = self._failures = 0
        self._compressed_until = time.monotonic()  # what has been compressed is paid off by then
        self._senders: Sequence[Sender] = ()

    def begin_checkpoint(self, senders: Iterable[Sender], last: bool) -> None:
        for *_, outbox in senders:
            delivery = self._deliveries.get(outbox)
            outbox.begin_checkpoint(last or not delivery or time.monotonic() >= delivery.plan_at)

    def step(self, senders: Sequence[Sender], wait: bool = False) -> None:
        """Begin the writes that are due and collect finished ones. With `wait`, try each now."""
        self._senders, known = senders, self._deliveries
        self._deliveries = {
            outbox: known.get(outbox) or _Delivery(ModelWriter(self._store, model.name))
            for model, _, outbox in senders
        }
        for sender in senders:
            delivery = self._deliveries[sender.outbox]
            if not delivery.running and (wait or time.monotonic() >= delivery.retry_at):
                self._begin(sender, delivery)
            if delivery.running and (wait or delivery.running.done()):
                self._collect(sender, delivery, delivery.running)

    def close(self) -> None:
        """Wait for the write under way. The state holds what the others would have written."""
        self._thread.shutdown(cancel_futures=True)

    @property
    def failing(self) -> bool:
        return any(delivery.problem for delivery in self._deliveries.values())

    def health(self) -> list[Sample]:
        values = {
            "failing": self.failing,
            "failures_total": self._failures,
            "pending_events": sum(sender.outbox.pending for sender in self._senders),
            "events_total": self._archived,
        }
        return [Sample(f"monitor_archive_{name}", {}, float(n)) for name, n in values.items()]

    def _begin(self, sender: Sender, delivery: _Delivery) -> None:
        if plan := sender.outbox.due():
            delivery.running = self._thread.submit(self._write, sender, plan, delivery)
        elif self._retention and sender.shard == 0 and time.monotonic() >= delivery.expire_at:
            delivery.expire_at = time.monotonic() + _EXPIRY_SECONDS
            self._thread.submit(self._expire, delivery.writer)

    def _collect(self, sender: Sender, delivery: _Delivery, running: Future[None]) -> None:
        delivery.running = None
        try:
            running.result()
        except (OSError, ValueError, pl.exceptions.PolarsError) as error:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            if isinstance(error, pl.exceptions.PolarsError):  # its text may quote values
                cause = type(error).__name__
            problem = f"cannot archive model {sender.model.name!r} in {self._store}: {cause}"
            if problem != delivery.problem:
                log.error("%s. Its events wait in the state until this is mended", problem)
            self._failures += 1
            delivery.problem, delivery.retry_at = problem, time.monotonic() + self._retry_seconds
            return
        if delivery.problem:
            log.info("model %r is being archived again", sender.model.name)
        before = sender.outbox.pending
        sender.outbox.written(delivery.extensible)
        self._archived += before - sender.outbox.pending
        pause = delivery.rewriting_seconds * len(self._deliveries) / _REWRITING_SHARE
        self._deliveries[sender.outbox] = _Delivery(
            delivery.writer,
            plan_at=time.monotonic() + min(pause, _LONGEST_PAUSE_SECONDS),
            expire_at=delivery.expire_at,
        )

    def _first_day(self) -> int:
        """A day is kept until all of it is older than the retention."""
        return (wall_clock() - self._retention) // DAY if self._retention else 0

    def _write(self, sender: Sender, plan: Plan, delivery: _Delivery) -> None:
        """Runs on the archive's thread."""
        delivery.writer.claim(sender.shard, plan.writer)
        for write in plan.writes[delivery.done :]:
            started = time.monotonic()
            if write.day >= self._first_day():
                size = sum(plan.chunks[number].size(write.day) for number in write.chunks)
                compress = self._may_compress(size)
                delivery.extensible &= delivery.writer.write(sender.model, plan, write, compress)
            for number in write.chunks:
                plan.chunks[number].page_out()
            new = sum(plan.chunks[number].rows for number in write.chunks)
            rewritten = write.start / (write.start + new)
            delivery.rewriting_seconds += (time.monotonic() - started) * rewritten
            delivery.done += 1

    def _may_compress(self, size: int) -> bool:
        now = time.monotonic()
        paid = max(self._compressed_until, now - _SAVED_SECONDS) + size / _COMPRESSED_BYTES_A_SECOND
        if allowed := paid <= now + 1:
            self._compressed_until = paid
        return allowed

    def _expire(self, writer: ModelWriter) -> None:
        try:
            writer.expire(self._first_day())
        except OSError as error:
            log.warning("cannot delete old days from %s: %s", self._store, error)
