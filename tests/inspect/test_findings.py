"""`check` on events that parse and join, yet would give wrong numbers."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.inspect.layouts.made_up import CONFIDENCE, CUT, EPOCH, ROW, N, P, Y, named, pick

PREDICTIONS = {"id": ROW, "timestamp": EPOCH, "score": P}
LABELS = {"id": ROW, "timestamp": EPOCH + 9, "label": Y}


@pytest.fixture
def check(monitor, tmp_path):
    """`files` are options, such as `--feedback `, each with the columns of its file."""

    def run(files, **settings):
        model = {"name": "m", "task": "binary", "wait": "1h"} | settings
        (config := tmp_path / "c.yaml").write_text(json.dumps({"models": [model]}))
        options = []
        for number, (option, columns) in enumerate(files):
            pd.DataFrame(columns).to_csv(path := tmp_path / f"{number}.csv", index=False)
            options += f"{option}{path}".split(" ", 1)
        status, out, err = monitor("check", "-c", config, *options)
        return status, out + err

    return run


def both(predictions=PREDICTIONS, labels=LABELS):
    return [("--predictions ", predictions), ("--feedback ", labels)]


def rows(columns, kept):
    return {name: cells[kept] for name, cells in columns.items()}


@pytest.mark.parametrize(("repeats", "status"), [("first", 1), ("all", 0)])
def test_predictions_that_the_join_drops_as_duplicates_are_a_problem(check, repeats, status):
    predictions = PREDICTIONS | {"id": ROW // 4 * 4}
    found, out = check(both(predictions, rows(LABELS, ROW[::4])), repeats=repeats)
    assert found == status, out
    assert ("300 (75.0%) are dropped as duplicates" in out) == bool(status)
    assert ("Set `repeats: all`" in out) == bool(status)


def test_a_few_retries_are_only_noted(check):
    status, out = check(both(rows(PREDICTIONS, [*ROW, 3, 7])))
    assert (status, "note: predictions: 2 (0.5%) are dropped" in out) == (0, True)


def test_every_feedback_file_is_read(check):
    halves = [("--feedback ", rows(LABELS, half)) for half in (ROW < 100, ROW >= 100)]
    status, out = check([("--predictions ", PREDICTIONS), *halves], feedback={})
    assert (status, f"0 duplicates, {N} with a label" in out) == (0, True)
    halves[0][1]["label"] = np.full(100, "maybe")
    assert check([("--predictions ", PREDICTIONS), *halves], feedback={})[0] == 1


@pytest.mark.parametrize(("shift", "status", "text"), [(0, 0, "100.0% meet"), (N, 1, "no id")])
def test_an_outcome_is_joined_too(check, shift, status, text):
    sales = {"id": ROW[::5] + shift, "timestamp": EPOCH[::5] + 60, "value": 9.5}
    found, out = check([*both(), ("--outcome sale=", sales)], outcomes=[{"name": "sale"}])
    assert (found, text in out.partition("sale, ")[2]) == (status, True)


def test_scores_are_not_called_reversed_in_a_biased_sample(check):
    """Reviewers see the high scores, and customers report only the positives among the rest."""
    reviewed = (P > 0.5) | (Y == 1)
    assert np.corrcoef(P[reviewed], Y[reviewed])[0, 1] < -0.1
    alone = [("--predictions ", rows(PREDICTIONS | LABELS, reviewed))]
    for files in (both(labels=rows(LABELS, reviewed)), alone):
        status, out = check(files)
        assert (status, "negative class" in out) == (0, False)


def test_scores_that_are_reversed_are_a_problem(check):
    status, out = check(both(PREDICTIONS | {"score": 1 - P}))
    assert (status, "scores are higher for the negative class" in out) == (1, True)


@pytest.mark.parametrize(
    ("columns", "text"),
    [
        ({"score": P, "label": CUT}, "the label `label` follows from the output"),
        ({"score": CONFIDENCE, "prediction": CUT, "label": Y}, "is the confidence in whichever"),
        ({"score": P[::-1], "prediction": CUT, "label": Y}, "`score` disagrees with `prediction`"),
    ],
)
def test_fields_that_cannot_be_what_they_are_mapped_as(check, columns, text):
    status, out = check([("--predictions ", columns)])
    assert (status, text in out) == (1, True), out


def test_a_label_that_says_who_was_right_is_a_problem(check):
    columns = {"score": P, "correct": Y == CUT}
    status, out = check([("--predictions ", columns)], predictions={"fields": {"label": "correct"}})
    assert (status, "whether the model was right" in out) == (1, True)


def test_predictions_with_no_label_are_told_of_feedback_none(check):
    status, out = check([("--predictions ", PREDICTIONS)])
    assert (status, "`feedback: none`" in out, "constants" in out) == (1, True, False)
    assert check([("--predictions ", PREDICTIONS)], feedback="none")[0] == 0


def test_a_label_in_the_schema_of_an_envelope_is_a_problem(monitor, tmp_path):
    schema = {"type": "struct", "optional": False, "fields": [{"field": "score", "type": "double"}]}
    events = (json.dumps({"schema": schema, "payload": {"score": score}}) for score in P)
    (path := tmp_path / "p.jsonl").write_text("\n".join(events))
    fields = {"score": "payload.score", "label": "schema.optional"}
    model = {"name": "m", "task": "binary", "predictions": {"fields": fields}}
    (config := tmp_path / "c.yaml").write_text(json.dumps({"models": [model]}))
    status, out, _ = monitor("check", "-c", config, "--predictions", path)
    assert (status, "set `preset: connect`" in out) == (1, True)


def test_the_series_count_is_that_of_a_replay(check, monitor, tmp_path):
    predictions = PREDICTIONS | {"city": pick(1, *"abcde"), "version": named(ROW % 2, "v1", "v2")}
    status, out = check(both(predictions), segments=["city"], windows=["1d", "7d"])
    files = ["--predictions", tmp_path / "0.csv", "--feedback", tmp_path / "1.csv"]
    report = monitor("replay", "-c", tmp_path / "c.yaml", *files, "--format=prometheus")[1]
    exported = sum(line[0] != "#" for line in report.splitlines())
    told = int(out.split("series: about ")[1].split()[0].replace(",", ""))
    assert (status, told) == (0, pytest.approx(exported, rel=0.1))
    _, out = check(both(predictions), segments=["city"], limits={"series": 500})
    assert "past `limits.series`, 500" in out


def test_watched_files_are_sampled_and_one_bad_model_hides_no_other(monitor, tmp_path):
    for name, columns in (("p", PREDICTIONS), ("f", LABELS)):
        (tmp_path / name).mkdir()
        for part in (0, 1):
            pd.DataFrame(rows(columns, ROW[part::2])).to_csv(tmp_path / name / f"{part}.csv")
    models = [
        {"name": name, "task": "binary", "wait": "1h", "predictions": {"files": f"{name}/*.csv"}}
        | {"feedback": {"files": "f/*.csv"}}
        for name in ("absent", "p")
    ]
    (config := tmp_path / "c.yaml").write_text(json.dumps({"models": models}))
    status, out, err = monitor("check", "-c", config)
    assert (status, "problem: cannot read" in out, f"{N} with a label" in out) == (1, True, True), (
        err
    )
