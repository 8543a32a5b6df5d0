"""Small inputs that pin a definition."""

import numpy as np
import pytest

from monitor.core.events import PAIRS, WAITS
from monitor.core.times import HOUR, MINUTE
from tests.stats.support import (
    START,
    Gauges,
    binary,
    changes,
    close,
    gauges,
    model_of,
    multiclass,
    ranking,
    regression,
    retracted,
    stats_of,
)

BINARY, MULTICLASS, REGRESSION = map(model_of, ("binary", "multiclass", "regression"))


def test_small_scores_that_separate_have_auc_one():
    assert gauges(BINARY, binary([0, 0, 1, 1], [0.01, 0.02, 0.05, 0.08]))("roc_auc") == 1


def test_a_huge_error_leaves_nothing_once_it_has_left_the_window():
    stats = stats_of(REGRESSION, regression([0], [1e9]))
    for minute in range(1, 70, 4):
        stats.add(PAIRS, regression([0], [1], times=START + minute * MINUTE))
        found = Gauges(stats, START + minute * MINUTE)
    assert found("mse", window="1h") == 1
    assert found("mse") > 1e16


def test_a_corrected_huge_label_leaves_nothing_even_in_all():
    good, wrong = regression([1.1, 2.3], [1.2, 2.9]), regression([999999999], [5])
    stats = stats_of(REGRESSION, good, wrong)
    assert Gauges(stats, START + 2 * HOUR)("mse") > 1e17
    stats.add(PAIRS, retracted(wrong))
    stats.add(PAIRS, regression([5], [5]))
    assert Gauges(stats) == gauges(
        REGRESSION, good, regression([5], [5]), watermark=START + 2 * HOUR
    )


def test_macro_averages_cover_only_the_classes_seen():
    found = gauges(
        model_of("multiclass", classes=list("abcde")), multiclass(["a", "b"], ["a", "b"])
    )
    assert found("f1", average="macro") == 1
    assert found("class_f1", **{"class": "c"}) is None
    assert found("confusion_matrix", actual="c", predicted="e") == 0


def test_a_certain_mistake_has_a_finite_log_loss():
    assert gauges(BINARY, binary([1], [0]))("log_loss") == pytest.approx(36.04, abs=0.005)


def test_mape_leaves_out_zero_labels_and_says_how_many():
    found = gauges(REGRESSION, regression([0, 10], [5, 12]))
    assert [found(name) for name in ("mape", "mape_left_out", "wape")] == close([0.2, 1, 0.7])


def test_true_negatives_alone_define_accuracy_and_the_whole_matrix():
    found = gauges(BINARY, binary([0, 0, 0], [0.1, 0.2, 0.3]))
    cells = [found("confusion_matrix", actual=a, predicted=p) for a in "01" for p in "01"]
    assert (found("accuracy"), cells) == (1, [3, 0, 0, 0])
    assert not found.names() & {"precision", "recall", "f1", "roc_auc", "mcc", "kappa"}


def test_the_served_prediction_wins_over_the_score():
    assert gauges(BINARY, binary([1, 0], [0.3, 0.1], predictions=[1, 0]))("recall") == 1


def test_raw_scores_have_an_auc_and_no_probability_metrics():
    found = gauges(model_of("binary", score_type="raw"), binary([0], [0.9]), binary([1], [1.5]))
    assert (found("roc_auc"), found("mean_score")) == (1, 1.2)
    assert not found.names() & {"log_loss", "baseline_log_loss", "brier", "calibration_error"}


def test_pairs_without_scores_count_only_where_none_is_needed():
    some = binary([1, 0, 1], [0.8, 0.4, np.nan], predictions=[1, 0, 0])
    found = gauges(BINARY, some, binary([0], predictions=[1]))
    assert [found(name) for name in ("accuracy", "roc_auc", "brier")] == close([0.5, 1, 0.1])
    assert found("log_loss") == close(-np.log(0.8 * 0.6) / 2)


