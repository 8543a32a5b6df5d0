"""Each preset, on its example and on the other forms that its format allows."""

import base64
import json
import random
from pathlib import Path
from typing import get_args

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from monitor.cli import commands
from monitor.config.streams import Preset
from monitor.core.errors import ConfigError
from monitor.decode.mapping import load_presets
from tests.decode.support import column, decode, decoder, events, id_hash, item_hash, messages

EXAMPLES = Path(__file__).parents[2] / "examples" / "presets"
# Six of eight answers are right; clicks fall on ranks 1, 2 and 4 of three lists out of four.
CLASSES, CLICKS = ("model_accuracy", 6 / 8, 8), ("model_mrr", (1 + 1 / 2 + 1 / 4) / 4, 4)


def lines(preset, side):
    return [
        json.loads(line) for line in (EXAMPLES / preset / f"{side}.jsonl").read_text().splitlines()
    ]


def read(batch, preset, task="binary", stream="predictions", **model):
    [decoded] = decoder(task, stream, **{stream: {"preset": preset}}, **model).decode(batch, None)
    assert not decoded.rejects
    return events(decoded)


def test_every_preset_has_settings_and_an_example():
    assert (
        set(get_args(Preset)) == set(load_presets()) == {path.name for path in EXAMPLES.iterdir()}
    )


@pytest.mark.parametrize("preset", get_args(Preset))
def test_the_example_runs_as_its_config_says(preset, monkeypatch):
    monkeypatch.chdir(EXAMPLES / preset)
    command = Path("monitor.yaml").read_text().splitlines()[1].split()[2:]
    result = CliRunner().invoke(commands, [*command, "--format", "json"])
    assert result.exit_code == 0, result.output
    found = {
        sample["name"]: sample["value"]
        for sample in map(json.loads, result.stdout.splitlines())
        if sample["labels"].get("window") == "all"
        and not {"version", "slice"} & set(sample["labels"])
    }
    name, value, samples = CLICKS if preset in ("ubi", "metarank") else CLASSES
    assert (found[name], found["model_samples"]) == (pytest.approx(value), samples)


@pytest.mark.parametrize(
    ("preset", "stream", "model"),
    [
        ("kserve_v1", "predictions", {}),
        ("open_inference", "predictions", {"task": "multiclass", "classes": ["a", "b", "c"]}),
        ("seldon", "predictions", {}),
        ("seldon", "feedback", {}),
    ],
)
def test_binary_and_structured_cloudevents_agree(preset, stream, model):
    structured = lines(preset, stream)
    payloads = [event.pop("data") for event in lines(preset, stream)]
    attributes = [{k: v for k, v in event.items() if k != "data"} for event in structured]
    expected = read(messages(structured), preset, stream=stream, **model)
    assert len(expected) == 8
    headers = [{f"ce_{name}": value for name, value in each.items()} for each in attributes]
    assert read(messages(payloads, headers=headers), preset, stream=stream, **model) == expected
    if preset == "seldon":  # its own Kafka logger
        direct = read(messages(payloads, headers=attributes), preset, stream=stream)
        assert [{**each, "time": 0} for each in direct] == [
            {**each, "time": 0} for each in expected
        ]
    else:
        encoded = [base64.b64encode(json.dumps(each).encode()).decode() for each in payloads]
        wrapped = [
            {**each, "data_base64": text} for each, text in zip(attributes, encoded, strict=True)
        ]
        assert read(messages(wrapped), preset, **model) == expected


def test_classes_are_not_taken_for_scores():
    batch = messages([{"id": "r", "predictions": [1, [0], "yes", 0.25, [0.75], [1, 0]]}])
    found = read(batch, "kserve_v1")
    assert column(found, "score") == [None, None, None, 0.25, 0.75, 0]
    assert column(found, "prediction") == [1, 0, 1, 0, 1, 0]
    assert found[0]["id"] == id_hash("r") and len(set(column(found, "id"))) == 6


def test_a_tensor_must_fill_its_shape():
    shapes = [[2, 1], [3], [-1], [1, 3], []]
    batch = [{"id": 1, "outputs": [{"shape": shape, "data": [1.5, 2]}]} for shape in shapes]
    [decoded] = decoder("regression", predictions={"preset": "open_inference"}).decode(
        messages(batch), None
    )
    assert column(events(decoded), "prediction") == [1.5, 2]
    assert decoded.rejects[0].rows.tolist() == [1, 2, 3, 4]


def test_captured_csv_is_never_read_as_base64():
    output = {"endpointOutput": {"data": "1500", "encoding": "CSV"}}
    batch = messages([{"captureData": output, "eventMetadata": {"eventId": "e"}}])
    assert column(read(batch, "sagemaker", "regression"), "prediction") == [1500]


