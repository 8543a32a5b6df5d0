"""Both JSON parsers against the standard library's."""

import json
import math
from importlib.machinery import ModuleSpec

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from monitor.decode.json_text import WHOLE_JSON, JsonParser
from monitor.decode.objects import from_objects, to_bytes
from monitor.decode.values import BOOL, FLOAT, INT, LIST, MAP, STRING
from monitor.native import yyjson

LONG = "a key that is longer than sixteen bytes"
KEYS = st.sampled_from(["a", "b", "é", 'q"', "12345678", "123456789", LONG, LONG.upper()])
SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text()
NODES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner))


def plain(values):
    """Back to Python objects."""
    found = []
    for row in range(len(values)):
        one = values[row : row + 1]
        if one.seen == LIST:
            found.append(plain(one.items()))
        elif one.seen == MAP:
            found.append(dict(zip(*map(plain, one.entries()), strict=True)))
        elif one.seen & STRING:
            found.append(to_bytes(one)[0].decode())
        else:
            number = np.uint64 if one.sizes[0] else np.int64
            read = {BOOL: bool(one.data[0]), INT: one.data.view(number).item()}
            found.append((read | {FLOAT: one.data.view(np.float64).item()}).get(one.seen))
    return found


def canonical(node):
    """Text, so that NaN equals itself and 1 is not True. Empty text is null."""
    if isinstance(node, dict):
        return {key: canonical(value) for key, value in node.items()}
    if isinstance(node, list):
        return [canonical(item) for item in node]
    return repr(None if node == "" else node)


@pytest.fixture(params=["with yyjson", "without"])
def parser(request, monkeypatch):
    if request.param == "without":
        monkeypatch.setattr(yyjson, "is_usable", lambda: False)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(NODES, max_size=6), st.booleans(), st.sampled_from([None, 1]))
def test_documents_and_members_are_what_was_written(parser, nodes, escaped, indent):
    texts = from_objects(
        [json.dumps(n, ensure_ascii=escaped, indent=indent).encode() for n in nodes]
    )
    whole = WHOLE_JSON.members(texts)[()]
    assert canonical(plain(whole)) == canonical(nodes)
    names = ["a", "é", "123456789", LONG]
    _, *members = JsonParser(dict.fromkeys(names)).members(texts).values()
    for name, column in zip(names, members, strict=True):
        expected = [node.get(name) if isinstance(node, dict) else None for node in nodes]
        assert canonical(plain(column)) == canonical(expected)


def test_odd_texts_are_read_alike_and_leave_their_neighbours_alone(parser):
    wide = {f"key{n}": n for n in range(3000)}
    cases = [
        (b'{"a": 1, "a": 2}', 2),
        (b'{"a": {"b": 1, "c": 2, "b": 3}}', {"b": 3, "c": 2}),
        (b'{"a": 123456789012345678901234567890}', "123456789012345678901234567890"),
        (b'{"a": 1e999}', math.inf),
        (b'\xef\xbb\xbf{"a": "marked"}', "marked"),
        (b'{"a": "\\ud800"}', "\\ud800"),
        (b'{"a": 5, "unused": "latin \xe9"}', 5),
        (b'{"a": 5} {"a": 6}', None),
        (b'{"a": [1, 2', None),
        (b"", None),
        (json.dumps({"a": wide}).encode(), wide),
    ]
    texts = [text for odd, _ in cases for text in (odd, b'{"a": ["x", 0.5]}')]
    _, column = JsonParser({"a": None}).members(from_objects(texts)).values()
    assert plain(column) == [value for _, own in cases for value in (own, ["x", 0.5])]


def test_lists_that_grow_through_a_batch_all_find_room(parser):
    lists = [list(range(size**3)) for size in range(20)]
    texts = from_objects([json.dumps({"a": own}) for own in lists])
    column = JsonParser({"a": None}).members(texts)["a",]
    assert column.sizes.tolist() == list(map(len, lists))
    assert column.items().data.tolist() == [item for own in lists for item in own]


@pytest.fixture
def untested():
    """yyjson as a new process finds it."""
    pytest.importorskip("cyyjson")
    yyjson.is_usable.cache_clear()
    yield
    yyjson.is_usable.cache_clear()


def test_the_installed_library_passes_the_self_test(untested, caplog):
    assert yyjson.is_usable()
    assert not caplog.records


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("_FUNCTIONS", ("yyjson_alc_pool_init", "yyjson_renamed"), "yyjson_renamed"),
        ("_TAG_BITS", 16, "not laid out as expected"),
        ("_TRUE", 3, "not laid out as expected"),
        ("_ALLOCATOR_WORDS", 3, "not laid out as expected"),
        ("_FLAGS", 0, "not laid out as expected"),  # the sample is then not parsed at all
        ("find_spec", lambda _: ModuleSpec("cyyjson", None, origin=__file__), "test_yyjson.py"),
    ],
)
def test_a_library_that_is_not_as_expected_leaves_json_to_msgspec(
    untested, monkeypatch, caplog, name, value, cause
):
    monkeypatch.setattr(yyjson, name, value)
    monkeypatch.delattr(yyjson, "_read")
    _, column = JsonParser({"a": None}).members(from_objects([b'{"a": [1, "x"]}', b"{"])).values()
    assert plain(column) == [[1, "x"], None]
    [record] = caplog.records
    assert "without yyjson" in record.message and cause in record.message
