"""This worker's hold on a shard, or on the reporter's role: its checkpoints and its inbox."""

import contextlib

from monitor.cluster.layout import Layout
from monitor.cluster.offset_ranges import UNREAD
from monitor.config import Config
from monitor.core.errors import ConfigError
from monitor.core.messages import Partition
from monitor.core.parts import Part, Parts, SavedParts
from monitor.core.times import NEVER, wall_clock
from monitor.sources.protocol import Position
from monitor.state import Checkpoints

_PART = "cluster"


class ShardLease:
    def __init__(self, config: Config, name: int | str, inbox: Partition) -> None:
        """Fences the last owner. Blocks, and raises MonitorError when the state cannot be used."""
        self.inbox = inbox
        self.position = UNREAD  # in the inbox; the worker moves it
        self.born_at = NEVER  # older envelopes come from a cluster whose state is gone
        self._config = config
        self._shards = Layout(config).shards
        self._stack = contextlib.ExitStack()
        self.checkpoints = self._stack.enter_context(Checkpoints.open(config, name))

    def load(self) -> SavedParts:
        """The owner's parts or, if it has none yet, those that a single process left."""
        saved = dict(self.checkpoints.load())
        if not saved:
            self.born_at = wall_clock()
            self.checkpoints.hasten()
            return Checkpoints.inherit(self._config)
        record = saved.pop(_PART).record
        if record["shards"] != self._shards:
            raise ConfigError(
                f"the state in {self._config.state} is split into {record['shards']} shards, and "
                "cannot be split again. Set `cluster.shards` to that, or point `state` elsewhere"
            )
        self.position, self.born_at = Position(*record["inbox"]), record["born_at"]
        return saved

    def parts(self) -> Parts:
        record = {"shards": self._shards, "inbox": self.position, "born_at": self.born_at}
        return {_PART: Part(None, record.copy)}

    def close(self) -> None:
        self._stack.close()
