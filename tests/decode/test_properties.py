"""The decoder against a plain reference, on seeded batches of good and spoilt messages."""

import json
import random
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.core.notation import TimeNotation
from monitor.core.times import NEVER
from monitor.decode import values
from monitor.decode.hashing import hashes
from monitor.decode.json_text import extents_of
from monitor.decode.names import categories, spell
from monitor.decode.objects import from_objects
from monitor.decode.timestamps import timestamps
from tests.decode import reference
from tests.decode.support import decode, id_hash

NAN, INF = float("nan"), float("inf")
NAMES = ["a", "b", 7, "7", 7.0, "7.00", "007", -3, 1.5, True, "é\n", "\ud800", 2**63 + 1, 10**25]
ODD = [None, "", " ", "x", "0.25", "nan", NAN, INF, -1, 2, 1e31, 1e17, False, [], [1], {}, {"a": 1}]
ODD += ['["a", 1]', '{"a": 0.5}', "[", [None], [[1]], {"": 1}, {"a": "x"}, {"a": 0}, [0, 0, 0]]
TIMES = [1700000000, 1700000000123, 1700000000123456, 1700000000123456789, 1700000000.25, 5]
TIMES += ["1700000000123456789", "2024-02-29T23:59:59Z", "2024-01-02T03:04:05.5+01:00", 10**10]
TIMES += ["2024-01-02 03:04:05", "2024-01-02", "2023-02-29T00:00:00Z", "1969-12-31T23:59:59Z"]
TIMES += ["2024-01-02T03:04:05.123456789-0330", "2024-01-02T03:04", "2100-03-01T00:00:00.5Z"]
# Pieces that could join into valid JSON if messages were parsed end to end.
BROKEN = [None, b"", b" ", b"{", b"}", b"]", b",", b'{"id":1,"x":', b'{"id":1,"x":[{}', b'{"a":"}']
BROKEN += [b"{}]}", b'{"}', b"5", b"null", b"\xff\xfe", b"{bad}", b"[]", b"{}", b'{"id":1e999}']


def document(rng, task):
    def scores():
        return rng.choice([rng.random(), 0.5, 0, 1])

    classes = {"binary": [0, 1, True, "No", "1.0"], "multiclass": ["a", "b", 7, "7", "cat"]}
    outcomes = classes.get(task, [1.5, -2, "3e2", 2**63 + 5])
    fields = {
        "id": rng.choice([*NAMES, rng.getrandbits(60), f"{rng.getrandbits(200):x}"]),
        "version": rng.choice([None, *NAMES]),
        "weight": rng.choice([None, None, 2, 0.5, 0]),
        "place": rng.choice([None, *NAMES]),
        "feature": rng.choice([None, 1, 2.5, "a", "12", True]),
        "kind": rng.choice(["a", "a", 7.0, "b"]),
        "at": rng.choice(TIMES),
        "score": scores(),
        "prediction": rng.choice([None, *outcomes]),
        "label": rng.choice(outcomes),
        "probabilities": rng.choice(
            [[scores() for _ in range(3)], {n: scores() for n in rng.sample(["a", "b", "7"], 2)}]
        ),
        "items": rng.choice([rng.sample(NAMES, rng.randrange(5))] * 3 + [{"a": 2, "7": 0}]),
        "item": rng.choice([None, *NAMES]),
        "relevance": rng.choice([None, 3]),
        "unused": rng.choice([*ODD[:4], {"id": [{"id": 3}]}, "}\n{"]),
    }
    for name in rng.sample(list(fields), rng.choice([0, 0, 1, 3])):
        fields[name] = rng.choice(ODD)
    fields["inner"] = rng.choice([{"id": fields["id"]}] * 5 + [json.dumps({"id": 4}), [1], 3])
    return {name: fields[name] for name in rng.sample(list(fields), len(fields) - rng.randrange(2))}


def message(rng, task, spoilt):
    text = json.dumps(document(rng, task), indent=rng.choice([None, None, 2])).encode()
    if rng.random() >= spoilt:
        return text
    cut = rng.randrange(len(text))
    return rng.choice([*BROKEN, text[:cut], text[cut:], text + text, text + b"\n" + text])


@pytest.mark.parametrize("stream", ["predictions", "feedback"])
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression", "ranking"])
def test_each_message_decodes_as_it_would_alone(task, stream, monkeypatch):
    monkeypatch.setattr(values, "_CHUNK_BYTES", 3000)
    rng, seen = random.Random(task + stream), set()
    for _ in range(120):
        settings = {"fields": {}, "where": rng.choice([{}, {"kind": ["a", "7"]}])}
        for name, path in (("id", "inner.id"), ("timestamp", "at")):
            settings["fields"] |= {name: path} if rng.random() < 0.4 else {}
        model = {stream: settings, "segments": ["place"], "features": ["feature"]}
        if task == "multiclass" and rng.random() < 0.5:
            model["classes"] = ["b", "a", "7"]
        spoilt = rng.choice([0, 0.1, 0.6])
        batch = [message(rng, task, spoilt) for _ in range(rng.choice([1, 2, 5, 60]))]
        for each, found in zip(batch, decode(batch, task, stream, **model), strict=True):
            assert found == reference.read(each, task, stream, model), each
            seen.add(found if isinstance(found, str) else "accepted")
    assert seen >= {"accepted", "filtered", "unreadable", "wrong_type", "out_of_range"}


@given(st.lists(st.text(min_size=1) | st.text("-.01", min_size=1) | st.integers()))
def test_the_hash_is_murmur3_of_the_spelling(ids):
    assert list(map(tuple, hashes(from_objects(ids)).tolist())) == [
        id_hash(spell(each)) for each in ids
    ]


def extent(node):
    if not isinstance(node, list | dict):
        return 0, 0
    inner = [(0, 0), *map(extent, node.values() if isinstance(node, dict) else node)]
    own = len(node) if isinstance(node, list) else 0
    return 1 + max(depth for depth, _ in inner), max(own, *(items for _, items in inner))


TRICKY = st.text('[]{},"\\a', max_size=4)


@given(st.recursive(TRICKY | st.integers(), lambda x: st.lists(x) | st.dictionaries(TRICKY, x)))
def test_limits_see_through_strings(node):
    found = extents_of(from_objects([json.dumps(node)]), 2, 3)[:2, 0]
    assert np.array_equal(found > (2, 3), np.array(extent(node)) > (2, 3))


ZONES = st.integers(-1439, 1439).map(lambda minutes: timezone(timedelta(minutes=minutes)))


@given(st.datetimes(datetime(1970, 1, 2), datetime(2199, 12, 30), timezones=ZONES), st.data())
def test_iso_times_agree_with_the_standard_library(moment, data):
    precision = data.draw(st.sampled_from(["minutes", "seconds", "milliseconds", "microseconds"]))
    text = moment.isoformat(data.draw(st.sampled_from("T ")), precision)
    place = data.draw(st.integers(0, len(text) - 1))
    spoilt = text[:place] + data.draw(st.sampled_from(["x", "\0", "é"])) + text[place + 1 :]
    since = datetime.fromisoformat(text) - datetime.fromtimestamp(0, UTC)
    assert timestamps(from_objects([text, spoilt]), TimeNotation()).tolist() == [
        since // timedelta(microseconds=1),
        NEVER,
    ]


def test_many_distinct_names_keep_their_codes():
    rng = random.Random(0)
    given = [rng.choice([str, int, float])(rng.randrange(5000)) for _ in range(20_000)]
    found = categories(from_objects(given))
    assert [found.names[code] for code in found.codes] == [spell(each) for each in given]
