"""Parquet, as typed frames."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from monitor.core.lazy import pl
from monitor.core.tables import FileBatch, Wanted
from monitor.sources.files.header import match_columns
from monitor.sources.files.notation import Notation

BATCH_ROWS = 250_000


def read_parquet(name: str, source: Path | bytes, wanted: Wanted | None) -> Iterator[FileBatch]:
    size = len(source) if isinstance(source, bytes) else source.stat().st_size
    scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
    places = match_columns(name, scan.collect_schema().names(), wanted)
    rows = scan.select(pl.len()).collect().item()
    columns = scan.select(pl.nth(place).alias(column) for column, place in places.items())
    notation = Notation(wanted, point_is_decimal=True)
    done = 0
    for frame in columns.collect_batches(chunk_size=BATCH_ROWS):
        position = partial(_position, name, done)
        done += len(frame)
        frame = notation.standardise(frame.rechunk(), position)
        yield FileBatch(frame, position, bytes_read=size * done // max(rows, 1))


def _position(name: str, rows_before: int, row: int) -> str:
    return f"{name} row {rows_before + row + 1}"
