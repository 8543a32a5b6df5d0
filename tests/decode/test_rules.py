"""Field mapping, the rules of each field, and limits."""

import json

import pytest

from monitor.config import parse_config
from monitor.core.errors import ConfigError
from monitor.core.times import HOUR, MINUTE, NEVER
from monitor.decode import Decoder, read_documents
from tests.decode.support import (
    RECORDED,
    column,
    decode,
    decoder,
    events,
    id_hash,
    item_hash,
    messages,
)

GOOD = {"id": 1, "score": 0.5}


def details(values, *arguments, **model):
    [decoded] = decoder(*arguments, **model).decode(messages(values), None)
    return [reject.detail for reject in decoded.rejects]


def test_the_id_hash_never_changes():
    ids = ["hello", "The quick brown fox jumps over the lazy dog"]
    assert column(decode([{**GOOD, "id": each} for each in ids]), "id") == [
        (0xCBD8A7B341BD9B02, 0x5B1E906A48AE1D19),
        (0xE34BBC7BBC071B6C, 0x7A433CA9C49A9347),
    ]


def test_an_id_has_one_spelling_and_keeps_its_digits():
    ids = [7, 7.0, "7", "7.0", "007", 2**53 + 1, -(2**63), 2**64 - 1, 10**40 + 1]
    expected = ["7", "7", "7", "7", "007", *map(str, ids[5:])]
    assert column(decode([{**GOOD, "id": each} for each in ids]), "id") == [*map(id_hash, expected)]
    assert decode([{**GOOD, "id": 1e17}]) == ["out_of_range"]


@pytest.mark.parametrize("path", ["$key", "$header.x.y-z", "$header.json.json().id"])
def test_an_id_comes_from_the_key_or_a_header(path):
    headers = [
        ("x.y-z", "old"),
        ("nil", None),
        ("json", '{"id": 7}'),
        ("b" * 200, "c"),
        ("x.y-z", "7"),
    ]
    batch = messages([GOOD, GOOD], keys=[b"7", None], headers=[headers, {"x.y": "7"}])
    found = decode(batch, predictions={"fields": {"id": path}})
    assert column(found, "id") == [id_hash("7"), "missing_field"]


def test_composite_ids_do_not_run_together():
    pairs = [("ab", "c"), ("a", "bc"), ("c", "ab"), (7, 1), ("7", 1.0), (7, 0), (7, None)]
    batch = [{**GOOD, "a": a, "b": b} for a, b in pairs]
    found = column(decode(batch, predictions={"fields": {"id": ["a", "b"]}}), "id")
    assert len(set(found[:4])) == 4
    assert found[4:] == [found[3], id_hash("7"), "missing_field"]


@pytest.mark.parametrize(
    ("path", "payload"),
    [
        ("outputs[0].data[1]", {"outputs": [{"data": [0.75, 0.25]}]}),
        ("a[-1]", {"a": [0, 1, 0.25]}),
        ("a.b", {"a.b": 0.25, "a": {"b": 1}}),
        ('a["b.c"]', {"a": {"b.c": 0.25}}),
        ("p [%]", {"p [%]": 0.25}),
        ('say "é"', {'say "é"': 0.25}),
        ("a | b", {"a": None, "b": 0.25}),
        ("a[name=p].v", {"a": [1, {"name": "q", "v": 1}, {"name": "p", "v": 0.25}, {"name": "p"}]}),
        ("a.b.c", {"a": json.dumps({"b": json.dumps({"c": 0.25})})}),
        ("a.base64().p", {"a": "eyJwIjogMC4yNX0="}),
        ("a.csv()[1][1]", {"a": 'x,y\r\n"p,q", 0.25\n'}),
        ("a.tensor()[1][0]", {"a": {"shape": [2, 2], "data": [0, 0, 0.25, 0]}}),
        ("a.tensor()[1][0]", {"a": {"shape": [2, 2], "data": [[0, 0], [0.25, 0]]}}),
        ("a.only()", {"a": [0.25]}),
    ],
)
def test_paths(path, payload):
    others = [
        {"id": 2},
        {"id": 3, "a": "?", "outputs": 5},
        {"id": 4, "a": {"shape": [9], "data": [1]}},
    ]
    found = decode(
        [others[0], {"id": 1, **payload}, *others[1:]], predictions={"fields": {"score": path}}
    )
    assert [each["score"] if isinstance(each, dict) else None for each in found] == [
        None,
        0.25,
        None,
        None,
    ]


