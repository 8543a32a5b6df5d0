"""Models in files of their own, and the defaults that they share."""

import json

import pytest

from monitor.config import load_config
from monitor.core.errors import ConfigError
from monitor.core.times import DAY, HOUR
from tests.inspect.support import run

MAIN = """
defaults: {task: binary, wait: 1d, k: [5], labels: {tier: gold}, feedback: {fields: {id: key}}}
models: ["teams/**/*.yaml", {name: inline}]
"""


def write(folder, files):
    for name, text in {"monitor.yaml": MAIN, **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / "monitor.yaml"


def test_defaults_fill_in_what_a_model_leaves_out(tmp_path):
    risk = "- {name: a, wait: 1h, labels: {team: risk}, feedback: [{topic: x}, {topic: y}]}"
    ads = "{name: b, task: ranking, reference: {predictions: normal.csv}}"
    files = {"teams/risk.yaml": risk, "teams/ads/b.yaml": ads, "teams/.risk.yaml": risk}
    b, a, inline = load_config(write(tmp_path, files)).models
    assert (a.wait, a.labels) == (HOUR, {"tier": "gold", "team": "risk"})
    assert [(s.topic, s.fields) for s in a.feedback] == [("x", {"id": "key"}), ("y", {"id": "key"})]
    assert (b.k, b.reference.paths) == ([5], [tmp_path / "teams/ads/normal.csv"])
    assert (inline.name, inline.task, inline.wait) == ("inline", "binary", DAY)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_means_the_same(tmp_path, encoding):
    text = "---\r\nname: a\r\nlabels:\r\n  team: crédit\r\n".encode(encoding)
    assert load_config(write(tmp_path, {"teams/a.yaml": text})).models[0].labels["team"] == "crédit"


@pytest.mark.parametrize(
    ("text", "known_as", "cause"),
    [
        ("{name: a, segmnets: [x]}", "a", "segments"),
        ("{name: a, labels: {severity: low}}", "a", "has a meaning already"),
        ("{name: a, wait: '${NOT_SET_ANYWHERE}'}", "a", "NOT_SET_ANYWHERE is not set"),
        ("[{name: a}, {name: a}]", "a", "two models are named"),
        ("name: a\n\twait: 1h", "teams/a.yaml", "line 2"),
        ("name: a\n---\nname: b", "teams/a.yaml", "another document"),
        ("name: crédit".encode("cp1252"), "teams/a.yaml", "invalid"),
        ("", "teams/a.yaml", "expected a model"),
        ("[7]", "teams/a.yaml", "a map of settings"),
    ],
)
def test_a_bad_file_costs_only_its_own_model(tmp_path, text, known_as, cause):
    path = write(tmp_path, {"teams/a.yaml": text, "teams/z.yaml": "name: z"})
    config = load_config(path, lenient=True)
    assert [model.name for model in config.models] == ["z", "inline"]
    [(name, refusal)] = config.origin.refused.items()
    assert name == known_as and cause in refusal.cause and "a.yaml" in refusal.cause
    with pytest.raises(ConfigError, match=cause):
        load_config(path)


def test_check_names_every_model_that_would_be_set_aside(tmp_path, capsys, monkeypatch):
    models = [
        {"name": "a", "task": "binray"},
        {"name": "b", "reference": {"predictions": "missing.csv"}},
        {"name": "c", "reference": {"predictions": "unlabelled.csv"}},
        {"name": "d", "metrics": {"custom": [{"name": "x", "use": "no.such.Metric"}]}},
    ]
    files = {"teams/a.yaml": json.dumps(models), "teams/unlabelled.csv": "id,score\n1,0.5\n"}
    status, _, error = run(capsys, monkeypatch, "check", "-c", write(tmp_path, files))
    assert status == 2
    for cause in ("'binray'", "missing.csv is not a file", "unlabelled.csv", "no.such.Metric"):
        assert cause in error
