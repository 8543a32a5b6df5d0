"""Merges the shards' statistics again and again, without redoing the panes that stay the same."""

from collections.abc import Sequence

from monitor.config import ModelConfig
from monitor.core.parts import SavedParts, freeze
from monitor.stats import ModelStats
from monitor.stats.plan import BY_COUNT

_Key = tuple[int, str, str]  # shard, part, revision


class StatsMerger:
    def __init__(self, model: ModelConfig) -> None:
        self._model = model
        self._merged = ModelStats(model)
        self._seen: set[_Key] = set()  # in `_merged`
        self._settled: set[_Key] = set()  # in `_base`
        self._base: SavedParts = {}

    def merge(self, shards: Sequence[SavedParts]) -> ModelStats:
        """The same object as last time while nothing changes, so its results stay cached."""
        present = {
            (shard, name, part.revision)
            for shard, parts in enumerate(shards)
            for name, part in parts.items()
            if part.revision
        }
        if present == self._seen:
            return self._merged
        # The panes of count windows are soon gone, even when they do not change.
        lasting = {key for key in present & self._seen if f"/{BY_COUNT}." not in key[1]}
        if not self._settled <= present or len(lasting) > 2 * len(self._settled):
            self._settled = lasting
            self._base = freeze(self._absorb(ModelStats(self._model), shards, lasting).parts())
        self._merged, self._seen = ModelStats(self._model), present
        self._merged.restore(self._base)
        return self._absorb(self._merged, shards, present - self._settled)

    @staticmethod
    def _absorb(stats: ModelStats, shards: Sequence[SavedParts], chosen: set[_Key]) -> ModelStats:
        """Parts without a revision hold no counts, and every merge needs them."""
        own = [
            {n: p for n, p in parts.items() if not p.revision or (shard, n, p.revision) in chosen}
            for shard, parts in enumerate(shards)
        ]
        stats.absorb(*own)
        return stats
