"""A draft is right when replaying with it gives what scikit-learn does."""

import csv
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from monitor.config import load_config
from tests.inspect.support import COUNT, START, scored, write

EXAMPLES = Path(__file__).parents[2] / "examples" / "presets"
_, SCORES, LABELS = zip(*scored(), strict=True)
AUC = metrics.roc_auc_score(LABELS, SCORES)
RANDOM = np.random.default_rng(1)
ANIMALS = ["bird", "cat", "dog"]
CHANCES = RANDOM.dirichlet([1, 1, 1], COUNT).tolist()
TRUE_ANIMALS = [str(RANDOM.choice(ANIMALS, p=chances)) for chances in CHANCES]
LOG_LOSS = metrics.log_loss(TRUE_ANIMALS, CHANCES)


@pytest.fixture
def draft(monitor, replayed, tmp_path):
    """The drafted model, and the pooled values of a replay with it."""

    def run(predictions, feedback=None):
        files = []
        for option, events in (("--predictions", predictions), ("--feedback", feedback)):
            if isinstance(events, list):
                events = write(tmp_path / f"{option[2:]}.jsonl", events)
            files += [option, events] if events else []
        status, out, err = monitor("init", *files)
        assert status == 0, err
        return replayed(out, files)

    return run


def test_nested_binary_events_with_names_of_their_own(draft):
    predictions = [
        {
            "request": {"ref": f"r{n}", "user_id": n % 150, "country": ["DE", "NO"][n % 2]},
            "output": {"fraudProbability": score},
            "modelVersion": f"v{n % 2}",
            "amount": n * 1.5,
            "createdAt": START + n,
        }
        for n, score, _ in scored()
    ]
    feedback = [
        {"id": n, "payment": f"r{n}", "verdict": ["ok", "fraud"][y], "ts": START + n + 1000}
        for n, _, y in scored()
    ]
    model, values = draft(predictions, feedback)
    assert values["roc_auc"] == pytest.approx(AUC)
    assert model["predictions"]["fields"]["version"] == "modelVersion"
    assert (model["segments"], model["wait"]) == (["country"], "1h")


def test_the_positive_class_is_the_one_that_the_score_is_for_even_if_common(draft):
    events = [{"score": round(1 - s, 4), "label": ["stay", "go"][y]} for _, s, y in scored()]
    model, values = draft(events)
    assert (model["classes"], values["roc_auc"]) == (["go", "stay"], pytest.approx(AUC))


def test_a_score_named_prediction_and_feedback_that_numbers_itself(draft):
    predictions = [{"id": n, "prediction": score} for n, score, _ in scored()]
    feedback = [
        {"id": COUNT - 1 - n, "prediction_id": n, "churned": bool(y)} for n, _, y in scored()
    ]
    assert draft(predictions, feedback)[1]["roc_auc"] == pytest.approx(AUC)


def test_feedback_without_a_label_means_positive_and_silence_negative(draft):
    predictions = [{"id": f"t{n}", "logit": np.log(s / (1 - s))} for n, s, _ in scored()]
    feedback = [{"txn": f"t{n}", "amount": n + 0.5} for n, _, y in scored() if y]
    model, values = draft(predictions, feedback)
    assert (model["score_type"], values["roc_auc"]) == ("raw", pytest.approx(AUC))


@pytest.mark.parametrize(
    "shape",
    [
        lambda chances: {"out": dict(zip(ANIMALS, chances, strict=True))},
        lambda chances: {"softmax": chances},
        lambda chances: {f"prob_{a}": chance for a, chance in zip(ANIMALS, chances, strict=True)},
    ],
)
def test_multiclass_probabilities_as_a_map_a_list_or_columns(draft, shape):
    predictions = [{"id": n, **shape(chances)} for n, chances in enumerate(CHANCES)]
    feedback = [{"id": n, "species": animal} for n, animal in enumerate(TRUE_ANIMALS)]
    assert draft(predictions, feedback)[1]["log_loss"] == pytest.approx(LOG_LOSS)


def test_regression_in_a_spreadsheet_with_its_own_labels(draft, tmp_path):
    with (path := tmp_path / "prices.csv").open("w", newline="") as file:
        rows = [
            (f"{n + 0.25}".replace(".", ","), n + 2, f"13.01.2024 10:{n % 60}")
            for n in range(COUNT)
        ]
        csv.writer(file, delimiter=";").writerows(
            [("Predicted price", "Sale price", "Date"), *rows[10:50]]
        )
    assert draft(path)[1]["mae"] == pytest.approx(1.75)


def test_ranking_with_clicks(draft):
    predictions = [
        {"qid": n, "hits": [{"sku": f"s{n + k}"} for k in range(4)]} for n in range(COUNT)
    ]
    feedback = [{"qid": n, "product": f"s{n + 1}"} for n in range(0, COUNT, 2)]
    assert draft(predictions, feedback)[1]["mrr"] == pytest.approx(0.25)