def test_only_the_good_ones_count():
    batch = [GOOD, None, b"", b"{bad", {"id": 1, "score": float("nan")}, b"\xff", GOOD]
    reasons = ["empty", "empty", "unreadable", "out_of_range", "unreadable"]
    assert column(decode(batch), "score") == [0.5, *reasons, 0.5]


@pytest.mark.parametrize("glue", [b"", b" ", b"\n", b","])
def test_one_message_is_never_two_rows_and_never_swallows_the_next(glue):
    good = json.dumps(GOOD).encode()
    twice, opens, closes = good + glue + good, b'{"id":1,"score":0.5,"x":[{}', b"{}]}"
    for batch in ([twice], [opens, closes], [twice, opens, closes], [twice, b"", b" "]):
        assert set(decode([*batch, good])[:-1]) <= {"unreadable", "empty"}


def test_details_name_the_field_and_the_fix_but_not_the_value():
    batch = [{"id": 1, "p": 4321.5}, {"id": 1, "prediction": "secret"}, {"secret": 1}]
    found = details(batch, predictions={"fields": {"score": "p"}})
    assert "`score` (at `p`) is outside 0 to 1" in found[1] and "score_type: raw" in found[1]
    assert "`id` is missing" in found[0] and "`classes`" in found[2]
    assert not any(value in " ".join(found) for value in ("secret", "4321"))


def test_a_served_prediction_wins_and_thresholds_follow_versions():
    batch = [{**GOOD, "score": 0.3, "prediction": "YES"}]
    batch += [{**GOOD, "score": 0.3, "version": version} for version in ("a", "2.0", "other")]
    assert column(decode(batch, threshold={"a": 0.3, 2.0: 0.1}), "prediction") == [1, 1, 1, 0]
    assert column(
        decode([{**GOOD, "score": -1.5}], score_type="raw", threshold=-2), "prediction"
    ) == [1]


def test_a_column_mapped_to_one_field_is_not_also_read_under_its_own_name():
    [found] = decode(
        [{"id": 1, "prediction": 0.25}], predictions={"fields": {"score": "prediction"}}
    )
    assert (found["score"], found["prediction"]) == (0.25, 0)
    stream = {"fields": {"prediction": "label"}}
    assert decode([{"label": 1}], predictions=stream, feedback=[]) == ["missing_field"]
    stream = {"fields": {"version": "arm"}}
    [found] = decode([{**GOOD, "arm": "b"}], predictions=stream, segments=["arm"])
    assert found["version"] == found["segment.arm"] == "b"


def test_nesting_past_what_python_can_hold_spoils_only_its_message():
    batch = [b'{"id":1,"score":%s}' % (b"[" * n + b"]" * n) for n in (*range(850, 1050), 10**5)]
    *deep, good = decode([*batch, GOOD], limits={"depth": 10**6})
    assert set(deep) <= {"wrong_type", "unreadable"} and good["score"] == 0.5


def test_other_labels_are_rejected_and_never_negative():
    labels = [{"id": 1, "label": label} for label in ("ok", "fraud", "Fraud", 1, None)]
    found = decode(labels, stream="feedback", classes=["ok", "fraud"])
    assert column(found, "label") == [0, 1, "unknown_class", "unknown_class", "missing_field"]


def test_a_class_has_one_spelling():
    labels = [{"id": 1, "label": label} for label in (7, "7", 7.0, "cat")]
    for model in ({}, {"classes": [7, "cat"]}):
        found = decode(labels, "multiclass", "feedback", **model)
        assert column(found, "label") == ["7", "7", "7", "cat"]


def test_one_column_for_each_class():
    batch = [{"id": 1, "p": 0.2, "q": 0.8}, {"id": 1, "p": 0.2}, {"id": 1, "prediction": "a"}]
    stream = {"fields": {"probabilities": ["p", "q"]}}
    found = decode(batch, "multiclass", classes=["a", "b"], predictions=stream)
    assert column(found, "prediction") == ["b", "missing_field", "a"]
    assert found[0]["probabilities"] == {"a": 0.2, "b": 0.8}


def test_a_map_with_too_many_classes_takes_no_place_from_its_neighbour():
    wide = {"id": 1, "probabilities": dict.fromkeys("abcd", 0.25)}
    good = {"id": 2, "probabilities": {"y": 0.4, "z": 0.6}}
    found = decode([wide, good], "multiclass", limits={"classes": 3})
    assert column(found, "prediction") == ["too_many_classes", "z"]
    assert found[1]["probabilities"] == good["probabilities"]


