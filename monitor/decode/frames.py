"""A Polars frame as a batch."""

from __future__ import annotations

import numpy as np

from monitor.core.columns import Array
from monitor.core.lazy import pl
from monitor.core.notation import TimeNotation
from monitor.decode.batches import Batch
from monitor.decode.objects import from_objects
from monitor.decode.paths import PAYLOAD, Path
from monitor.decode.values import BOOL, CELL, FLOAT, INT, LIST, MAP, TEXT, Values, concat
from monitor.native.arrow import texts_of


class FrameBatch(Batch):
    def __init__(self, frame: pl.DataFrame, depth: int, dates: TimeNotation) -> None:
        super().__init__(frame.height, depth, dates)
        self._columns = {column.name: column for column in frame.get_columns()}

    def has_column(self, name: str) -> bool:
        return name in self._columns

    def start(self, path: Path) -> Values | None:
        names = path.members
        if path.origin != PAYLOAD or not path.steps:
            return None if path.steps else Values.nulls(self.count)
        if len(names) < len(path.steps):
            return None
        column = self._columns.get(names[0])
        for name in names[1:]:  # only the wanted part of a struct is converted
            if column is None or not isinstance(column.dtype, pl.Struct):
                return None
            column = column.struct.field(name) if name in column.struct.fields else None
        return Values.nulls(self.count) if column is None else from_series(column)


def from_series(series: pl.Series) -> Values:
    if series.null_count() == len(series):
        return Values.nulls(len(series))
    values = _convert(series)
    return values.keep(series.is_not_null().to_numpy()) if series.has_nulls() else values


def _convert(series: pl.Series) -> Values:
    dtype = series.dtype
    if dtype.is_float():
        return Values.scalars(FLOAT, _array(series.cast(pl.Float64)).view(np.int64))
    if dtype == pl.UInt64:
        data = _array(series).view(np.int64)
        return Values(np.full(len(data), INT, np.uint8), data, (data < 0).astype(np.int64))
    if dtype == pl.Boolean or (dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128)):
        return Values.scalars(BOOL if dtype == pl.Boolean else INT, _array(series.cast(pl.Int64)))
    if isinstance(dtype, pl.Datetime):
        micros = series.dt.epoch("us")
        values = _convert(micros)
        # A number this small would be taken for seconds or ms, so these go as text.
        rows = np.flatnonzero((values.data < 10**14) | (values.data >= 10**17))
        odd = micros[rows].cast(pl.Datetime("us"), strict=False).dt.to_string("iso:strict")
        return values.put(rows, from_series(odd))
    if isinstance(dtype, pl.Duration):
        return _convert(series.dt.total_nanoseconds() / 1e9)
    if isinstance(dtype, pl.Categorical | pl.Enum):
        return _strings(TEXT, series.cast(pl.String))
    if isinstance(dtype, pl.List | pl.Array):
        lists = series.arr.to_list() if isinstance(dtype, pl.Array) else series
        return Values.nested(LIST, _lengths(lists), from_series(_flat(lists)))
    if isinstance(dtype, pl.Struct):
        names, count = series.struct.fields, len(series)
        keys, rows = from_objects(names), np.arange(count)
        parts = concat([keys, *(from_series(series.struct.field(name)) for name in names)])
        places = np.empty((count, len(names), 2), np.int64)
        places[:, :, 0] = np.arange(len(names))
        places[:, :, 1] = len(names) + count * np.arange(len(names)) + rows[:, None]
        return Values.nested(MAP, np.full(count, len(names)), parts[places.ravel()])
    if isinstance(dtype, pl.Map):
        entries = series.map.entries()
        keys, contents = (from_series(part) for part in _flat(entries).struct.unnest())
        return Values.maps(_lengths(entries), keys, contents)
    if dtype == pl.Object:
        return _strings(
            CELL, pl.Series([None if i is None else str(i) for i in series], dtype=pl.String)
        )
    return _strings(CELL, series if dtype == pl.Binary else series.cast(pl.String))


def _lengths(lists: pl.Series) -> Array:
    return _array(lists.list.len().cast(pl.Int64))


def _flat(lists: pl.Series) -> pl.Series:
    return lists.explode(empty_as_null=False, keep_nulls=False)


def _array(series: pl.Series) -> Array:
    return (series.fill_null(0) if series.has_nulls() else series).to_numpy(writable=True)


def _strings(kind: int, series: pl.Series) -> Values:
    if series.has_nulls():
        series = series.fill_null(b"" if series.dtype == pl.Binary else "")
    return Values.strings(kind, *texts_of(series.rechunk()))
