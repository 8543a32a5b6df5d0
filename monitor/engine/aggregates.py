"""Everything that gauges are computed from. Those of several shards merge."""

from collections import deque

from monitor.config import ModelConfig
from monitor.core.events import EARLY, PAIRS, PREDICTIONS, Changes
from monitor.core.parts import Parts, SavedParts, nest, unnest
from monitor.core.snapshot import RejectNote
from monitor.join import Ledger
from monitor.stats import ModelStats
from monitor.stats.newest import NewestPairs

_REJECTS_SHOWN = 20


class Aggregates:
    def __init__(
        self, model: ModelConfig, ledger: Ledger | None = None, queue: bool = True
    ) -> None:
        self.stats = ModelStats(model, queue=queue)
        self.newest = NewestPairs(model)
        self.ledger = ledger or Ledger([PREDICTIONS, *model.answer_streams])
        self.rejects: deque[RejectNote] = deque(maxlen=_REJECTS_SHOWN)

    def add(self, kind: str, changes: Changes) -> None:
        if kind != EARLY:
            self.stats.add(kind, changes)
        if kind == PAIRS:
            self.newest.add(changes)

    def merge(self, other: "Aggregates") -> None:
        self.stats.merge(other.stats)
        self.newest.merge(other.newest)
        self.ledger.absorb(other.ledger.record())
        self.rejects.extend(other.rejects)

    def parts(self) -> Parts:
        """What outlives the process. The join stores its share of the ledger."""
        return nest("stats", self.stats.parts()) | nest("newest", self.newest.parts())

    def restore(self, saved: SavedParts, watermark: int) -> None:
        self.stats.restore(unnest("stats", saved), watermark)
        self.newest.restore(unnest("newest", saved))
