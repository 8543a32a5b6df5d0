"""The half of the engine that sees events. A cluster has one for each shard."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

from monitor.alerts import AlertInputs, Steps
from monitor.config import ModelConfig
from monitor.core.columns import Categories, select
from monitor.core.events import FEEDBACK, LATE, VERSION, Changes, Decoded, Rejects
from monitor.core.parts import Parts, SavedParts, nest, unnest
from monitor.core.snapshot import RejectNote
from monitor.core.times import FOREVER, NEVER
from monitor.decode.originals import split_originals
from monitor.engine.aggregates import Aggregates
from monitor.engine.outbox import Outbox
from monitor.join import Join, Run

# What comes after the join. Neither reads what the other, or the join, goes on to change.
Stage: TypeAlias = Literal["stats", "alerts"]


class Counting:
    """Joins one model's events and adds the changes to its aggregates."""

    def __init__(self, model: ModelConfig) -> None:
        self.model = model
        self.join = Join(model, self._count, self._retire)
        self.horizon = self.join.held.horizon  # how long after its time the last wait ends
        self.ledger = self.join.held.ledger
        self.aggregates = Aggregates(model, self.ledger)
        self._alert_inputs = AlertInputs(model) if model.alerts.enabled else None
        self.outbox = Outbox()
        self._retired: list[tuple[str, str]] = []

    @property
    def watermark(self) -> int:
        """The event time up to which the streams are taken to be complete."""
        return self.join.held.watermark

    def add(self, stream: str, decoded: Decoded) -> list[Rejects]:
        """Count a batch, and return all its rejects: the decoder's and the join's."""
        events, originals = split_originals(decoded.events)
        accepted = np.ones(len(events), np.bool_) if originals else None
        late = self.ledger.counts[stream]["late"]
        rejects = [*decoded.rejects, *self.join.add(stream, events, accepted)]
        if stream == FEEDBACK and self.model.counts_silence:
            self._count_late(self.ledger.counts[stream]["late"] - late)
        if accepted is not None and accepted.any():
            rows = slice(None) if accepted.all() else np.flatnonzero(accepted)
            self.outbox.add(stream, events.times[rows], select(originals, rows))
        if self._alert_inputs:
            self._hand("alerts", self._alert_inputs.hear, stream, decoded.topic, events.times)
        self.ledger.count(stream, "filtered", decoded.filtered)
        for reason, detail, rows in rejects:
            self.ledger.reject(stream, reason, len(rows))
            position = decoded.position(int(rows[-1]))
            self.aggregates.rejects.append(RejectNote(stream, reason, detail, position))
        return rejects

    def advance(self, watermark: int, keep: int | None = None) -> None:
        """Move the windows and end the waits that `watermark` has passed. It never goes back.

        Ended waits stay correctable for `keep`, which is `allowed_lateness` unless given.
        A caller whose events are in time order gives `SORTED`.
        """
        if watermark > self.watermark:
            self._hand("stats", self.aggregates.stats.advance, watermark)
            self.join.advance(watermark, self.model.allowed_lateness if keep is None else keep)

    def skip_panes_to(self, end: int) -> None:
        """Make no finer panes than `end` needs. Until then only `all` is reported."""
        self._hand("stats", self.aggregates.stats.skip_to, end)

    def finish(self, complete: bool) -> None:
        """No more events will come. End the unlimited waits, or if `complete` all of them."""
        self.join.finish(complete)

    def lose_history(self, stream: str, until: int) -> None:
        """Note that events of `stream` before `until` may have been deleted unread."""
        self.join.lose_history(stream, until)

    def runs(self) -> list[Run]:
        """The held events, for `spill` to keep within a memory budget."""
        return self.join.held.runs()

    def survey(self) -> dict[str, tuple[str, ...]]:
        """Refresh the ledger's sizes and ages. Returns the names of each column that is full."""
        self.join.held.survey()
        return self.join.packer.full_names()

    def take_alert_inputs(self, until: int) -> tuple[Steps | None, list[tuple[str, str]]]:
        """Hand over the steps that end by `until`, and each (column, name) retired meanwhile."""
        retired, self._retired = self._retired, []
        return self._alert_inputs.close(until) if self._alert_inputs else None, retired

    def parts(self) -> Parts:
        """The state, for a checkpoint. `restore` takes it back."""
        alert_inputs = nest("steps", self._alert_inputs.parts()) if self._alert_inputs else {}
        return {
            **nest("join", self.join.parts()),
            **self.aggregates.parts(),
            **nest("archive", self.outbox.parts()),
            **alert_inputs,
        }

    def restore(self, saved: SavedParts) -> None:
        self.join.restore(unnest("join", saved))
        self.aggregates.restore(saved, self.watermark)
        self.outbox.restore(unnest("archive", saved))
        if self._alert_inputs and (alert_inputs := unnest("steps", saved)):
            self._alert_inputs.restore(alert_inputs)

    def inherit(self, saved: SavedParts, shard: int, shards: int, aggregates: bool) -> None:
        """Take one shard's held events from a single process's state, and maybe its aggregates."""
        if aggregates:
            self.restore(saved)
        else:
            self.join.restore(unnest("join", saved))
            self.aggregates.stats.advance(self.watermark)
            self.take_alert_inputs(self.watermark)
        self.join.held.keep_shard(shard, shards)

    def _hand(self, stage: Stage, work: Callable[..., object], *arguments: object) -> None:
        """Give a stage its next piece of work. A subclass may have another thread do it."""
        work(*arguments)

    def _count(self, kind: str, changes: Changes) -> None:
        self._hand("stats", self.aggregates.add, kind, changes)
        if self._alert_inputs:
            self._hand("alerts", self._alert_inputs.add, kind, changes)

    def _count_late(self, labels: int) -> None:
        if labels and NEVER < self.watermark < FOREVER:
            times = np.full(labels, self.watermark)
            columns = {"predicted_at": times, VERSION: Categories.constant("", labels)}
            self._count(LATE, Changes(times, np.ones(labels, np.int8), columns))

    def _retire(self, column: str, name: str) -> None:
        self._hand("stats", self.aggregates.stats.retire, column, name)
        self._hand("alerts", lambda: self._retired.append((column, name)))
