import pytest

from monitor.config import load_config
from monitor.core.errors import ConfigError
from monitor.core.times import DAY, HOUR, SECOND


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, encoding="utf-8"):
        (path := tmp_path / "monitor.yaml").write_text(text, encoding)
        return load_config(path)

    return write_and_load


def model(settings):
    return f"models:\n  - {{name: m, task: binary, {settings}}}\n"


@pytest.mark.parametrize(("wait", "grace"), [("10s", 5 * SECOND), ("1h", HOUR // 10), ("7d", HOUR)])
def test_grace_is_a_tenth_of_the_wait_within_bounds(load, wait, grace):
    assert load(model(f"wait: {wait}")).models[0].grace_for("feedback") == grace


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_stays_as_it_was_written(load, encoding):
    [loaded] = load(model("classes: [no, 007], shadow: [2024-01-01, 1.10]"), encoding).models
    assert loaded.classes == ["no", "007"]
    assert loaded.shadow == ["2024-01-01", "1.10"]


def test_a_last_zero_leaves_a_number_a_number(load):
    [loaded] = load(model("predictions: {where: {t: 0.50}}, threshold: 0.50")).models
    assert (loaded.predictions[0].where["t"], loaded.threshold) == ([0.5, "0.50"], 0.5)


def test_references_are_expanded_and_stay_text(load, monkeypatch, tmp_path):
    monkeypatch.setenv("WAIT", "2d")
    (tmp_path / "secret").write_text("a: #b\n")
    kafka = (
        "kafka:\n  security_protocol: SSL\n"
        "  ssl_password: ${file:secret}\n  client_id: $${WAIT}-${UNSET:-x}\n"
    )
    config = load(kafka + model("wait: '${WAIT}'"))
    assert config.models[0].wait == 2 * DAY
    assert (config.kafka["ssl_password"], config.kafka["client_id"]) == ("a: #b", "${WAIT}-x")
    assert "#b" not in repr(config)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "expected a map"),
        ("models: &a [*a]", "an alias contains itself"),
        (model("segmnts: [a]"), "did you mean 'segments'"),
        (model("wait: 1d, wait: 2d"), "line 2: the key 'wait' is given twice"),
        (model("wait: '${NOT_SET_ANYWHERE}'"), "NOT_SET_ANYWHERE is not set"),
        (model("k: [5]"), "`k` does not apply to a binary model"),
        (model("default_label: maybe"), "default_label must be one of"),
        (model("threshold: 2"), "score_type: raw"),
        (model("windows: [0]"), "a count window holds"),
        (model("") + "  - {name: m, task: ranking}", "two models are named 'm'"),
        ("kafka: {sasl_plain_password: hunter2: }\n", "line 1"),
        ("kafka:\n  sasl_plain_password: *hunter2\n", "line 2"),
        ("kafka:\n  sasl_plain_password: !hunter2\n", "line 2"),
    ],
)
def test_errors_name_the_cause_and_no_secret(load, text, cause):
    with pytest.raises(ConfigError, match=cause) as caught:
        load(text)
    assert "hunter2" not in str(caught.value)
