"""Makes a Polars frame of what notebooks hold, and plain values of settings."""

import json
import sys
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import polars as pl

from monitor.core.errors import MonitorError


def plain(setting: Any) -> Any:
    """The setting without NumPy's and pandas' types, so that `classes=clf.classes_` works."""
    if isinstance(setting, Mapping):
        return {plain(key): plain(value) for key, value in setting.items()}
    if isinstance(setting, pl.Series):
        return setting.to_list()
    if isinstance(setting, list | tuple | range):
        return list(map(plain, setting))
    return plain(setting.tolist()) if hasattr(setting, "tolist") else setting


def to_frame(data: Any, columns: Mapping[str, Any], scalars: Collection[str]) -> pl.DataFrame:
    """A column in `scalars` holds one value a row, so its shape may be (n, 1)."""
    try:
        if data is not None:
            columns = {**_columns_of(data), **columns}
        frame = _table({str(name): _column(column) for name, column in columns.items()})
        return frame.with_columns(_squeezed(frame[name]) for name in scalars if name in frame)
    except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
        raise MonitorError(f"the columns do not make a table: {error}") from None


def _columns_of(data: Any) -> Mapping[Any, Any]:
    return dict(data.items()) if hasattr(data, "items") else _table(data).to_dict()


def _table(data: Any) -> pl.DataFrame:
    return pl.DataFrame(data, strict=False, infer_schema_length=None)


def _column(column: Any) -> Any:
    if hasattr(column, "columns"):  # a frame, with a column for each class
        return to_frame(column, {}, ()).to_struct()
    if (pandas := sys.modules.get("pandas")) and isinstance(
        column, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray
    ):
        column = _from_pandas(pandas.Series(column))
    elif isinstance(column, np.ma.MaskedArray):
        column = column.tolist()
    elif hasattr(column, "__array__") and not isinstance(column, pl.Series):
        column = np.asarray(column)[()]  # a tensor, say
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        return column.astype("M8[us]")
    if isinstance(column, np.ndarray) and column.dtype == object:
        column = column.tolist()
    return _from_list(column) if isinstance(column, list | tuple) else column


def _from_pandas(series: Any) -> Any:
    """Polars needs pyarrow for all but NumPy's types, and cannot take intervals or periods."""
    if series.dtype.name == "category":
        names = pl.Series(_column(series.cat.categories), strict=False).extend_constant(None, 1)
        return names.gather(series.cat.codes.to_numpy().astype(np.int64))  # -1 is no value
    if getattr(series.dtype, "tz", None):
        series = series.dt.tz_convert(None)
    if isinstance(series.dtype, np.dtype) and series.dtype != object:
        return series.to_numpy()
    cells = series.astype(str) if series.dtype.name.startswith(("interval", "period")) else series
    return cells.astype(object).where(series.notna(), None).tolist()


def _from_list(cells: Any) -> Any:
    kinds = set(map(type, cells)) - {type(None)}
    if any(issubclass(kind, Mapping) for kind in kinds):  # their keys may differ
        return [json.dumps(plain(cell)) if isinstance(cell, Mapping) else None for cell in cells]
    if len(kinds) < 2 and np.ndarray not in kinds:
        return cells
    # Polars would turn NaN into text beside text, and True into 1.0 beside NaN.
    absent = ("NAType", "NaTType")
    cells = [None if type(cell).__name__ in absent else plain(cell) for cell in cells]
    numbers = all(type(cell) in (float, type(None)) for cell in cells)
    return cells if numbers else [None if cell != cell else cell for cell in cells]


def _squeezed(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Struct) and len(column.struct.fields) == 1:
        return column.struct.unnest().to_series().alias(column.name)
    lists = column.arr.to_list() if isinstance(column.dtype, pl.Array) else column
    if isinstance(lists.dtype, pl.List) and (lists.list.len() == 1).all():
        return lists.list.first()
    return column
