"""A value means the same in every format."""

import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.decode.literals import parse_literal
from monitor.sources.files import read_rows
from tests.decode.support import column, decode, decoder, events, id_hash, item_hash, results

WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "parquet": lambda frame, path: frame.to_parquet(path),
}


@pytest.fixture(params=WRITERS)
def read(request, tmp_path):
    """Writes columns with pandas, and gives each row's event or its reason for being rejected."""

    def run(columns, task="binary", stream="predictions", **model):
        frame = pd.DataFrame(columns)
        WRITERS[request.param](frame, path := tmp_path / f"rows.{request.param}")
        reader = decoder(task, stream, from_files=True, **model)
        [table] = read_rows([path], reader.columns)
        return results(table.decode(reader, None)[0], len(frame))

    return run


@pytest.mark.parametrize(
    ("given", "feature", "slices"),
    [
        ([True, False], ["true", "false"], ["true", "false"]),
        (["01", "10", "0.5", "0"], ["01", 10, 0.5, 0], ["01", "10", "0.5", "0"]),
        (["3", "4+", "18-25"], [3, "4+", "18-25"], ["3", "4+", "18-25"]),
        ([3, None], [3, None], ["3", "__missing__"]),
        (["NA", "null", "x"], [None, None, "x"], ["NA", "__missing__", "x"]),
        (["25%", "$1,200.50", "n/a"], [0.25, 1200.5, None], ["25%", "$1,200.50", "__missing__"]),
    ],
)
def test_features_and_segments(read, given, feature, slices):
    found = read({"id": 1, "score": 0.5, "f": given, "s": given}, features=["f"], segments=["s"])
    assert [each.get("number.f", each.get("text.f")) for each in found] == feature
    assert not any("number.f" in each and "text.f" in each for each in found)
    assert column(found, "segment.s") == slices


def test_marks_for_no_value_are_not_classes_unless_they_are_listed(read):
    rows = {"id": 1, "label": ["NA", "None", "nan", "#REF!", None, "none", "-"]}
    found = read(rows, "multiclass", "feedback")
    assert column(found, "label") == [*["missing_field"] * 5, "none", "-"]
    found = read(rows, "multiclass", "feedback", classes=["None", "Mild"])
    assert column(found, "label")[:2] == ["missing_field", "None"]


def test_a_mark_gets_the_default_label(read):
    found = read({"score": 0.5, "label": ["NA", "1"]}, feedback=[], default_label=0)
    assert column(found, "labelled") == [False, None]


def test_a_probability_is_clipped_only_within_a_rounding_error(read):
    found = read({"id": 1, "score": [1.00001, -1e-7, 1.01, -0.01, 0.5]})
    assert column(found, "score") == [1, 0, "out_of_range", "out_of_range", 0.5]


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-13 14:05:00 UTC",
        "2024-03-13T14:05:00Z[UTC]",
        "2024-03-13T15:05+01:00[Europe/Paris]",
        "2024-03-13 15:05:00 +0100 CET",
        "Wed, 13 Mar 2024 14:05:00 GMT",
        "Wed Mar 13 2024 15:05:00 GMT+0100 (Central European Standard Time)",
        "Wed Mar 13 14:05:00 UTC 2024",
        "13/Mar/2024:14:05:00 +0000",
        "3/13/24 2:05\u202fPM",
        "13.03.2024 14:05",
        "20240313140500",
        20240313140500,
    ],
)
def test_times(read, text):
    [found] = read({"id": 1, "score": 1, "timestamp": [text]})
    assert found["time"] == datetime(2024, 3, 13, 14, 5, tzinfo=UTC).timestamp() * 1e6


def test_a_file_settles_the_order_of_day_and_month_and_a_topic_does_not(read):
    days = ["02/03/2024", "13/03/2024"]
    found = read({"id": 1, "score": 1, "timestamp": days})
    assert column(found, "time") == column(
        read({"id": 1, "score": 1, "timestamp": [20240302, 20240313]}), "time"
    )
    assert found[0]["time"] == datetime(2024, 3, 2, tzinfo=UTC).timestamp() * 1e6
    batch = [{"id": 1, "score": 1, "at": day} for day in days]
    assert decode(batch, predictions={"fields": {"timestamp": "at"}}) == ["bad_timestamp"] * 2


