import numpy as np
import pytest
from sklearn import metrics

from monitor.core.columns import Categories, Probabilities
from monitor.core.events import PREDICTIONS
from tests.alerts.support import Watch, binary, changes, scored, spread

NAMES = ("accuracy", "precision", "recall", "f1", "roc_auc")


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def assert_close(watch, batch, within=0.012, **labels):
    for name in NAMES:
        given = batch.columns["score" if name == "roc_auc" else "prediction"]
        truth = getattr(metrics, f"{name}_score")(batch.columns["label"], given)
        assert watch.value(f"{name}_estimated", **labels) == pytest.approx(truth, abs=within), name


@pytest.mark.parametrize("score_type", ["probability", "raw"])
def test_estimates_follow_the_inputs_without_labels(rng, score_type):
    watch = Watch(score_type=score_type)
    batches = [
        scored(rng, spread(hour, hour + 1, 50_000), sharpness, truth=lambda margin: margin / 2 - 1)
        for hour, sharpness in enumerate((4, 1.5))
    ]
    for batch in batches if score_type == "raw" else ():
        scores = batch.columns["score"]
        scores[:] = np.log(scores / (1 - scores))
    watch.add(batches[0])
    watch.add(batches[1], kinds=[PREDICTIONS])
    watch.advance(2)
    assert_close(watch, batches[1], window="1h")
    watch.advance(3)
    assert watch.value("accuracy_estimated", window="1h") is None
    assert watch.value("accuracy_estimated", window="1d") is not None


def test_labels_teach_each_version_what_its_scores_mean_now(rng):
    watch = Watch()
    watch.add(*(scored(rng, spread(0, 10, 10_000), version=version) for version in "ab"))
    watch.add(scored(rng, spread(10, 11, 15_000), truth=lambda margin: margin - 2, version="b"))
    times = spread(11, 12, 50_000)
    steady = scored(rng, times, version="a")
    shifted = scored(rng, times, truth=lambda margin: margin - 2, version="b")
    watch.add(steady, shifted, kinds=[PREDICTIONS])
    watch.advance(12)
    assert_close(watch, steady, window="1h", version="a")
    assert_close(watch, shifted, 0.025, window="1h", version="b")

    pooled = watch.value("accuracy_estimated", window="all")
    watch.evaluator.retire("version", "b")
    assert watch.value("accuracy_estimated", window="all", version="b") is None
    assert watch.value("accuracy_estimated", window="all") == pytest.approx(pooled)


def test_a_count_window_holds_the_newest_predictions(rng):
    watch = Watch(windows=[5000])
    newest = scored(rng, spread(10, 20, 500), sharpness=0.5)
    watch.add(scored(rng, spread(0, 10, 5000)))
    watch.add(newest, kinds=[PREDICTIONS])
    watch.advance(20)
    assert_close(watch, newest, 0.04, window="5000")


def test_multiclass_accuracy_is_estimated_from_the_top_probability(rng):
    def batch(hour, concentration):
        matrix = rng.dirichlet([concentration] * 3, 30_000)
        label = (rng.random((len(matrix), 1)) > matrix.cumsum(axis=1)[:, :2]).sum(axis=1)
        return changes(
            spread(hour, hour + 1, len(matrix)),
            probabilities=Probabilities(matrix[:, ::-1], "cba"),
            prediction=Categories(matrix.argmax(axis=1), "abc"),
            label=Categories(label, "abc"),
        )

    watch, newest = Watch("multiclass"), batch(1, 2)
    watch.add(batch(0, 0.5))
    watch.add(newest, kinds=[PREDICTIONS])
    watch.advance(2)
    truth = (newest.columns["label"].codes == newest.columns["prediction"].codes).mean()
    assert watch.value("accuracy_estimated", window="1h") == pytest.approx(truth, abs=0.015)


def test_there_is_no_estimate_without_scores_or_without_labels(rng):
    unscored, unlabelled = Watch(), Watch()
    unscored.add(binary(rng, spread(0, 1, 1000)))
    unlabelled.add(scored(rng, spread(0, 1, 1000)), kinds=[PREDICTIONS])
    for watch in (unscored, unlabelled):
        watch.advance(1)
        assert watch.value("accuracy_estimated", window="all") is None
