"""The order in which files were taken, which makes them a log that any process reads alike.

It is stored beside the checkpoints, as numbered versions that can each be created only once. So two
workers cannot give one offset to two rows.
"""

import contextlib
import json
import re
import secrets
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import zstandard

_VERSION = re.compile(r"\d{12}\.journal")


class Entry(NamedTuple):
    """One version of a file. Its offsets cover its new rows and its new unreadable lines."""

    name: str
    version: str
    size: int
    digest: str
    modified_at: int
    taken_at: int
    counts: Sequence[int]  # of rows, and of unreadable lines
    known: Sequence[int]  # how many of each came in an earlier entry: a copy, or the file's start
    start: int

    @property
    def end(self) -> int:
        return self.start + sum(self.counts) - sum(self.known)


class JournalStore(Protocol):
    def names(self) -> set[str]: ...

    def read(self, name: str) -> bytes: ...

    def create(self, name: str, data: bytes) -> None: ...

    def delete(self, names: Iterable[str]) -> None: ...


class Journal:
    """Every call blocks, and raises OSError."""

    def __init__(self, store: JournalStore) -> None:
        self.id = secrets.token_hex(8)  # offsets mean something only within one journal
        self.entries: Sequence[Entry] = ()
        self._store = store
        self._number = 0

    @property
    def end(self) -> int:
        return self.entries[-1].end if self.entries else 0

    def refresh(self) -> None:
        """Take up the newest stored version, and store a first one if there is none."""
        if not (names := sorted(filter(_VERSION.fullmatch, self._store.names()))):
            self.replace(self.entries)
        elif (number := int(names[-1][:12])) != self._number:
            try:
                stored = json.loads(zstandard.decompress(self._store.read(names[-1])))
            except FileNotFoundError:  # another process has just replaced it
                return self.refresh()
            except (ValueError, zstandard.ZstdError):
                raise OSError(f"{names[-1]} in {self._store} is damaged; restore it") from None
            self.id, self._number = stored["id"], number
            self.entries = [Entry(*entry) for entry in stored["entries"]]
            self._store.delete(names[:-1])
        return None

    def forget(self, digest: str) -> None:
        """Content that was lost unread is no duplicate when it is delivered again."""
        if digest:
            self.replace([e._replace(digest="") if e.digest == digest else e for e in self.entries])

    def replace(self, entries: Sequence[Entry]) -> None:
        """Store these, unless another process stored a version first. Then that one holds."""
        content = json.dumps({"id": self.id, "entries": entries}).encode()
        with contextlib.suppress(FileExistsError):
            packed = zstandard.ZstdCompressor(write_checksum=True).compress(content)
            self._store.create(f"{self._number + 1:012}.journal", packed)
        self.refresh()
