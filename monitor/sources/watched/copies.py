"""A private copy of a file, which cannot change between being checked and being read."""

import contextlib
import json
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import xxhash

from monitor.core.errors import MonitorError
from monitor.core.tables import FileBatch, Wanted
from monitor.sources.watched.journal import Entry
from monitor.sources.watched.places import Place

_SELF_CHECKING = (b"PAR1", b"\x1f\x8b")  # Parquet and gzip cannot be read if they are cut short
_TAIL_BYTES = 1 << 20


def alike(name: str, digest: str, entries: Iterable[Entry], wanted: Wanted) -> Iterator[Entry]:
    """The entries with the same rows: the same bytes, and the same columns in folder names."""
    from monitor.sources.files.listing import partitions_of  # the readers load Polars

    columns = partitions_of(name, wanted)
    return (e for e in entries if e.digest == digest and partitions_of(e.name, wanted) == columns)


class Copy:
    def __init__(self, path: Path, original: str) -> None:
        self._path, self._original = path, original
        self.size = path.stat().st_size

    @classmethod
    @contextlib.contextmanager
    def of(cls, place: Place, name: str, size: int) -> Iterator["Copy"]:
        """Of at most the file's first `size` bytes."""
        with tempfile.TemporaryDirectory(prefix="monitor-") as folder:
            original = f"{place.root}/{name}"
            partitions = (part for part in Path(original).parent.parts if "=" in part)
            path = Path(folder, *partitions, Path(name).name)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                for chunk in place.chunks(name):
                    file.write(chunk[: size - file.tell()])
            yield cls(path, original)

    def digest(self, size: int) -> str:
        """Of the first `size` bytes."""
        digest = xxhash.xxh3_128()
        with self._path.open("rb") as file:
            while chunk := file.read(min(size - file.tell(), 1 << 20)):
                digest.update(chunk)
        return digest.hexdigest()

    def ends_inside_a_line(self) -> bool:
        with self._path.open("rb") as file:
            if file.read(4).startswith(_SELF_CHECKING):
                return False
            file.seek(max(self.size - _TAIL_BYTES, 0))
            last_line = file.read().rpartition(b"\n")[2].strip(b"\0")  # UTF-16 pads line breaks
        with contextlib.suppress(ValueError, RecursionError):
            return not isinstance(json.loads(last_line), dict | list)
        return bool(last_line)

    def batches(self, wanted: Wanted | None, longest: int) -> Iterator[FileBatch]:
        """As `read_rows`, with the original's name in positions and errors."""
        from monitor.sources.files import read_rows

        try:
            for batch in read_rows([self._path], wanted, longest):
                yield replace(batch, position=lambda row, at=batch.position: self._named(at(row)))  # type: ignore[misc]
        except MonitorError as error:
            raise MonitorError(self._named(str(error))) from None

    def _named(self, text: str) -> str:
        return text.replace(str(self._path), self._original)
