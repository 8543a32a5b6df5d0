"""Reads one model's archived events as batches of rows."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl

from monitor.archive.layout import ArchivedFile, folder_name, list_files, open_archive
from monitor.archive.tables import MISFITS
from monitor.config import Config, ModelConfig, OutcomeConfig, StreamConfig
from monitor.core.errors import MonitorError
from monitor.core.events import FEEDBACK, PREDICTIONS
from monitor.core.tables import FileBatch
from monitor.decode.mapping import StreamMapping
from monitor.decode.originals import DEFAULTABLE
from monitor.decode.paths import ELAPSED
from monitor.sources.files.parquet import BATCH_ROWS


def as_archived(model: ModelConfig) -> ModelConfig:
    """The model as it reads its archive, where each stream is one and fields have their names."""

    def fields(label: str) -> dict[str, Any]:
        paths = {name: _path(name) for name in StreamMapping(model, label, StreamConfig()).fields}
        return paths | ({"label": ELAPSED} if label == FEEDBACK and model.measures_elapsed else {})

    def outcome(name: str) -> OutcomeConfig:
        """What it means stays, and how it was read goes."""
        own = [outcome for outcome in model.outcomes if outcome.name == name]
        words = {word: value for each in own for word, value in each.values.items()}
        reading = dict(StreamConfig(fields=fields(name)))
        return own[0].model_copy(update=reading | {"values": words})

    changes = {
        "predictions": [StreamConfig(fields=fields(PREDICTIONS))],
        "feedback": [StreamConfig(fields=fields(FEEDBACK))] if model.feedback else [],
        "outcomes": list(map(outcome, model.outcome_names)),
        "default_label_where": {DEFAULTABLE: 1} if model.default_label_where else {},
        "sample": 1.0,
    }
    return model.for_live().model_copy(update=changes)


def _path(field: str) -> str:
    return field if '"' in field else f'["{field}"] | {MISFITS}["{field}"]'


class ArchiveReader:
    """Raises MonitorError when the archive cannot be read."""

    def __init__(self, config: Config, model: str) -> None:
        self.store = open_archive(config).child(folder_name(model))

    def files(self, stream: str) -> list[ArchivedFile]:
        try:
            return list(list_files(self.store, stream))
        except OSError as error:
            raise MonitorError(f"cannot list the archive in {self.store}: {error}") from None

    def read(self, names: Sequence[Any], *_: object) -> Iterator[FileBatch]:
        """As `read_rows`. A file is read in one piece, since the service may be replacing it."""
        for done, name in enumerate(names, 1):
            with self._explained(name):
                table = pl.read_parquet(self.store.read(name))
            for first in range(0, len(table), BATCH_ROWS):
                rows = table[first : first + BATCH_ROWS].rechunk()
                yield FileBatch(rows, partial(_position, name, first), (), done, len(names))

    def rows_in(self, name: str) -> int:
        with self._explained(name):
            return int(pl.scan_parquet(self.store.read(name)).select(pl.len()).collect().item())

    @contextlib.contextmanager
    def _explained(self, name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, pl.exceptions.PolarsError) as error:
            cause = str(error).partition("\n")[0]
            raise MonitorError(f"cannot read {name} in {self.store}: {cause}") from None


def _position(name: str, first: int, row: int) -> str:
    return f"{name} row {first + row + 1}"