def test_label_values_are_valid_text_of_bounded_length():
    versions = ["v\ud800", 'a"\n\u2028', "x" * 5000 + "1", "x" * 5000 + "2"]
    found = column(decode([{**GOOD, "version": each} for each in versions]), "version")
    assert found[:2] == ["v\\ud800", 'a"\n\u2028']
    assert len(found[2]) == len(found[3]) == 200 and found[2] != found[3]


def test_an_event_from_next_year_is_rejected():
    times = [RECORDED, RECORDED + 365 * 24 * HOUR, RECORDED + MINUTE, -1]
    found = decode(messages([GOOD] * 4, times=times), now=RECORDED)
    assert column(found, "time") == [RECORDED, "future", RECORDED + MINUTE, "bad_timestamp"]


def test_files_take_their_time_from_the_timestamp_field():
    batch = [{**GOOD, "timestamp": 1600000000}, GOOD]
    assert column(decode(batch, from_files=True), "time") == [1600000000 * 10**6, NEVER]
    assert column(decode(batch), "time") == [RECORDED] * 2


def test_filtered_messages_are_not_validated():
    where = {"env": ["prod", 7], "$header.on": True, "error": None, "user": "$any"}
    good = {**GOOD, "env": "7", "user": 1}
    batch = [good, {"env": "dev"}, b"{bad", b"{bad", {**good, "error": "x"}, {**good, "user": None}]
    headers = [{"on": on} for on in ("True", "true", "false", "true", "true", "true")]
    found = decode(messages(batch, headers=headers), predictions={"where": where})
    assert column(found, "score") == [
        0.5,
        "filtered",
        "filtered",
        "unreadable",
        "filtered",
        "filtered",
    ]


def test_constants_supply_what_events_lack():
    found = decode(
        [{"id": 1}, {"id": 2, "label": 0}],
        stream="feedback",
        feedback={"constants": {"label": "yes"}},
    )
    assert column(found, "label") == [1, 0]


def test_sampling_keeps_the_same_ids_on_every_stream_and_spreads_over_shards():
    batch = [{"id": n, "score": 1, "label": 1} for n in range(4000)]
    kept = [column(decode(batch, stream=s, sample=0.25), "id") for s in ("predictions", "feedback")]
    ids = [each for each in kept[0] if each != "filtered"]
    assert kept[0] == kept[1] and 900 < len(ids) < 1100
    assert len({high >> 60 for _, high in ids}) == len({low & 15 for low, _ in ids}) == 16


def test_default_label_where():
    batch = [{**GOOD, "score": 0.1, "via": "card"}, {**GOOD, "via": "card"}, {**GOOD, "score": 0}]
    found = decode(batch, default_label=0, default_label_where={"prediction": 0, "via": "card"})
    assert column(found, "defaultable") == [True, False, False]


def test_with_no_feedback_stream_the_prediction_carries_the_label():
    batch = [{"score": 1, "label": 1}, GOOD]
    found = decode(batch, feedback=[])
    assert (found[0]["id"], found[0]["label"], found[1]) == ((0, 0), 1, "missing_field")
    assert column(decode(batch, feedback=[], default_label=0), "labelled") == [None, False]
    found = decode(batch, feedback=[], outcomes=[{"name": "sale"}])
    assert column(found, "labelled") == ["missing_field", False]
    found = decode(
        [{"items": ["a"], "label": each} for each in ("a", ["a"], {"a": 1})], "ranking", feedback=[]
    )
    assert column(found, "judged") == [[item_hash("a")]] * 3


def test_outcomes_and_elapsed_time():
    batch = [{"id": 1, "value": -9.5, "event_id": 7}, {"id": 1}, {"id": 1, "value": 1e31}]
    found = decode(batch, stream="sale", outcomes=[{"name": "sale"}])
    assert column(found, "value") == [-9.5, None, "out_of_range"]
    assert column(found, "event_id")[:2] == [item_hash("7"), None]
    found = decode(
        [{"id": 1, "label": 3}],
        "regression",
        "feedback",
        feedback={"fields": {"label": "$elapsed"}},
    )
    assert found == [{"id": id_hash("1"), "time": RECORDED}]


