"""Each preset, on its example and on the other forms that its format allows."""

import base64
import json
import random
from pathlib import Path
from typing import get_args

import pytest
from click.testing import CliRunner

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
