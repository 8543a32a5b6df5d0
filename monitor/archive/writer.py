"""Writes one model's files. Every method blocks, and fails with an OSError."""

import contextlib
import json
import logging
import os
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import IO

import polars as pl

from monitor.archive.layout import file_name, folder_name, list_files
from monitor.archive.tables import Shapes, commonest_types, shapes_by_field, to_table
from monitor.config import ModelConfig
from monitor.decode.mapping import StreamMapping
from monitor.engine.outbox import TIME, Plan, Write
from monitor.state.store import Store

log = logging.getLogger(__name__)


class ModelWriter:
    def __init__(self, archive: Store, model: str) -> None:
        self._store = archive.child(folder_name(model))
        self._types: dict[str, dict[str, str]] = {}  # by stream and field

    def claim(self, shard: int, writer: str) -> None:
        """Refuse a folder that another state fills, since both would archive the same events."""
        name = f"_writer-{shard}"
        try:
            found = self._store.read(name)
        except FileNotFoundError:
            self._types = {}  # the folder may have been moved away
            found = self._create_once(name, writer.encode())
        if found != writer.encode():
            raise OSError(
                f"{self._store} is written from another state, so events could be archived twice. "
                "Give each replica its own `archive`. After a reset, move that folder away, or "
                "delete from it the days that Kafka still holds and the `_writer-*` files"
            )

    def write(self, model: ModelConfig, plan: Plan, write: Write, compress: bool) -> bool:
        """Carry out one write. False if the file to extend was gone, and another was started."""
        batches = [b for number in write.chunks for b in plan.chunks[number].batches(write.day)]
        fields = [shapes_by_field(columns) for columns in batches]
        types = self._column_types(model, write.stream, fields)
        tables = [to_table(b[TIME], own, types) for b, own in zip(batches, fields, strict=True)]
        stem = f"{plan.writer}-{write.file:08}"
        earlier = self._first_rows(file_name(write.stream, write.day, stem), write.start)
        if earlier is None:
            stem += f"_{write.start}"
        table = pl.concat([*(earlier or ()), *tables], how="diagonal_relaxed")
        fill = partial(_write_parquet, table, compress)
        self._store.replace(file_name(write.stream, write.day, stem), fill)
        return earlier is not None

    def expire(self, first_day: int) -> None:
        self._store.delete([file.name for file in list_files(self._store) if file.day < first_day])

    def _first_rows(self, name: str, rows: int) -> list[pl.DataFrame] | None:
        if not rows:
            return []
        with contextlib.suppress(FileNotFoundError, pl.exceptions.PolarsError):
            if len(table := pl.read_parquet(self._store.read(name))) >= rows:
                return [table[:rows]]
        log.warning("%s in %s was removed or damaged, so a new file follows it", name, self._store)
        return None

    def _column_types(
        self, model: ModelConfig, stream: str, batches: Sequence[Mapping[str, Shapes]]
    ) -> dict[str, str]:
        """A field keeps the type of its first values. All workers agree on it through the store."""
        wanted = {
            name: _expected_type(model, name, field.role)
            for label, settings in model.streams
            if label == stream
            for name, field in StreamMapping(model, label, settings).fields.items()
            if name != "timestamp"
        } | commonest_types(batches)
        known = self._types.setdefault(stream, {})
        number = 0
        while new := {field: kind for field, kind in wanted.items() if field not in known}:
            name = f"_types-{folder_name(stream)}-{number}"
            known |= json.loads(self._create_once(name, json.dumps(new).encode()))
            number += 1
        return known

    def _create_once(self, name: str, data: bytes) -> bytes:
        """The file's content, which is `data` unless it was there already."""
        with contextlib.suppress(FileExistsError):
            self._store.create(name, data)
        return self._store.read(name)


def _expected_type(model: ModelConfig, field: str, role: str) -> str:
    """For a field that has had no value yet. Its column is needed now, so that all files match."""
    if model.features.get(field) == "vector":
        return "list of numbers"
    return "number" if role == "number" else "text"


def _write_parquet(table: pl.DataFrame, compress: bool, file: IO[bytes]) -> None:
    try:
        if compress:
            table.write_parquet(file, compression="zstd", compression_level=1)
        else:
            table.write_parquet(file, compression="uncompressed")
    except pl.exceptions.ComputeError as error:  # as Polars reports a full disk
        if found := re.search(r"\(os error (\d+)\)", str(error)):
            raise OSError(int(found[1]), os.strerror(int(found[1]))) from None
        raise
