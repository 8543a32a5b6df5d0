"""Decoded batches on their way to shards. Every row says where in Kafka it came from.

That is what lets a shard count each event once, however often and in whatever batches it is sent.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from monitor.cluster.envelopes import DamagedEnvelope
from monitor.core.column_checks import is_well_formed
from monitor.core.columns import Array, Rows, layout, narrowed, offsets_of, rows_by_code, stack
from monitor.core.events import Decoded, Events, Rejects, without_id
from monitor.core.messages import Messages
from monitor.core.parts import Record, nest, unnest
from monitor.core.records import flatten, unflatten
from monitor.join import shard_of

_NOTHING_NEW = np.iinfo(np.int64).max


@dataclass(frozen=True, slots=True)
class ShuffleBatch:
    """A decoded batch of one stream, or one shard's share of it. `events.rows` holds offsets."""

    topic: str
    events: Events
    partitions: Array  # of each event
    rejects: Sequence[tuple[str, str, Array]]  # reason, detail, and (partition, offset) rows
    filtered: Array  # (partition, first offset, end offset) rows, each a stretch of events

    @classmethod
    def of(cls, decoded: Decoded, messages: Messages) -> "ShuffleBatch":
        rows: Rows = decoded.events.rows
        if np.array_equal(decoded.events.rows, np.arange(len(messages))):
            rows = slice(None)
        return cls(
            messages.topic,
            replace(decoded.events, rows=messages.offsets[rows]),
            messages.partitions[rows],
            [(why, detail, _places(messages, at)) for why, detail, at in decoded.rejects],
            _stretches(_places(messages, decoded.filtered_rows())),
        )

    def split(self, shards: int) -> Iterator[tuple[int, "ShuffleBatch"]]:
        """Events go by their id. Those without go by their offset, the same on every retry."""
        events = self.events
        owners = shard_of(events.ids, shards)
        if (nameless := without_id(events.ids)).any():
            owners[nameless] = events.rows[nameless] % shards
        for shard, rows in enumerate(rows_by_code(owners, shards)):
            rejects = [(r, d, at[at[:, 0] % shards == shard]) for r, d, at in self.rejects]
            rejects = [reject for reject in rejects if len(reject[2])]
            filtered = self.filtered[self.filtered[:, 0] % shards == shard]
            if len(rows) or rejects or len(filtered):
                own, partitions = events[rows], self.partitions.take(rows)
                yield shard, ShuffleBatch(self.topic, own, partitions, rejects, filtered)

    def record(self) -> Record:
        events = self.events
        return {
            "topic": self.topic,
            "ids": events.ids,
            "times": events.times,
            "offsets": narrowed(events.rows),
            "partitions": narrowed(self.partitions),
            "filtered": self.filtered,
            "rejects": [(reason, detail) for reason, detail, _ in self.rejects],
            **{f"rejects/{i}": places for i, (_, _, places) in enumerate(self.rejects)},
            **nest("columns", flatten(events.columns)),
        }

    @classmethod
    def from_record(cls, record: Record) -> "ShuffleBatch":
        """Raises DamagedEnvelope unless it is safe for kernels, which check no bounds."""
        try:
            columns = unflatten(unnest("columns", record))
            events = Events(record["ids"], record["times"], columns, record["offsets"])
            rejects = [(*why, record[f"rejects/{i}"]) for i, why in enumerate(record["rejects"])]
            batch = cls(record["topic"], events, record["partitions"], rejects, record["filtered"])
            misfits = batch._misfits()
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise DamagedEnvelope(f"it is not a batch of events ({error!r})") from None
        if misfits:
            raise DamagedEnvelope(f"its sizes or offsets are wrong in {', '.join(misfits)}")
        return batch

    def since(self, offsets: Mapping[int, int]) -> "ShuffleBatch":
        """What is at or past the offset of its partition. Other partitions are left out."""
        table = np.full(max(offsets, default=0) + 2, _NOTHING_NEW)
        table[list(offsets)] = list(offsets.values())

        def first_new(partitions: Array) -> Array:
            return table.take(partitions, mode="clip")

        events, partitions = self.events, self.partitions
        if not (new := events.rows >= first_new(partitions)).all():
            events, partitions = events[new], partitions[new]
        rejects = [(r, d, at[at[:, 1] >= first_new(at[:, 0])]) for r, d, at in self.rejects]
        filtered = self.filtered.copy()
        filtered[:, 1] = first_new(filtered[:, 0]).clip(filtered[:, 1], filtered[:, 2])
        return ShuffleBatch(
            self.topic, events, partitions, [r for r in rejects if len(r[2])], filtered
        )

    def decoded(self) -> Decoded:
        """Rejects get the rows after those of the events."""
        events, count = self.events, len(self.events)
        places = np.concatenate([np.empty((0, 2), np.int64), *(at for _, _, at in self.rejects)])
        ends = count + offsets_of(np.array([len(at) for _, _, at in self.rejects], np.int64))
        rejects = [
            Rejects(reason, detail, np.arange(ends[i], ends[i + 1]))
            for i, (reason, detail, _) in enumerate(self.rejects)
        ]

        def position(row: int) -> str:
            at = (self.partitions[row], events.rows[row]) if row < count else places[row - count]
            return f"topic {self.topic} partition {at[0]} offset {at[1]}"

        filtered = int((self.filtered[:, 2] - self.filtered[:, 1]).sum())
        numbered = Events(events.ids, events.times, events.columns, np.arange(count))
        return Decoded(numbered, rejects, filtered, position, topic=self.topic)

    def places(self, rows: Array) -> Array:
        """The (partition, offset) of each of these events."""
        return np.stack([self.partitions[rows], self.events.rows[rows]], axis=1).astype(np.int64)

    def _misfits(self) -> list[str]:
        events, count = self.events, len(self.events)
        fitting = {
            "ids": events.ids.shape == (count, 2) and events.ids.dtype == np.uint64,
            "times": events.times.shape == (count,) and events.times.dtype == np.int64,
            "offsets": events.rows.shape == (count,),
            "partitions": self.partitions.shape == (count,),
            "rejects": all(places.shape[1:] == (2,) for _, _, places in self.rejects),
            "filtered": self.filtered.shape[1:] == (3,),
            **{name: is_well_formed(column, count) for name, column in events.columns.items()},
        }
        return [name for name, fits in fitting.items() if not fits]


