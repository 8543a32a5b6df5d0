"""Batches of a file's rows, and the description of the columns that a decoder needs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Protocol, TypeAlias

from monitor.core.events import Decoded, Rejects
from monitor.core.lazy import pl
from monitor.core.messages import Messages

# How a column's text is read. "any" is a number where it looks like one, and otherwise text.
Role: TypeAlias = Literal["text", "number", "time", "any"]


class Wanted(NamedTuple):
    """The columns of a file that are read."""

    roles: Mapping[str, Role]  # by column name; a file need not have them all
    required: Sequence[Sequence[str]] = ()  # a file needs at least one name of each group
    lists: bool = False  # whether a JSON array is one message, and not a sequence of them


class RowDecoder(Protocol):
    def decode(self, messages: Messages, now: int | None) -> list[Decoded]: ...

    def decode_frame(
        self, frame: pl.DataFrame, now: int | None, position: Callable[[int], str]
    ) -> list[Decoded]: ...


@dataclass(frozen=True, slots=True)
class FileBatch:
    """A batch of one file's rows: a frame from CSV or Parquet, or JSON Lines as messages."""

    rows: pl.DataFrame | Messages
    position: Callable[[int], str]  # "FILE line N"
    # Lines that could not be made into rows. Their row numbers follow those of `rows`.
    rejects: Sequence[Rejects] = ()
    bytes_read: int = 0  # so far, over all the files
    bytes_total: int | None = None  # unknown for a pipe

    def decode(self, decoder: RowDecoder, now: int | None) -> list[Decoded]:
        """One result for each of the decoder's streams. Unreadable lines are among its rejects."""
        if isinstance(self.rows, Messages):
            streams = decoder.decode(self.rows, now)
        else:
            streams = decoder.decode_frame(self.rows, now, self.position)
        return [
            replace(stream, rejects=[*self.rejects, *stream.rejects], position=self.position)
            for stream in streams
        ]
