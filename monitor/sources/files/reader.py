"""Opens each file, tells its format, and hands it to that format's reader."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import BinaryIO, cast

import polars as pl

from monitor.core.errors import ConfigError, MonitorError
from monitor.core.tables import FileBatch, Wanted
from monitor.sources.files.chunks import read_chunks
from monitor.sources.files.delimited import read_delimited
from monitor.sources.files.json_lines import read_json_lines
from monitor.sources.files.parquet import read_parquet

STANDARD_INPUT = "-"
_DAMAGE = (EOFError, zlib.error, pl.exceptions.PolarsError)


def read_rows(
    paths: Sequence[str | Path], wanted: Wanted | None = None, longest: int = 16 * 2**20
) -> Iterator[FileBatch]:
    """Read the `wanted` columns of each file in turn, or all of them. `-` is standard input.

    A line of more than `longest` bytes is rejected unread. Raises `MonitorError` for a file that
    cannot be read, lacks a required column, or could be read in two ways.
    """
    sizes = [_size(path) for path in paths]
    total = None if None in sizes else sum(filter(None, sizes))
    done = 0
    for path, size in zip(paths, sizes, strict=True):
        name = "standard input" if str(path) == STANDARD_INPUT else str(path)
        try:
            for table in _read_file(path, name, wanted, longest):
                yield replace(table, bytes_read=done + table.bytes_read, bytes_total=total)
        except (OSError, *_DAMAGE) as error:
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


def _read_file(
    path: str | Path, name: str, wanted: Wanted | None, longest: int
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
        for table in _read_text(name, text, wanted, longest):
            yield replace(table, bytes_read=raw.tell() if raw.seekable() else 0)


def _read_text(
    name: str, stream: BinaryIO, wanted: Wanted | None, longest: int
) -> Iterator[FileBatch]:
    chunks = read_chunks(name, stream, longest)
    first = next(chunks)
    suffixes = set(Path(name.lower()).suffixes[-2:])
    looks_like_json = first.data.lstrip()[:1] in (b"{", b"[") and not suffixes & {".csv", ".tsv"}
    if looks_like_json or suffixes & {".jsonl", ".ndjson", ".json"}:
        return read_json_lines(name, chain([first], chunks))
    return read_delimited(name, chain([first], chunks), wanted)
