import json

import pytest

from monitor.inspect import samples
from tests.inspect.support import COUNT, START, scored, write

PREDICTIONS = [{"id": f"req-{n}", "score": s, "timestamp": START + n} for n, s, _ in scored()]
FEEDBACK = [{"id": f"req-{n}", "label": y, "timestamp": START + n + 30} for n, _, y in scored()]
MODEL = {"name": "m", "task": "binary", "feedback": {}, "wait": "1m"}


@pytest.fixture
def check(monitor, tmp_path):
    def run(predictions=PREDICTIONS, feedback=FEEDBACK, streams=(), **settings):
        config = write(tmp_path / "config.yaml", [{"models": [MODEL | dict(streams) | settings]}])
        files = ["--predictions", write(tmp_path / "p.jsonl", predictions)]
        files += ["--feedback", write(tmp_path / "f.jsonl", feedback)]
        return monitor("check", "-c", config, *files)[:2]

    return run


def changed(events, **changes):
    return [{**e, **{key: change(e) for key, change in changes.items()}} for e in events]


def test_fitting_samples_show_how_events_parse_and_meet(check):
    status, out = check()
    assert status == 0
    assert f"all {COUNT} read, {COUNT} accepted" in out
    assert "id: 'req-0', 'req-1'" in out
    assert "100.0% meet a sampled prediction; half come within 30 s" in out
    assert "problem:" not in out and "note:" not in out


@pytest.mark.parametrize(
    ("respell", "fix"),
    [
        (str.upper, "they differ in case"),
        (lambda text: text.removeprefix("req-"), "they differ in a prefix"),
        (lambda text: f"{hash(text) % 999}x{text[::-1]}", "map `fields.id` on each side"),
    ],
)
def test_ids_that_do_not_meet_are_shown_with_how_they_differ(check, respell, fix):
    status, out = check(feedback=changed(FEEDBACK, id=lambda e: respell(e["id"])))
    assert status == 1
    assert f"no id meets a prediction; it has {respell('req-0')!r}" in out
    assert fix in out


def test_the_field_that_would_meet_is_named(check):
    feedback = changed(FEEDBACK, about=lambda e: {"request": e["id"]}, id=lambda e: e["timestamp"])
    status, out = check(feedback=feedback)
    assert status == 1
    assert "id for predictions and about.request for feedback; 100% of those meet" in out


def test_a_missing_field_is_looked_for_among_those_present(check):
    status, out = check([{"id": e["id"], "out": {"score": e["score"]}} for e in PREDICTIONS])
    assert status == 1
    assert f"{COUNT} rejected: `score` or `prediction` is missing" in out
    assert "set `fields: {score: out.score}`; events have 'id', 'out', 'out.score'" in out


def test_a_segment_that_no_event_has_is_a_problem(check):
    status, out = check(changed(PREDICTIONS, Country=lambda e: "DE"), segments=["country"])
    assert status == 1
    assert "no event has `country`" in out and "{country: Country}" in out


def test_labels_spelled_otherwise_than_configured_are_shown(check):
    feedback = changed(FEEDBACK, label=lambda e: ["ok", "Fraud"][e["label"]])
    status, out = check(feedback=feedback, classes=["ok", "fraud"])
    assert status == 1
    assert "`label` is not one of `classes`, such as 'Fraud' (first at" in out


def test_labels_spelled_otherwise_than_predictions_are_shown(check):
    predictions = changed(PREDICTIONS, prediction=lambda e: ["cat", "dog"][e["score"] > 0.5])
    feedback = changed(FEEDBACK, label=lambda e: ["Cat", "dog"][e["label"]])
    status, out = check(predictions, feedback, task="multiclass")
    assert status == 1
    assert "the labels 'Cat' are never predicted; predictions have 'cat', 'dog'" in out


@pytest.mark.parametrize(
    ("settings", "status"), [({}, 1), ({"default_label": 1}, 1), ({"default_label": 0}, 0)]
)
def test_feedback_of_one_class_needs_the_other_as_default_label(check, settings, status):
    found, out = check(feedback=[e for e in FEEDBACK if e["label"]], **settings)
    assert (found, "name that class in `default_label`" in out) == (status, bool(status))


def test_a_wait_that_most_feedback_misses_is_a_problem(check):
    status, out = check(wait="10s")
    assert status == 1
    assert "raise `wait`; the furthest is 30 s" in out