def test_own_keys_override_a_preset():
    stream = {"preset": "kserve_v1", "fields": {"prediction": "$row"}}
    [found] = decode([{"id": 1, "predictions": [1.0]}], predictions=stream)
    assert (found["prediction"], "score" in found) == (1, False)
    stream = {"preset": "metarank", "where": {"type": "purchase"}}
    found = decode(lines("metarank", "feedback"), "ranking", "feedback", feedback=stream)
    assert [each != "filtered" for each in found] == [False, False, False, True, False]


def test_purchases_are_an_outcome():
    outcomes = [{"name": "sale", "preset": "metarank"}]
    found = decode(lines("metarank", "feedback"), "ranking", "sale", outcomes=outcomes)
    assert (found[3]["id"], found[3]["event_id"]) == (id_hash("r-0"), item_hash("i-purchase-0"))
    with pytest.raises(ConfigError, match="for predictions only"):
        decoder(stream="feedback", feedback={"preset": "kserve_v1"})


ODD = [None, "", "x", "1,2\n3", '"', "MC41", 0, -1, 2**63, 0.5, True, [], [[]], [0.5, 1], {}, "[1]"]


def mutated(node, rng):
    if rng.random() < 0.04:
        return rng.choice([*ODD, [node], json.dumps(node)])
    if isinstance(node, dict):
        return {name: mutated(value, rng) for name, value in node.items()}
    return [mutated(item, rng) for item in node] if isinstance(node, list) else node


def by_message(decoded, count):
    found = [[] for _ in range(count)]
    for row, event in zip(decoded.events.rows, events(decoded), strict=True):
        found[row].append(repr(sorted(event.items())))
    for reason, _, rows in [*decoded.rejects, ("filtered", "", decoded.filtered_rows())]:
        for row in rows:
            found[row].append(reason)
    assert all(found)
    return [sorted(each) for each in found]


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression", "ranking"])
@pytest.mark.parametrize("preset", get_args(Preset))
def test_odd_messages_decode_as_they_would_alone(preset, task):
    rng = random.Random(preset + task)
    model = {"classes": ["a", "b", "c"]} if task == "multiclass" else {}
    for stream in sorted({"predictions", "feedback"} & set(load_presets()[preset])):
        reader = decoder(task, stream, **{stream: {"preset": preset}}, **model)
        batch = [mutated(each, rng) for each in rng.choices(lines(preset, stream), k=60)]
        alone = [by_message(reader.decode(messages([each]), None)[0], 1)[0] for each in batch]
        assert by_message(reader.decode(messages(batch), None)[0], len(batch)) == alone


def capture(output, encoding="CSV", request=None):
    sides = {"endpointOutput": {"data": output, "encoding": encoding}}
    if request:
        sides["endpointInput"] = {"data": request, "encoding": "CSV"}
    return messages([{"captureData": sides, "eventMetadata": {"eventId": "e"}}])


ABC = {"task": "multiclass", "classes": [0, 1, 2]}
ONE, TWO, THREE = "1,2\n", "1,2\n3,4", "1,2\n3,4\n5,6\n"


@pytest.mark.parametrize(
    ("output", "request_body", "model", "field", "expected"),
    [
        ("0.1,0.9,0.8", None, {}, "score", [0.1, 0.9, 0.8]),
        ("0.1\n0.9\n", None, {}, "score", [0.1, 0.9]),
        ("0.25,0.75", TWO, {}, "score", [0.25, 0.75]),
        ("0.25,0.75", ONE, {}, "score", [0.75]),
        ("0.25,0.75\n", None, {}, "score", [0.75]),
        ("[0.008]", None, {}, "score", [0.008]),
        ("[0, 1]", None, {}, "prediction", [0, 1]),
        ("[[0.25, 0.75], [0.5, 0.5]]", None, {}, "score", [0.75, 0.5]),
        ('{"predictions": [[0.17, 0.83]]}', None, {}, "score", [0.83]),
        ('{"score": 0.25}\n{"score": 0.5}\n', None, {}, "score", [0.25, 0.5]),
        ('{"predicted_label": 1, "probabilities": [0.4, 0.6]}', None, {}, "score", [0.6]),
        ("0.0,1.0,0.0", None, ABC, "prediction", ["0", "1", "0"]),
        ("0.0,1.0,0.0", THREE, ABC, "prediction", ["0", "1", "0"]),
        ("0.0,1.0,0.0", ONE, ABC, "prediction", ["1"]),
        ("0.0,1.0,0.0\n", None, ABC, "prediction", ["1"]),
        ("0.1,0.2,0.7", None, ABC, "prediction", ["2"]),
        ("[0.1, 0.2, 0.7],[0.8, 0.1, 0.1]", None, ABC, "prediction", ["2", "0"]),
        ('{"predictions": [{"score": 2.0}]}', None, ABC, "prediction", ["2"]),
        ("30.5,12.25", None, {"task": "regression"}, "prediction", [30.5, 12.25]),
    ],
)
def test_what_sagemaker_s_containers_write(output, request_body, model, field, expected):
    for data, encoding in ((output, "CSV"), (base64.b64encode(output.encode()).decode(), "BASE64")):
        found = read(capture(data, encoding, request_body), "sagemaker", **model)
        assert column(found, field) == expected


