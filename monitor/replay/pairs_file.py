"""`monitor replay --pairs`: each prediction's fields beside its final label, for retraining."""

import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from monitor.archive import tables
from monitor.config import Config, ModelConfig
from monitor.core.columns import Categories, ClassLists, Columns, Lists, select
from monitor.core.errors import ConfigError, MonitorError
from monitor.core.events import PREDICTIONS, Changes
from monitor.core.times import NEVER
from monitor.decode.frames import from_series
from monitor.decode.hashing import hashes
from monitor.decode.originals import DEFAULTABLE
from monitor.replay.inputs import Files
from monitor.replay.pairs import TIME, Joined, join_pairs
from monitor.replay.selection import Selection

_WRITERS: dict[str, Callable[[pl.LazyFrame, Path], object]] = {
    ".parquet": pl.LazyFrame.sink_parquet,
    ".jsonl": pl.LazyFrame.sink_ndjson,
}


def write_pairs(
    config: Config,
    model: ModelConfig,
    files: Files,
    selection: Selection,
    complete: bool,
    path: Path,
) -> int:
    """Returns the number of pairs."""
    if model.unlabelled and not files.feedback:
        raise ConfigError(f"--pairs needs labels, and model {model.name!r} has none")
    if path.suffix not in _WRITERS:
        raise ConfigError(f"--pairs: the file's name must end in {' or '.join(_WRITERS)}")
    if any(path.resolve() == Path(given).resolve() for given in (*files[0], *files[1])):
        raise ConfigError(f"--pairs would overwrite {path}, which is an input")

    def keep(pairs: Changes) -> Columns:
        return {TIME: pairs.times, **{n: pairs.columns[n] for n in model.spec.label_columns}}

    with join_pairs(config, model, files, selection, keep, complete) as joined:
        if not len(joined.rows):
            raise MonitorError("there are no pairs: no selected prediction has a label yet")
        try:
            with tempfile.TemporaryDirectory() as folder:
                _WRITERS[path.suffix](_spooled(joined, Path(folder)), path)
        except (OSError, pl.exceptions.PolarsError) as error:
            raise MonitorError(f"cannot write {path}: {error}") from None
        return len(joined.rows)


def _spooled(joined: Joined, folder: Path) -> pl.LazyFrame:
    """The pairs go through files a batch at a time, since all of them may not fit in memory."""
    spec = joined.model.spec
    left_out = {DEFAULTABLE, *spec.label_fields(PREDICTIONS)}
    types = tables.commonest_types(tables.shapes_by_field(c) for _, c in joined.predictions)
    types = {field: kind for field, kind in types.items() if field not in left_out}
    items = _items_by_hash(joined) if spec.gathered else None
    paths, misfits = [], False
    for rows, columns in joined.predictions:
        own = slice(*joined.rows.searchsorted([rows.start, rows.stop]))
        if own.start == own.stop:
            continue
        columns = select(columns, joined.rows[own] - rows.start)
        labels = select(joined.columns, own)
        table = tables.to_table(columns[TIME], tables.shapes_by_field(columns), types).with_columns(
            **{
                name: label_series(joined.model, labels[name], items) for name in spec.label_columns
            },
            paired_at=tables.instants(labels[TIME]),
        )
        misfits |= table[tables.MISFITS].count() > 0
        untimed = [] if columns[TIME].max() > NEVER else ["timestamp", "paired_at"]
        paths.append(folder / f"{rows.start}.parquet")
        table.drop(untimed).write_parquet(paths[-1], compression="lz4")
    return pl.scan_parquet(paths, glob=False).drop([] if misfits else [tables.MISFITS])


def label_series(model: ModelConfig, column: Any, items: pl.DataFrame | None = None) -> pl.Series:
    if isinstance(column, Categories):
        return tables.text_series(column)
    if isinstance(column, ClassLists):
        return tables.nested(tables.text_series(column.flat), column.codes.lengths)
    if isinstance(column, Lists):
        values = pl.Series(column.values)
        if items is not None and column.values.dtype == np.uint64:
            values = values.replace_strict(items["hash"], items["text"], return_dtype=pl.String)
        return tables.nested(values, column.lengths)
    if model.spec.has_positive_class and model.classes:
        return pl.Series(model.classes).gather(column)
    return pl.Series(column)


def _items_by_hash(joined: Joined) -> pl.DataFrame:
    """The join knows an item only by its hash, so the texts are looked up in the events."""
    texts = [pl.Series([], dtype=pl.String)]
    labels = joined.answers if joined.model.feedback else joined.predictions
    for _, columns in labels:
        fields = tables.pieces_by_field(columns).values()
        for piece, column in itertools.chain.from_iterable(field.items() for field in fields):
            if piece == "text":
                texts.append(pl.Series(column.names))
            elif piece in ("list_texts", "map_keys"):
                texts.append(tables.split_texts(column.values).unique())
    text = pl.concat(texts).unique()
    return pl.DataFrame({"hash": hashes(from_series(text))[:, 0], "text": text}).unique("hash")
