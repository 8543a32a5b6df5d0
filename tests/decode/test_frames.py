"""Frames give the same events as the same rows in JSON."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import polars as pl
import pytest

from tests.decode.support import column, decode, decode_frame, id_hash


@pytest.mark.parametrize(
    ("ids", "text"),
    [
        (pl.Series([7, None], dtype=pl.Int8), "7"),
        (pl.Series([7.0, None], dtype=pl.Float32), "7"),
        (pl.Series(["7.0", ""]), "7"),
        (pl.Series([b"7", None]), "7"),
        (pl.Series([Decimal("7.00"), None]), "7"),
        (pl.Series(["007", None], dtype=pl.Categorical), "007"),
        (pl.Series(["é", None], dtype=pl.Enum(["x", "é"])), "é"),
        (pl.Series([2**64 - 1, None], dtype=pl.UInt64), str(2**64 - 1)),
        (pl.Series([10**30, None], dtype=pl.Int128), str(10**30)),
    ],
)
def test_ids_of_every_dtype(ids, text):
    frame = pl.DataFrame({"id": ids.reverse(), "score": 0.5})
    assert column(decode_frame(frame), "id") == ["missing_field", id_hash(text)]


def test_csv_text():
    rows = [("1", "0.25", "1.0", "3"), ("2", "1e0", "TRUE", "x"), ("3", "é", "0", None)]
    frame = pl.DataFrame(rows, ["id", "score", "label", "f"], orient="row")
    typed = [
        {"id": 1, "score": 0.25, "label": 1, "f": 3},
        {"id": 2, "score": 1, "label": 1, "f": "x"},
    ]
    model = {"feedback": [], "features": ["f"]}
    assert decode_frame(frame, **model) == [*decode(typed, from_files=True, **model), "wrong_type"]


CHANCES = [{"a": 0.25, "b": 0.75}, None, {"a": 1.0, "b": None}, {"a": 1.0, "b": 0.0}]
LISTS = [each and list(each.values()) for each in CHANCES]


@pytest.mark.parametrize(
    "chances",
    [
        pl.Series(CHANCES),
        pl.Series(CHANCES, dtype=pl.Map(pl.String, pl.Float64)),
        pl.Series(LISTS),
        pl.Series(LISTS, dtype=pl.Array(pl.Float32, 2)),
        pl.Series(CHANCES).struct.json_encode().replace("null", None),
    ],
)
def test_probabilities_of_every_dtype(chances):
    frame = pl.DataFrame({"id": 1, "probabilities": chances})
    typed = [{"id": 1, "probabilities": each} for each in CHANCES]
    expected = decode(typed, "multiclass", from_files=True, classes=["a", "b"])
    assert column(expected, "prediction") == ["b", "missing_field", "wrong_type", "a"]
    assert decode_frame(frame, "multiclass", classes=["a", "b"]) == expected
    assert decode_frame(frame[1:], "multiclass", classes=["a", "b"]) == expected[1:]


def test_nested_columns():
    rows = [
        {"request": {"id": 1}, "hits": [{"sku": "a", "n": [1]}, {"sku": "b", "n": []}]},
        {"request": None, "hits": None},
        {"request": {"id": 3}, "hits": []},
    ]
    stream = {"fields": {"id": "request.id", "items": "hits[*].sku"}}
    found = decode_frame(pl.DataFrame(rows), "ranking", predictions=stream)
    assert found == decode(rows, "ranking", from_files=True, predictions=stream)
    assert [len(found[0]["items"]), found[1], found[2]["items"]] == [2, "missing_field", []]


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_datetimes(unit):
    moments = [
        datetime(2024, 1, 1, tzinfo=timezone(timedelta(hours=2))),
        datetime.fromtimestamp(9, UTC),
    ]
    stamps = pl.Series([*moments, None, datetime(1960, 1, 1, tzinfo=UTC)]).dt.cast_time_unit(unit)
    frame = pl.DataFrame(
        {"id": 1, "score": 1, "timestamp": stamps.dt.convert_time_zone("Asia/Tokyo")}
    )
    expected = [moment.timestamp() * 10**6 for moment in moments]
    assert column(decode_frame(frame), "time") == [*expected, "missing_field", "bad_timestamp"]


def test_dates_and_durations():
    frame = pl.DataFrame(
        {"id": 1, "label": [timedelta(minutes=1.5)], "timestamp": date(1970, 1, 2)}
    )
    [found] = decode_frame(frame, "regression", "feedback")
    assert (found["label"], found["time"]) == (90, 86_400 * 10**6)
