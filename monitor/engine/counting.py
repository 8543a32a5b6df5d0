"""The half of the engine that sees events. A cluster has one for each shard."""

from monitor.alerts import AlertInputs
from monitor.config import ModelConfig
from monitor.core.events import Changes, Decoded, Rejects
from monitor.core.parts import Parts, SavedParts, nest, unnest
from monitor.core.snapshot import RejectNote
from monitor.engine.aggregates import Aggregates
from monitor.join import Join

_EVENTS_A_MOVE = 50_000


class Counting:
    def __init__(self, model: ModelConfig) -> None:
        self.join = Join(model, self._count, self._retire)
        self.aggregates = Aggregates(model, self.join.held.ledger)
        self.alert_inputs = AlertInputs(model) if model.alerts.enabled else None
        # (column, name) of versions and slices that gave up their place, for the judge to take.
        self.retired: list[tuple[str, str]] = []
        self._added = 0  # events since the clock last moved

    @property
    def watermark(self) -> int:
        return self.join.held.watermark

    @property
    def worth_advancing(self) -> bool:
        """Moving the clock has a fixed cost, so in a backlog it may wait until this is true."""
        return self._added >= _EVENTS_A_MOVE

    def add(self, stream: str, decoded: Decoded) -> list[Rejects]:
        """Count a batch, and return all its rejects: the decoder's and the join's."""
        rejects = [*decoded.rejects, *self.join.add(stream, decoded.events)]
        self._added += len(decoded.events)
        self.aggregates.ledger.count(stream, "filtered", decoded.filtered)
        for reason, detail, rows in rejects:
            self.aggregates.ledger.reject(stream, reason, len(rows))
            position = decoded.position(int(rows[-1]))
            self.aggregates.rejects.append(RejectNote(stream, reason, detail, position))
        return rejects

    def advance(self, watermark: int) -> None:
        if watermark > self.watermark:
            self.aggregates.stats.advance(watermark)
            self.join.advance(watermark)
            self._added = 0

    def parts(self) -> Parts:
        alert_inputs = nest("evidence", self.alert_inputs.parts()) if self.alert_inputs else {}
        return {**nest("join", self.join.parts()), **self.aggregates.parts(), **alert_inputs}

    def restore(self, saved: SavedParts) -> None:
        self.join.restore(unnest("join", saved))
        self.aggregates.restore(saved)
        if self.alert_inputs and (alert_inputs := unnest("evidence", saved)):
            self.alert_inputs.restore(alert_inputs)

    def _count(self, kind: str, changes: Changes) -> None:
        self.aggregates.add(kind, changes)
        if self.alert_inputs:
            self.alert_inputs.add(kind, changes)

    def _retire(self, column: str, name: str) -> None:
        self.aggregates.stats.retire(column, name)
        self.retired.append((column, name))
