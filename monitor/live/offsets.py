"""How far one model has read. Each has its own, so that one added later can read the history."""

from collections.abc import Iterable, Mapping

from monitor.config import ModelConfig
from monitor.core.messages import Partition
from monitor.core.parts import Record
from monitor.sources.protocol import EARLIEST, Loss, PartitionState, Position

Key = tuple[str, Partition]  # a stream's label, and a partition that it reads
Positions = dict[Key, Position]


class Progress:
    def __init__(self, model: ModelConfig) -> None:
        self._streams = {(label, stream.topic) for label, stream in model.streams}
        self.positions: Positions = {}  # everything before these is in the model's state
        # Where records were deleted unread, and the first one after them has not come yet.
        self.gaps: set[Key] = set()
        # Topics that left the config. Their events stay counted, so they resume if they return.
        self._unlisted: Positions = {}

    @property
    def has_unread_stream(self) -> bool:
        return bool(self._streams - {(label, p.topic) for label, p in self.positions})

    def keys_of(self, partition: Partition) -> list[Key]:
        return [(label, partition) for label, topic in self._streams if topic == partition.topic]

    def has_read(self, key: Key) -> bool:
        return key in self.positions and self.positions[key].offset >= 0

    def skips(
        self, stream: str, starts: Iterable[tuple[Partition, int]]
    ) -> tuple[tuple[int, int], ...]:
        """(partition, offset to resume at) where a batch starts with what was already counted."""
        known = ((p, offset, self.positions.get((stream, p))) for p, offset in starts)
        return tuple(
            (p.number, own.offset) for p, offset, own in known if own and own.offset > offset
        )

    def lose(self, loss: Loss) -> None:
        """Note lost records, unless this model had already read past them."""
        for key in self.keys_of(loss.partition):
            offset = self.positions[key].offset if key in self.positions else EARLIEST
            if loss.cause == "retention" and offset < loss.resumes_at:
                self.gaps.add(key)
            if loss.cause == "truncation" and offset > loss.resumes_at:
                del self.positions[key]  # those offsets will be used again

    def renew(self, topic_ids: Mapping[str, str]) -> None:
        """Forget positions in topics that have since been deleted and created again."""
        for key, position in list(self.positions.items()):
            if position.topic_id not in (None, topic_ids.get(key[1].topic, position.topic_id)):
                del self.positions[key]
                self.gaps.add(key)

    def move(self, states: Mapping[Partition, PartitionState]) -> None:
        for partition, state in states.items():
            for key in self.keys_of(partition):
                if state.trimmed and not self.has_read(key):
                    self.gaps.add(key)
                known = self.positions.get(key)
                if known is None or state.position.offset >= known.offset:
                    self.positions[key] = state.position

    def record(self) -> Record:
        known = self._unlisted | self.positions
        return {
            "positions": [[s, *p, *position] for (s, p), position in known.items()],
            "gaps": [[stream, *partition] for stream, partition in self.gaps],
        }

    def restore(self, record: Record) -> None:
        """Positions of a stream label that left the config are dropped, with its counts."""
        for stream, topic, number, *position in record["positions"]:
            if stream in dict(self._streams):
                kept = self.positions if (stream, topic) in self._streams else self._unlisted
                kept[stream, Partition(topic, number)] = Position(*position)
        self.gaps = {(stream, Partition(topic, number)) for stream, topic, number in record["gaps"]}


def lowest_offsets(models: Iterable[Positions]) -> dict[Partition, int]:
    """The next offset that any of these models' streams needs."""
    offsets: dict[Partition, int] = {}
    for positions in models:
        for (_, partition), position in positions.items():
            offsets[partition] = min(position.offset, offsets.get(partition, position.offset))
    return offsets