def test_many_rows_in_one_message():
    fields = {"id": "ids[$index]", "score": "$row.p"}
    stream = {"rows": "out", "fields": fields, "where": {"$row.skip": None}}
    rows = [{"p": 0.1}, {"p": 9}, {"skip": 1}, {"p": 0.2}]
    batch = [
        {"out": []},
        {"ids": ["a", "b", "c", "d"], "out": rows, "version": "v"},
        {"out": 1},
        {},
    ]
    [decoded] = decoder(predictions=stream).decode(messages(batch), None)
    assert [(e["id"], e["score"], e["version"]) for e in events(decoded)] == [
        (id_hash("a"), 0.1, "v"),
        (id_hash("d"), 0.2, "v"),
    ]
    reasons = {reject.reason: reject.rows.tolist() for reject in decoded.rejects}
    assert reasons == {"out_of_range": [1], "wrong_type": [2], "missing_field": [3]}
    assert (decoded.filtered, decoded.filtered_rows().tolist()) == (2, [0, 1])


def test_models_and_streams_share_a_topic_each_with_its_own_limits():
    models = [
        {
            "name": name, "task": "binary", "limits": {"depth": depth},
            "predictions": {"where": {"model": name, "kind": "score"}},
            "feedback": {"where": {"kind": "label"}},
        }
        for name, depth in (("a", 2), ("b", 9))
    ]  # fmt: skip
    config = parse_config({"models": models})
    shared = Decoder(config, [(m, *stream) for m in config.models for stream in m.streams])
    batch = [{**GOOD, "model": name, "kind": "score"} for name in "bab"]
    batch.append({"id": 1, "label": 1, "kind": "label", "x": [[[]]]})
    for _ in range(2):
        found = shared.decode(messages(batch), None)
        assert [each.events.rows.tolist() for each in found] == [[1], [], [0, 2], [3]]
        assert [len(each.rejects) for each in found] == [0, 1, 0, 0]


def test_each_limit_is_exact_and_can_be_raised():
    def extra(text):
        return b'{"id":1,"score":0.5,"x":' + text + b"}"

    filler = 2**24 - len(extra(b'""'))
    batch = [extra(b"[" * n + b"]" * n) for n in (63, 64, 10**6)]
    batch += [extra(b"[" + b"0," * (n - 1) + b"0]") for n in (10_000, 10_001)]
    batch += [extra(b'"' + b"[" * n + b'"') for n in (filler, filler + 1)]
    over = "too_large"
    assert column(decode(batch), "score") == [0.5, over, over, 0.5, over, 0.5, over]
    limits = {"depth": 65, "list_items": 10_001, "message_bytes": "17MiB"}
    assert column(decode(batch, limits=limits), "score") == [0.5, 0.5, over, 0.5, 0.5, 0.5, 0.5]
    assert "limits.depth" in details(batch[1:2])[0]


def test_limits_hold_inside_strings():
    batch = [{"id": 1, "items": text} for text in (json.dumps([1] * 10_001), "[" * 10**5)]
    assert decode(batch, "ranking") == ["too_large", "wrong_type"]


@pytest.mark.parametrize(
    ("stream", "message"),
    [
        ({"fields": {"scor": "p"}}, "did you mean 'score'"),
        ({"fields": {"id": "$kee"}}, r"did you mean '\$key'"),
        ({"fields": {"score": "a.jsno()"}}, "did you mean 'json'"),
        ({"fields": {"score": "$row"}}, "has `rows`"),
        ({"fields": {"score": ["a", "b"]}}, "takes one path"),
        ({"schema_prefix": True}, "need `schema_file`"),
    ],
)
def test_settings_that_cannot_work_are_refused(stream, message):
    with pytest.raises(ConfigError, match=message):
        decoder(predictions=stream)


def test_a_sample_can_be_looked_at():
    batch = messages([{"a": {"b": 7.0}, "score": "bad"}, b"{", {"score": 1}])
    mapped = decoder(predictions={"fields": {"id": "a.b"}})
    assert read_documents(batch) == [{"a": {"b": 7.0}, "score": "bad"}, None, {"score": 1}]
    [parsed] = mapped.parse(batch)
    assert (parsed.rows.tolist(), parsed.spellings("id").tolist()) == ([0, 2], ["7", ""])
    assert mapped.columns.required == [("a.b", "a"), ("score", "prediction")]
    assert (mapped.columns.roles["score"], mapped.columns.roles["timestamp"]) == ("number", "time")


def test_a_samples_cells_stay_beside_their_ids_though_some_are_refused():
    batch = messages([{"id": 1, "prediction": "[1, 2]"}, {"id": 2, "prediction": "cat"}])
    [parsed] = decoder("multiclass").parse(batch)
    assert parsed.objects("prediction") == ["[1, 2]", "cat"]
    assert parsed.spellings("id").tolist() == ["1", "2"]
