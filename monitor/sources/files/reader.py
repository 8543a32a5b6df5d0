"""Opens each file, tells its format, and hands it to that format's reader."""

from __future__ import annotations

import gzip
import io
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, cast

from monitor.core.errors import ConfigError, MonitorError
from monitor.core.lazy import pl
from monitor.core.tables import FileBatch, Wanted
from monitor.sources.files.chunks import read_chunks, read_head
from monitor.sources.files.delimited import read_delimited
from monitor.sources.files.json_lines import read_json
from monitor.sources.files.listing import STANDARD_INPUT as STANDARD_INPUT
from monitor.sources.files.listing import find_files, partitions_of
from monitor.sources.files.parquet import read_parquet


def read_rows(
    paths: Sequence[str | Path], wanted: Wanted | None = None, longest: int = 16 * 2**20
) -> Iterator[FileBatch]:
    """Read the `wanted` columns of each file in turn, or all of them. `-` is standard input.

    A path may be a folder or a pattern, and folders named `column=value` add that column.
    A line of more than `longest` bytes is rejected unread. Raises `MonitorError` for a file that
    cannot be read, lacks a required column, or could be read in two ways.
    """
    files = find_files(paths)
    sizes = [_size(path) for path in files]
    total = None if None in sizes else sum(filter(None, sizes))
    done = 0
    for path, size in zip(files, sizes, strict=True):
        name = "standard input" if str(path) == STANDARD_INPUT else str(path)
        try:
            for table in _read_partition(path, name, wanted, longest):
                yield replace(table, bytes_read=done + table.bytes_read, bytes_total=total)
        except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError) as error:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise MonitorError(f"cannot read {name}: {cause}") from None
        done += size or 0


def _size(path: str | Path) -> int | None:
    if str(path) == STANDARD_INPUT:
        return None
    try:
        size = Path(path).stat().st_size
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    return size if Path(path).is_file() else None


def _read_partition(
    path: str, name: str, wanted: Wanted | None, longest: int
) -> Iterator[FileBatch]:
    """A file's rows, with the wanted columns that are in the names of its folders."""
    partitions = partitions_of(path, wanted)
    if partitions and wanted:
        required = [group for group in wanted.required if not partitions.keys() & group]
        wanted = wanted._replace(required=required)
    for table in _read_file(path, name, wanted, longest, partitions):
        if isinstance(rows := table.rows, pl.DataFrame) and partitions:
            added = {c: pl.lit(text, pl.String) for c, text in partitions.items() if c not in rows}
            table = replace(table, rows=rows.with_columns(**added))
        yield table


def _read_file(
    path: str, name: str, wanted: Wanted | None, longest: int, partitions: dict[str, str | None]
) -> Iterator[FileBatch]:
    with ExitStack() as stack:
        piped = str(path) == STANDARD_INPUT
        raw = sys.stdin.buffer if piped else stack.enter_context(Path(path).open("rb"))
        magic = cast(io.BufferedReader, raw).peek(4)[:4]
        if magic == b"PAR1":  # its index is at the end, so a pipe has to be read whole
            on_disk = not piped and raw.seekable()
            yield from read_parquet(name, Path(path) if on_disk else raw.read(), wanted)
            return
        if magic == b"PK\x03\x04":
            raise MonitorError(f"{name} is a workbook or a zip archive; save or unpack it as CSV")
        text = cast(BinaryIO, gzip.GzipFile(fileobj=raw)) if magic[:2] == b"\x1f\x8b" else raw
        head = read_head(name, text)
        if _is_json(name, head):
            tables = read_json(name, head, text, longest, bool(wanted and wanted.lists), partitions)
        else:
            tables = read_delimited(name, read_chunks(name, head, text, longest), wanted)
        for table in tables:
            yield replace(table, bytes_read=raw.tell() if raw.seekable() else 0)


def _is_json(name: str, head: bytes) -> bool:
    suffixes = set(Path(name.lower()).suffixes[-2:])
    if suffixes & {".jsonl", ".ndjson", ".json"}:
        return True
    return head.lstrip().startswith((b"{", b"[", b'"{')) and not suffixes & {".csv", ".tsv"}