def test_a_class_that_a_batch_does_not_name_has_probability_zero():
    matrix = np.array([[0.7, 0.3, 0], [0.4, 0.6, 0], [0, 0.5, 0.5], [0, 0.9, 0.1], [np.nan] * 3])
    labels, served = list("acbcb"), list("abbbb")
    apart = gauges(
        MULTICLASS,
        multiclass(labels[:2], served[:2], matrix[:2, :2], "ab"),
        multiclass(labels[2:], served[2:], matrix[2:, :0:-1], "cb"),
    )
    assert apart == close(gauges(MULTICLASS, multiclass(labels, served, matrix, "abc")))
    assert apart("roc_auc", average="macro") == close((1 + 1 / 3 + 1.5 / 4) / 3)


def test_past_the_class_limit_only_the_commonest_confusions_are_exported():
    rng = np.random.default_rng(0)
    labels = np.concatenate((rng.integers(0, 1000, 5000), np.full(9, 7)))
    served = np.concatenate((rng.integers(0, 1000, 5000), np.full(9, 8)))
    found = gauges(model_of("multiclass", windows=[]), multiclass(labels, served))
    assert sum(key[0] == "confusion_matrix" for key in found) == 300
    assert found("confusion_matrix", actual="7", predicted="8") == 9
    assert found("accuracy") == close((labels == served).mean())


@pytest.mark.parametrize("label", [0.1, 1e9 + 0.1])
def test_equal_labels_have_no_r2(label):
    found = gauges(REGRESSION, regression([label] * 3, [1, 2, 3], weight=[0.1, 0.7, 1.3]))
    assert (found("r2"), found("baseline_rmse"), found("baseline_mae")) == (None, 0, 0)


def test_the_largest_and_smallest_numbers_stay_finite():
    found = gauges(REGRESSION, regression([1e-300, -1e30], [1e30, 1e30], weight=[1e30, 1e30]))
    assert [found("mae"), found("mse")] == close([1.5e30, 2.5e60])


def test_mean_reciprocal_rank():
    items = [[*map(ord, row)] for row in ("ABCDE", "FGHIJ", "KLMNO", "PQRST")]
    judged = [[*map(ord, row)] for row in ("BD", "HI", "K", "S")]
    found = gauges(model_of("ranking"), ranking(items, judged))
    assert found("mrr", k="all") == pytest.approx(0.520833, abs=1e-6)


def test_the_ideal_list_holds_items_that_were_not_served():
    found = gauges(model_of("ranking", k=3), ranking([[1, 9, 2]], [[1, 2, 3, 4]], [[1, 3, 2, 1]]))
    assert [found("ndcg", k="3"), found("map", k="3")] == pytest.approx([0.5250, 0.5556], abs=5e-5)


def test_an_item_earns_credit_once_at_its_highest_relevance():
    model = model_of("ranking")
    assert gauges(model, ranking([[1, 9, 1]], [[1, 1]]))("ndcg", k="10") == 1
    assert gauges(model, ranking([[1, 2]], [[1, 2, 1]], [[1, 2, 3]]))("ndcg", k="10") == 1


def test_a_list_with_nothing_relevant_or_nothing_served_scores_zero():
    found = gauges(
        model_of("ranking"), ranking([[1], [1], [], [1]], [[], [1], [1], [1]], [[], [0], [1], [1]])
    )
    for name in ("mrr", "ndcg", "map", "hit_rate", "precision_at", "recall_at"):
        assert found(name, k="all") == 0.25


def test_label_coverage_is_the_labelled_share_of_ended_waits():
    waits = changes(labelled=[True, False, False], weight=[2.0, 1.0, 5.0], version=["a", "a", "b"])
    found = Gauges(stats_of(BINARY, waits, kind=WAITS))
    assert [found("label_coverage"), found("label_coverage", version="a")] == close([0.25, 2 / 3])


def test_shadows_stay_out_of_pooled_series_and_slices():
    model = model_of("regression", shadow=["dark"], segments=["country"])
    pairs = regression([0, 0, 0], [1, 3, 50], version=["", "a", "dark"], country="fr")
    found = gauges(model, pairs)
    assert (found("mae"), found("mae", segment="country", slice="fr")) == (2, 2)
    assert {dict(key[1:]).get("version") for key in found} == {None, "a", "dark"}