def test_a_where_that_keeps_nothing_shows_the_values_there_are(check, monitor, tmp_path):
    model = {"name": "m", "task": "binary", "predictions": {"where": {"env": "prod"}}}
    config = write(tmp_path / "config.yaml", [{"models": [model]}])
    (tmp_path / "p.csv").write_text("score,label,env\n0.5,1,production\n")
    status, out, _ = monitor("check", "-c", config, "--predictions", tmp_path / "p.csv")
    assert status == 1
    assert "every event is filtered out; `env` is 'production'" in out


@pytest.mark.parametrize(
    ("wanted", "ours", "theirs"), [(True, "True", "False"), ("$any", "x", None), (None, None, "x")]
)
def test_fields_are_looked_for_only_in_the_events_that_where_keeps(check, wanted, ours, theirs):
    events = [{"id": 1, "live": ours, "p": 0.5}, {"id": 2, "live": theirs, "stranger": 1}]
    _, out = check(events, streams={"predictions": {"where": {"live": wanted}}})
    assert "'p'" in out and "stranger" not in out


def test_a_file_stands_in_for_the_first_topic_of_its_kind(check):
    streams = {
        label: [{"topic": f"{label}{n}"} for n in (1, 2)] for label in ("predictions", "feedback")
    }
    status, out = check(streams=streams)
    assert (status, out.count(f"{COUNT} accepted")) == (0, 2)


def test_a_stray_bad_event_is_only_noted_and_cannot_steer_the_terminal(check):
    status, out = check([*PREDICTIONS, {"id": "x", "score": "\x1b[2J[bold]", "timestamp": START}])
    assert status == 0
    assert "note: predictions: 1 rejected: `score` is not a number, such as '\\x1b[2J[bold]'" in out
    assert f"p.jsonl line {COUNT + 1}" in out


@pytest.mark.parametrize(
    "settings",
    [
        {"metrics": {"custom": [{"name": "mine", "use": "absent.Metric"}]}},
        {"reference": {"predictions": "absent.csv"}},
        {
            "reference": {"predictions": "p.jsonl"},
            "streams": {"predictions": [{"topic": "a"}, {"topic": "b"}]},
        },
    ],
)
def test_what_would_stop_a_start_is_a_config_error(check, settings):
    assert check(**settings) == (2, "")


def test_a_bad_mapping_is_a_config_error_with_nothing_to_sample(monitor, tmp_path):
    model = MODEL | {"predictions": {"fields": {"scor": "p"}}}
    status, _, err = monitor("check", "-c", write(tmp_path / "c.yaml", [{"models": [model]}]))
    assert status == 2
    assert "did you mean 'score'" in err


def check_topics(monitor, kafka, tmp_path, predictions, feedback):
    model = dict(MODEL, wait="7d")
    for name, events in {"predictions": predictions, "feedback": feedback}.items():
        model[name] = {"topic": kafka.create_topic(partitions=2)}
        places = [row % 2 for row in range(len(events))]
        kafka.produce(model[name]["topic"], events, partitions=places)
    (tmp_path / "c.yaml").write_text(json.dumps({"kafka": kafka.settings, "models": [model]}))
    return monitor("check", "-c", tmp_path / "c.yaml")[:2]


def test_topics_that_fit_the_sample_are_read_once_each(monitor, kafka, tmp_path, monkeypatch):
    monkeypatch.setattr(samples, "_MOST_EVENTS", 600)
    status, out = check_topics(monitor, kafka, tmp_path, PREDICTIONS, FEEDBACK)
    assert (status, out.count(f"all {COUNT} read, {COUNT} accepted")) == (0, 2)


@pytest.mark.parametrize(
    ("first", "expected"), [(0, "100.0% meet"), (150, "may be too far apart in time")]
)
def test_feedback_far_behind_a_long_topic_is_not_blamed(
    monitor, kafka, tmp_path, monkeypatch, first, expected
):
    monkeypatch.setattr(samples, "_MOST_EVENTS", 200)
    status, out = check_topics(monitor, kafka, tmp_path, PREDICTIONS, FEEDBACK[first : first + 50])
    assert status == 0
    assert "a sample of 200 read" in out and expected in out


def test_a_missing_topic_is_named(monitor, kafka, tmp_path):
    model = {"name": "m", "task": "binary", "predictions": {"topic": "no-such-topic"}}
    config = write(tmp_path / "c.yaml", [{"kafka": kafka.settings, "models": [model]}])
    status, _, err = monitor("check", "-c", config)
    assert status == 1
    assert "no-such-topic" in err