def test_kserve_responses_get_their_preset(draft):
    kind = "org.kubeflow.serving.inference.response"
    predictions = [
        {"type": kind, "id": f"r{n}", "data": {"predictions": [[1 - s, s]]}} for n, s, _ in scored()
    ]
    model, values = draft(predictions, [{"request_id": f"r{n}", "y": y} for n, _, y in scored()])
    assert (model["predictions"], values["roc_auc"]) == (
        {"preset": "kserve_v1"},
        pytest.approx(AUC),
    )


def test_numbered_classes_of_a_preset_are_in_the_order_of_their_numbers(draft):
    kind, chances = "org.kubeflow.serving.inference.response", np.eye(11).tolist()
    predictions = [
        {"type": kind, "id": f"r{n}", "data": {"predictions": [chances[n % 11]]}} for n in range(99)
    ]
    labels = [{"request_id": f"r{n}", "y": (n + (n < 9)) % 11} for n in range(99)]
    model, values = draft(predictions, labels)
    assert (model["classes"], values["accuracy"]) == (list(range(11)), pytest.approx(90 / 99))


def test_metarank_events_get_their_preset_on_both_streams(draft):
    rankings = [
        {"event": "ranking", "id": n, "items": [{"id": "a"}, {"id": "b"}]} for n in range(9)
    ]
    clicks = [
        {"event": "interaction", "type": "click", "ranking": n, "item": "b"} for n in range(9)
    ]
    model, values = draft(rankings, clicks)
    assert (model["feedback"], values["mrr"]) == ({"preset": "metarank"}, 0.5)


@pytest.mark.parametrize("example", sorted(EXAMPLES.iterdir()), ids=lambda path: path.name)
def test_each_logger_and_envelope_is_drafted_as_its_example_is_written(draft, replayed, example):
    streams = [example / f"{name}.jsonl" for name in ("predictions", "feedback")]
    files = ["--predictions", streams[0], "--feedback", streams[1]]
    written, right = replayed((example / "monitor.yaml").read_text(), files)
    model, values = draft(*streams)
    assert model["predictions"]["preset"] == written["predictions"]["preset"]
    for name in ("samples", "accuracy", "roc_auc", "mrr"):
        assert values.get(name) == right.get(name)


def test_one_hot_truth_gives_as_many_classes(draft):
    labels = [ANIMALS.index(animal) for animal in TRUE_ANIMALS]
    responses = [
        {"meta": {"puid": f"r{n}"}, "data": {"ndarray": [row]}} for n, row in enumerate(CHANCES)
    ]
    truths = [
        {"response": response, "truth": {"data": {"ndarray": [np.eye(3)[label].tolist()]}}}
        for response, label in zip(responses, labels, strict=True)
    ]
    assert draft(responses, truths)[1]["log_loss"] == pytest.approx(LOG_LOSS)


def test_names_from_the_sample_stay_text_in_the_draft(draft):
    classes = ["${HOME}: #x", "1e3"]
    events = [{"p [%]": s, "score": s, "label": classes[y]} for _, s, y in scored()]
    assert draft(events)[1]["roc_auc"] == pytest.approx(AUC)


def test_a_draft_that_cannot_work_says_why(monitor, tmp_path):
    predictions = write(tmp_path / "p.jsonl", [{"id": f"a{n}", "score": s} for n, s, _ in scored()])
    feedback = write(tmp_path / "f.jsonl", [{"id": f"A{n}", "label": y} for n, _, y in scored()])
    status, out, err = monitor("init", "--predictions", predictions, "--feedback", feedback)
    assert (status, "task: binary" in out, "they differ in case" in err) == (1, True, True)


def test_one_topic_with_both_streams_and_the_id_in_the_key(monitor, kafka, tmp_path, monkeypatch):
    topic = kafka.create_topic(partitions=3)
    events = [{"type": "prediction", "score": s} for s in SCORES]
    events += [{"type": "review", "label": y} for y in LABELS]
    times = [1000 * (START + n + 100 * late) for late in (0, 1) for n in range(COUNT)]
    kafka.produce(topic, events, keys=[f"k{n}" for n in range(COUNT)] * 2, times_ms=times)
    monkeypatch.setenv("BROKER", kafka.address)
    (base := tmp_path / "base.yaml").write_text("kafka:\n  bootstrap_servers: ${BROKER}\n")
    for connection in (["--kafka", kafka.address], ["-c", base]):
        status, out, err = monitor("init", *connection, "--predictions", topic, "--feedback", topic)
        assert status == 0, err
        (config := tmp_path / "draft.yaml").write_text(out)
        load_config(config).require_live()
        assert "wait: 5m" in out and "id: $key" in out
    assert kafka.address not in out
    status, out, _ = monitor("check", "-c", config)
    assert (status, "100.0% meet" in out) == (0, True)