@pytest.mark.parametrize("output", ["0.25,0.75", "1,0.75"])
def test_an_ambiguous_line_is_refused_with_the_mappings_that_settle_it(output):
    def scores(**stream):
        reader = decoder(predictions={"preset": "sagemaker", **stream})
        [decoded] = reader.decode(capture(output), None)
        return [each.detail for each in decoded.rejects] or len(decoded.events)

    [detail] = scores()
    assert '"$row[1]"' in detail and scores(fields={"score": "$row[1]"}) == 1
    assert f'"{(rows := "captureData.endpointOutput.data.csv()[0]")}"' in detail
    assert scores(rows=rows) == 2


def test_named_outputs():
    batch = messages([{"id": 1, "predictions": [{"scores": [0.25, 0.75], "prediction": 1}]}])
    assert column(read(batch, "kserve_v1"), "score") == [0.75]
    [found] = read(batch, "kserve_v1", "multiclass", classes=[0, 1])
    assert (found["prediction"], found["probabilities"]) == ("1", {"0": 0.25, "1": 0.75})


def test_a_one_hot_truth_is_its_class():
    rows = [[[0, 0, 1]], [[0.0, 1.0, 0.0]], ["a"], [[0, 1, 1]]]
    batch = [{"requestid": 1, "truth": {"data": {"ndarray": each}}} for each in rows]
    model = {"feedback": {"preset": "seldon"}, "classes": ["a", "b", "c"]}
    found = decode(batch, "multiclass", "feedback", **model)
    assert column(found, "label") == ["c", "b", "a", "wrong_type"]


def test_ubi_queries_as_they_go_to_data_prepper():
    batch = messages([{"queryId": "q", "queryResponse": {"queryResponseHitIds": ["9"]}}])
    [found] = read(batch, "ubi", "ranking")
    assert (found["id"], found["items"]) == (id_hash("q"), [item_hash("9")])


def envelope(payload, *fields):
    return {"schema": {"type": "struct", "fields": list(fields)}, "payload": payload}


def decimal(field, scale):
    name = "org.apache.kafka.connect.data.Decimal"
    return {"type": "bytes", "name": name, "parameters": {"scale": str(scale)}, "field": field}


@given(st.lists(st.tuples(st.integers(-(10**25), 10**25), st.integers(-2, 12)), max_size=5))
def test_connect_s_decimals_have_the_scale_of_their_own_message(pairs):
    def encoded(number):
        return base64.b64encode(number.to_bytes(12, signed=True)).decode()

    batch = [
        envelope({"label": encoded(n), "id": encoded(n)}, decimal("id", 0), decimal("label", scale))
        for n, scale in pairs
    ]
    found = read(messages(batch), "connect", "regression", "feedback")
    assert column(found, "label") == [float(f"{n}e{-scale}") for n, scale in pairs]
    assert column(found, "id") == [id_hash(str(n)) for n, _ in pairs]


def test_connect_s_other_forms():
    variable = {"name": "io.debezium.data.VariableScaleDecimal", "field": "label"}
    day = {"name": "org.apache.kafka.connect.data.Date", "field": "day"}
    batch = [
        envelope({"id": 1, "label": {"scale": 4, "value": "AY/J"}, "day": 2}, variable, day),
        envelope({"id": 1, "label": 10.2345, "day": 2}, decimal("label", 4), day),
        {"id": 1, "label": 10.2345, "day": 172_800},
        {"id": 1, "label": 10.2345, "day": 172_800, "__deleted": "true"},
    ]
    stream = {"preset": "connect", "fields": {"timestamp": "day"}}
    expected = {"id": id_hash("1"), "time": 172_800 * 10**6, "label": 10.2345}
    assert decode(batch, "regression", "feedback", feedback=stream) == [*[expected] * 3, "filtered"]


def test_change_events():
    def change(op, label):
        row = {"id": 1, "prediction": 2, "label": label}
        sides = {"before": row, "after": None if op == "d" else row}
        after = {"type": "struct", "field": "after", "fields": [decimal("label", 2)]}
        return envelope({"op": op, "source": {"ts_ms": 10**12}, **sides}, after)

    batch = [change("c", None), change("r", "BNI="), change("u", "+y4="), change("d", "BNI="), None]
    streams = {"predictions": {"preset": "debezium"}, "feedback": {"preset": "debezium"}}
    found = decode(batch, "regression", "feedback", **streams)
    assert column(found, "label") == ["filtered", 12.34, -12.34, "filtered", "filtered"]
    assert column(decode(batch, "regression", **streams), "time") == [10**15] * 2 + ["filtered"] * 3
