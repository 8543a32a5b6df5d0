"""When the reference files are learned, and when what was learned is kept."""

import hashlib

import pytest

from monitor.alerts import AlertEvaluator
from monitor.config import parse_config
from monitor.core.parts import freeze
from monitor.replay.reference import learn_reference
from tests.inspect.support import START, scored, write

ROWS = [
    {"id": n, "timestamp": START + n, "version": "v1", "score": s, "other": 1 - s, "label": y}
    for n, s, y in scored()
]


@pytest.fixture
def start(tmp_path):
    """Starts a judge, from the state of an earlier one if that is given."""
    write(tmp_path / "rows.jsonl", ROWS)

    def run(earlier=None, **settings):
        model = {"name": "m", "task": "binary", "reference": {"predictions": "rows.jsonl"}}
        config = parse_config({"models": [model | settings]}, tmp_path)
        evaluator = AlertEvaluator(config.models[0])
        if earlier:
            evaluator.restore(freeze(earlier.parts()))
        learn_reference(config, config.models[0], evaluator)
        return evaluator

    return run


def normal(evaluator):
    evaluator.update(None, START * 10**6)
    return {s.labels["metric"]: s.value for s in evaluator.samples() if s.name == "model_reference"}


def accepted(evaluator):
    evaluator.accept()
    assert not normal(evaluator)
    return evaluator


@pytest.mark.parametrize(
    "change", [{"threshold": 0.8}, {"predictions": {"fields": {"score": "other"}}}]
)
def test_settings_that_read_the_files_otherwise_have_them_learned_again(start, change):
    before = start()
    assert normal(start(before, **change)) == normal(start(**change)) != normal(before)


@pytest.mark.parametrize(
    "change", [{}, {"threshold": {"v2": 0.8}}, {"predictions": {"topic": "new"}}, {"wait": "1d"}]
)
def test_other_settings_leave_an_accepted_normal_alone(start, change):
    assert not normal(start(accepted(start()), **change))


def test_a_mapping_that_the_files_no_longer_fit_keeps_what_was_learned(start, caplog):
    before = start()
    assert normal(start(before, predictions={"fields": {"score": "out.p"}})) == normal(before)
    assert "keeps the reference" in caplog.text


def test_state_that_names_only_the_files_is_kept_and_follows_later_changes(start, tmp_path):
    stored = accepted(start())
    content = b"([], {}, [10])" + (tmp_path / "rows.jsonl").read_bytes()
    stored.fingerprint = hashlib.sha256(content).hexdigest()
    assert not normal(upgraded := start(stored))
    assert normal(start(upgraded, threshold=0.8)) == normal(start(threshold=0.8))


def test_each_topic_of_a_stream_takes_a_file(start, tmp_path):
    write(tmp_path / "a.jsonl", ROWS[:100])
    write(tmp_path / "b.jsonl", [{**row, "p": row["score"], "score": 0} for row in ROWS[100:]])
    evaluator = start(
        predictions=[{"topic": "a"}, {"topic": "b", "fields": {"score": "p"}}],
        reference={"predictions": ["a.jsonl", "b.jsonl"], "feedback": None},
    )
    assert normal(evaluator) == pytest.approx(normal(start()))