def gather(batches: Sequence[ShuffleBatch]) -> Iterator[ShuffleBatch]:
    """Join neighbours of one shape, since counting costs less for each row of a large batch."""
    for _, alike in itertools.groupby(batches, lambda b: (b.topic, layout(b.events.columns))):
        every = list(alike)
        events = [batch.events for batch in every]
        yield ShuffleBatch(
            every[0].topic,
            Events(
                np.concatenate([piece.ids for piece in events]),
                np.concatenate([piece.times for piece in events]),
                stack([piece.columns for piece in events]),
                np.concatenate([piece.rows for piece in events]),
            ),
            np.concatenate([batch.partitions for batch in every]),
            [reject for batch in every for reject in batch.rejects],
            np.concatenate([batch.filtered for batch in every]),
        )


def _places(messages: Messages, rows: Array) -> Array:
    return np.stack([messages.partitions[rows], messages.offsets[rows]], axis=1)


def _stretches(places: Array) -> Array:
    """Runs of consecutive offsets. A message with several events starts a run for each."""
    follows = (np.diff(places, axis=0, prepend=[[-1, -1]]) == (0, 1)).all(axis=1)
    firsts = np.flatnonzero(~follows)
    return np.column_stack(
        [places[firsts], places[firsts, 1] + np.diff(firsts, append=len(places))]
    )
