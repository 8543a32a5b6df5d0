"""Both JSON parsers against the standard library's."""

import json
import math
import random
import struct
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from monitor.decode.json_reader import JsonReader
from monitor.decode.json_text import WHOLE_JSON, JsonParser
from monitor.decode.objects import from_objects, to_bytes
from monitor.decode.values import BOOL, FLOAT, INT, LIST, MAP, STRING, Values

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
        return {key or None: canonical(value) for key, value in node.items()}
    if isinstance(node, list):
        return [canonical(item) for item in node]
    return repr(None if node == "" else node)


@pytest.fixture(params=["the kernel", "msgspec"])
def parser(request, monkeypatch):
    read = JsonReader.read

    def decline(self, source, starts, lengths):
        return read(self, source, starts, 0 * lengths)[0], np.flatnonzero(lengths)

    if request.param == "msgspec":
        monkeypatch.setattr(JsonReader, "read", decline)


def read_by_kernel(texts, routes=()):
    """The last route's value in each text, and which texts were declined."""
    given = from_objects(texts)
    heap, declined = JsonReader(routes).read(given.heap.text, given.data, given.sizes)
    last = Values(*heap[:3], heap)[len(routes) * len(texts) :][: len(texts)]
    return plain(last), set(declined.tolist())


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


def test_numbers_are_exactly_those_of_python():
    rng, texts = random.Random(0), []
    for _ in range(1000):
        anywhere = struct.unpack("d", struct.pack("Q", rng.randrange(1 << 52, 0x7FF << 52)))[0]
        digits = str(rng.randrange(10 ** rng.randint(1, 19)))
        texts += [repr(anywhere), f"{-anywhere:.25e}", repr(float(np.float32(rng.random())))]
        texts += [f"{digits}E{rng.randint(-290, 280):+}", f"-0.{digits:0>12}", digits]
    texts += map(str, [-(2**63), 2**63, 2**64 - 1, 0.0, -0.0, 1.7976931348623157e308, "0e999"])
    found, declined = read_by_kernel(texts)
    assert not declined
    for row in set(range(len(texts))) - declined:
        assert repr(found[row]) == repr(json.loads(texts[row]))


def test_numbers_that_are_hard_to_round_or_to_hold_are_never_misread():
    rng = random.Random(1)
    texts = ["1e23", "9007199254740993.0", "5e-324", "2.2250738585072011e-308", "1.8e308"]
    texts += ["1e-400", "1e18446744073709551617", *map(str, [2**64, -(2**63) - 1, 3 * 10**19])]
    for _ in range(500):
        low = rng.random() * 2.0 ** rng.randint(40, 66)
        middle = (Decimal(low) + Decimal(math.nextafter(low, math.inf))) / 2
        texts += [f"{middle:.{digits}e}" for digits in (16, 17, 18, 19, 26)]
    found, declined = read_by_kernel(texts)
    assert len(declined) < 0.8 * len(texts)
    for row in set(range(len(texts))) - declined:
        assert repr(found[row]) == repr(json.loads(texts[row]))


@pytest.mark.parametrize("routes", [(), [("a",), ("a", "b")], [("unused",)]])
def test_a_damaged_text_is_declined_exactly_when_it_is_not_json(routes):
    """Each comes after a sound one, whose keys are remembered."""
    sound = (
        r'{"c":-10.25e+3, "a" :{"e":[true,false,null,{},[0]],"b":"\n\u00e9\ud83d\ude00é€😀"},'
        f'\n"{LONG * 2}":"{LONG * 2}"}}'
    ).encode()
    marks = b'\0\x1f\t "\\/,:[]{}-+.019edu\x7f\x80\x9f\xbf\xc0\xc2\xe0\xed\xf0\xf4\xf8'
    rng, texts = random.Random(2), [sound[:end] for end in range(1, len(sound))]
    for _ in range(3000):
        at = rng.randrange(len(sound) - 140)
        put = bytes(rng.sample(marks, rng.randint(0, 1)))
        texts.append(sound[:at] + put + sound[at + rng.randint(0, 1) :])
    texts = [text for damaged in texts for text in (sound, damaged)]
    found, declined = read_by_kernel(texts, routes)
    for row, text in enumerate(texts):
        try:
            expected = json.loads(text.decode())
            json.dumps(expected, ensure_ascii=False).encode()  # which refuses a lone surrogate
        except ValueError:
            assert row in declined and found[row] is None, text
            continue
        if row in declined:
            assert not routes and math.isinf(expected["c"]), text
            continue
        for key in routes[-1] if routes else ():
            expected = expected.get(key) if isinstance(expected, dict) else None
        assert canonical(found[row]) == canonical(expected), text


def test_keys_find_their_columns_in_any_order():
    rng, names = random.Random(3), [f"key{n}" for n in range(8)]
    inner = [{name: rng.random() for name in rng.sample(names, 3)} for _ in range(400)]
    nodes = [dict(rng.sample([("in", own), ("key0", 1), ("key1", 2)], 3)) for own in inner]
    found, declined = read_by_kernel(
        list(map(json.dumps, nodes)), [("key0",), ("in",), ("in", "key0")]
    )
    assert not declined and found == [own.get("key0") for own in inner]
