"""The half of the engine that sees events. A cluster has one for each shard."""

from monitor.alerts import Evidence
from monitor.config import ModelConfig
from monitor.core.events import Decoded, Facts, Rejects
from monitor.core.parts import Parts, SavedParts, nest, unnest
from monitor.core.snapshot import RejectNote
from monitor.engine.tally import Tally
from monitor.join import Join

_EVENTS_A_MOVE = 50_000


class Counting:
    def __init__(self, model: ModelConfig) -> None:
        self.join = Join(model, self._count, self._retire)
        self.tally = Tally(model, self.join.held.ledger)
        self.evidence = Evidence(model) if model.alerts.enabled else None
        # (column, name) of versions and slices that gave up their place, for the judge to take.
        self.retired: list[tuple[str, str]] = []
        self._added = 0  # events since the clock last moved

    @property
    def clock(self) -> int:
        return self.join.held.clock

    @property
    def worth_advancing(self) -> bool:
        """Moving the clock has a fixed cost, so in a backlog it may wait until this is true."""
        return self._added >= _EVENTS_A_MOVE

    def add(self, stream: str, decoded: Decoded) -> list[Rejects]:
        """Count a batch, and return all its rejects: the decoder's and the join's."""
        rejects = [*decoded.rejects, *self.join.add(stream, decoded.events)]
        self._added += len(decoded.events)
        self.tally.ledger.count(stream, "filtered", decoded.filtered)
        for reason, detail, rows in rejects:
            self.tally.ledger.reject(stream, reason, len(rows))
            position = decoded.position(int(rows[-1]))
            self.tally.rejects.append(RejectNote(stream, reason, detail, position))
        return rejects

    def advance(self, clock: int) -> None:
        if clock > self.clock:
            self.tally.stats.advance(clock)
            self.join.advance(clock)
            self._added = 0

    def parts(self) -> Parts:
        evidence = nest("evidence", self.evidence.parts()) if self.evidence else {}
        return {**nest("join", self.join.parts()), **self.tally.parts(), **evidence}

    def restore(self, saved: SavedParts) -> None:
        self.join.restore(unnest("join", saved))
        self.tally.restore(saved)
        if self.evidence and (evidence := unnest("evidence", saved)):
            self.evidence.restore(evidence)

    def _count(self, kind: str, facts: Facts) -> None:
        self.tally.add(kind, facts)
        if self.evidence:
            self.evidence.add(kind, facts)

    def _retire(self, column: str, name: str) -> None:
        self.tally.stats.retire(column, name)
        self.retired.append((column, name))