def test_an_id_in_scientific_notation_joins_only_if_it_is_exact(read):
    exact = {"1e+05": "100000", "1.2e+07": "12000000", "1.2345678E7": "12345678"}
    exact |= {"1.234567e+06": "1234567", "12e3": "12e3", "1.2.3": "1.2.3"}
    lost = ["1.23457E+11", "1.2E+11", "1.23457e+06", "1e+18", "1.234567890123456789e+18"]
    found = read({"id": [*exact, *lost], "score": 1})
    assert column(found, "id") == [*map(id_hash, exact.values()), *["out_of_range"] * len(lost)]


def test_printed_lists_are_read_or_refused(read):
    readable = ["['a', 'b']", "['a' 'b']", "('a', 'b')", "array(['a', 'b'], dtype='<U1')"]
    readable += ["[np.str_('a'), np.str_('b')]", "{'a': 1, 'b': 1}"]
    refused = ["['a' 'b' ... 'z']", "[a, b]", "{a,b}", "{a}", "[A]", 'c("a", "b")']
    single = ["Heat (1995)", "{A1-B2}"]
    found = read({"items": "[1 2]", "label": readable + refused + single}, "ranking", feedback=[])
    assert found[0]["items"] == [item_hash("1"), item_hash("2")]
    assert column(found, "judged") == [
        *[[item_hash("a"), item_hash("b")]] * len(readable),
        *["wrong_type"] * len(refused),
        *([item_hash(item)] for item in single),
    ]
    found = read({"id": 1, "label": ["['cat']", "[UNK]", "(0, 10]"]}, "multiclass", "feedback")
    assert column(found, "label") == ["wrong_type", "[UNK]", "(0, 10]"]
    found = read({"id": 1, "label": ["np.int64(1)", "b'a'", "5'"]}, "multiclass", "feedback")
    assert column(found, "label") == ["wrong_type", "wrong_type", "5'"]


@given(st.lists(st.text().map(lambda text: f"{text}.")) | st.lists(st.integers(-(2**62), 2**62)))
def test_what_python_and_numpy_print_reads_back(items):
    array = np.array(items)
    for text in (repr(items), str(array), repr(array), repr(list(array))):
        assert parse_literal(text) == items, text


def test_a_field_can_be_switched_off():
    stream = {"fields": {"weight": None, "timestamp": None}}
    reader = decoder(from_files=True, predictions=stream)
    frame = pl.DataFrame({"id": 1, "score": 0.5, "weight": 80, "timestamp": "noon"})
    [event] = events(reader.decode_frame(frame, None, str)[0])
    assert "weight" not in event and "weight" not in reader.columns.roles


@pytest.mark.parametrize("odd", ["NaN", '"\\ud800"', '{"a": 1, "a": 2}', "nonsense"])
def test_a_message_of_countless_lists_is_refused_unparsed(odd, monkeypatch):
    nested = ",".join([f"[{','.join(['[[]]'] * 1000)}]"] * 300)
    batch = [f'{{"id": 1, "score": [{odd}, {nested}]}}'.encode(), {"id": 2, "score": 0.5}]
    monkeypatch.setattr(json, "loads", None)
    huge, usual = decode(batch)
    assert huge == "too_large" and usual["score"] == 0.5


NESTED = st.recursive(
    st.sampled_from(["1", "2.5", "null", '"x"', "[1]", '"{\\"a\\":3}"', "1" * 30]),
    lambda inner: st.lists(st.tuples(st.sampled_from(["a", "b", "a" * 17]), inner), max_size=4).map(
        lambda pairs: "{" + ",".join(f'"{key}":{value}' for key, value in pairs) + "}"
    ),
)


@given(st.lists(NESTED, min_size=1, max_size=5))
def test_nested_members_are_those_that_python_finds(texts):
    def follow(value, route):
        for key in route:
            value = json.loads(value) if str(value).startswith('{"') else value
            value = value.get(key) if isinstance(value, dict) else None
        return float(value) if isinstance(value, int | float) else None

    routes = ["a", "b.a", "b.b.a", f"{'a' * 17}.b", f"{'a' * 8}b{'a' * 8}"]
    batch = [f'{{"id":1,"score":1,"f":{text}}}'.encode() for text in texts]
    found = decode(batch, features={f"f.{route}": "numeric" for route in routes})
    for route in routes:
        expected = [follow(json.loads(text), route.split(".")) for text in texts]
        assert column(found, f"number.f.{route}") == expected
