"""Turns the originals of events into tables whose columns are the fields."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from monitor.core.columns import Array, Categories, Columns, offsets_of
from monitor.core.events import ORIGINAL

# Holds, as a JSON object, the values that do not have their column's type. Usually it is null.
MISFITS = "_other"
_WIDEST = 256
TYPES: dict[str, pl.DataType] = {
    "number": pl.Float64(),
    "text": pl.String(),
    "list of numbers": pl.List(pl.Float64),
    "list of text": pl.List(pl.String),
    "map": pl.Map(pl.String, pl.Float64),
}

# A field's values, with a series for each of TYPES that occurs. A row is in one of them at most.
Shapes = dict[str, pl.Series]


def pieces_by_field(columns: Columns) -> dict[str, dict[str, Any]]:
    fields: dict[str, dict[str, Any]] = {}
    for key, column in columns.items():
        if key.startswith(ORIGINAL):
            piece, _, field = key.removeprefix(ORIGINAL).partition(".")
            fields.setdefault(field, {})[piece] = column
    return fields


def shapes_by_field(columns: Columns) -> dict[str, Shapes]:
    return {field: _shapes(pieces) for field, pieces in pieces_by_field(columns).items()}


def commonest_types(batches: Iterable[Mapping[str, Shapes]]) -> dict[str, str]:
    """For each field that has values, the type of most of them."""
    counts: dict[str, dict[str, int]] = {}
    for field, shapes in itertools.chain.from_iterable(batch.items() for batch in batches):
        for name, series in shapes.items():
            own = counts.setdefault(field, {})
            own[name] = own.get(name, 0) + series.count()
    return {field: max(own, key=own.__getitem__) for field, own in counts.items()}


def to_table(times: Array, fields: Mapping[str, Shapes], types: Mapping[str, str]) -> pl.DataFrame:
    """A column for `timestamp`, for each field in `types`, and for MISFITS."""
    columns = {"timestamp": instants(times)}
    misfits: dict[str, list[pl.Expr]] = {}
    for field, wanted in types.items():
        shapes = dict(fields.get(field, {}))
        column = shapes.pop(wanted, None)
        if column is None:
            column = _nulls(wanted, len(times))
        if wanted == "text" and "number" in shapes:
            column = column.fill_null(shapes.pop("number").cast(pl.String).str.strip_suffix(".0"))
        columns[field] = column
        if shapes:
            misfits[field] = [_member(series.alias(field)) for series in shapes.values()]
    if not misfits:
        return pl.DataFrame({**columns, MISFITS: _nulls("text", len(times))})
    members = pl.concat_str(map(pl.coalesce, misfits.values()), separator=",", ignore_nulls=True)
    members = pl.when(members != "").then(pl.format("{{{}}}", members))
    return pl.DataFrame(columns).with_columns(members.alias(MISFITS))


def _nulls(kind: str, count: int) -> pl.Series:
    return pl.Series(dtype=TYPES[kind]).clear(count)


def _member(series: pl.Series) -> pl.Expr:
    """`"name":value` in JSON, or null where there is no value."""
    text = (
        pl.struct(pl.lit(series)).struct.json_encode().str.strip_prefix("{").str.strip_suffix("}")
    )
    return pl.when(pl.lit(series).is_not_null()).then(text)


def _shapes(pieces: Mapping[str, Any]) -> Shapes:
    shapes = {}
    if "part0" in pieces:
        shapes["text"] = _id([pieces[f"part{place}"].values for place in range(len(pieces))])
    if "number" in pieces:
        shapes["number"] = _numbers(pieces["number"])
    if "text" in pieces:
        shapes["text"] = text_series(pieces["text"])
    if "list_numbers" in pieces:
        shapes["list of numbers"] = nested(_numbers(pieces["list_numbers"].values), pieces["list"])
    if "list_texts" in pieces:
        shapes["list of text"] = nested(split_texts(pieces["list_texts"].values), pieces["list"])
    if "map" in pieces:
        keys, contents = pieces["map_keys"].values, pieces["map_numbers"].values
        entries = pl.DataFrame({"key": split_texts(keys), "value": _numbers(contents)}).to_struct()
        shapes["map"] = nested(entries, pieces["map"]).cast(TYPES["map"])
    return shapes


def text_series(column: Categories) -> pl.Series:
    return pl.Series([name or None for name in column.names], dtype=pl.String).gather(column.codes)


def instants(times: Array) -> pl.Series:
    return pl.Series(times).cast(pl.Datetime("us", "UTC"))


def _numbers(floats: Array) -> pl.Series:
    return pl.Series(floats, nan_to_null=True)


def split_texts(text: Array) -> pl.Series:
    """The texts in bytes where each is followed by a zero."""
    width = int(text[:_WIDEST].argmin()) + 1 if len(text) else 1
    if width > 1 and not len(text) % width and text.max() < 0x80:  # as with UUIDs; it is quicker
        rows = text.reshape(-1, width)
        if not rows[:, -1].any() and np.count_nonzero(text) == len(text) - len(rows):
            lists = pl.Series(rows[:, :-1].copy()).cast(pl.List(pl.UInt8))
            return lists.cast(pl.Binary).cast(pl.String)
    whole = pl.Series([str(text.data, "utf-8", "backslashreplace")])
    return whole.str.split("\0").explode(empty_as_null=False)[:-1]


def nested(items: pl.Series, lengths: Array) -> pl.Series:
    """Lists of these lengths, or null for -1, from their items end to end."""
    sizes = lengths.clip(0)
    spans = pl.DataFrame({"start": offsets_of(sizes)[:-1], "size": sizes, "given": lengths >= 0})
    lists = pl.lit(items).implode().list.slice("start", "size")
    return spans.select(pl.when("given").then(lists)).to_series()


def _id(parts: Sequence[Array]) -> pl.Series:
    """One text for each id, equal where the hashes are. The parts of a composite are `a|b`."""
    texts = []
    for part in parts:
        text = split_texts(part)
        if (part == ord(".")).any():  # 7.0 is 7
            text = text.str.replace(r"^(-?(?:0|[1-9][0-9]*))\.0+$", "$1")
        blank = not part[0] or (~np.logical_or(part[1:], part[:-1])).any()
        texts.append(text.replace("", None) if blank else text)
    if len(texts) == 1:
        return texts[0]

    def joined(some: Sequence[pl.Series]) -> pl.Expr:
        escaped = (pl.lit(text).str.replace_all(r"[\\|]", r"\$0") for text in some)
        return pl.concat_str(escaped, separator="|") if len(some) > 1 else pl.lit(some[0])

    # A last part of 0 adds nothing to an id.
    whole = pl.when(pl.lit(texts[-1]) == "0").then(joined(texts[:-1])).otherwise(joined(texts))
    return pl.select(whole).to_series()
