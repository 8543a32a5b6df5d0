"""Scores of awkward shapes, through many merges and corrections."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from monitor.core.events import PAIRS
from monitor.core.times import DAY
from monitor.metrics import evaluate, evaluate_slices
from monitor.stats import ModelStats, tables
from tests.stats.support import (
    START,
    Gauges,
    binary,
    close,
    gauges,
    model_of,
    multiclass,
    regression,
    retracted,
    stats_of,
)

ROWS = 120_000
RISING = np.linspace(0, 1, ROWS)
# Each turns a margin that is higher for positives into a score. Then the share of positives.
SHAPES = {
    "even": (lambda z, rng: 1 / (1 + np.exp(-z)), 0.5),
    "fraud": (lambda z, rng: np.exp(3 * z - 25), 0.001),
    "near one": (lambda z, rng: 1 - np.exp(-z - 20), 0.99),
    "cluster": (lambda z, rng: np.where(rng.random(ROWS) < 0.01, z * 1e9, 0.5 + z * 1e-9), 0.1),
    "heavy ties": (lambda z, rng: np.where(rng.random(ROWS) < 0.6, z.round(), z), 0.2),
    "every magnitude": (lambda z, rng: np.sign(z) * 10.0 ** (abs(z) * 40 - 290), 0.3),
    "drifting": (lambda z, rng: z + 20 * RISING, 0.1),
    "narrowing": (lambda z, rng: z * 1e-6**RISING, 0.1),
    "late positives": (lambda z, rng: z, 0.05 * (RISING > 0.97)),
}


def shaped(name, rng):
    score, share = SHAPES[name]
    labels = rng.random(ROWS) < share
    return labels, score(rng.normal(0, 1, ROWS) + 2 * labels, rng)


@pytest.mark.parametrize("shape", SHAPES)
def test_auc_and_average_precision_hold_through_merges_and_corrections(shape):
    rng = np.random.default_rng(0)
    labels, scores = shaped(shape, rng)
    # About a tenth of the rarer class is wrong at first, and as many of the other.
    rarer = min(labels.sum(), (~labels).sum())
    wrong = rng.random(ROWS) < 0.1 * rarer / np.bincount(labels)[labels.astype(int)]
    given = {"times": START + (RISING * 6 * DAY).astype(int), "country": "fr"}
    if shape == "heavy ties":
        given["weight"] = rng.gamma(1, 1, ROWS)
    first, final = binary(labels ^ wrong, scores, **given), binary(labels, scores, **given)
    model = model_of("binary", score_type="raw", windows=["1h", "7d"], segments=["country"])
    stats = ModelStats(model)
    for rows in np.array_split(np.arange(ROWS), 40):
        stats.add(PAIRS, first[rows])
        evaluate(model, stats, int(first.times[rows[-1]]))
    stats.add(PAIRS, retracted(first[wrong]))
    stats.add(PAIRS, final[wrong])
    found, weights = Gauges(stats), given.get("weight")
    auc = roc_auc_score(labels, scores, sample_weight=weights)
    precision = average_precision_score(labels, scores, sample_weight=weights)
    for window in ("7d", "all"):
        assert abs(found("roc_auc", window=window) - auc) < 1e-4
        assert abs(found("average_precision", window=window) - precision) < 2e-3
        assert abs(found("roc_auc", window=window, segment="country", slice="fr") - auc) < 1e-3


def test_a_slice_holds_when_scores_drift_slowly_through_thousands_of_small_merges():
    rng = np.random.default_rng(1)
    labels = rng.random((6000, 40)) < 0.1
    scores = rng.normal(1.5 * labels) + 3 * np.sin(np.arange(6000) / 500)[:, None]
    parts = []
    for rows in np.stack((scores, ~labels, labels), axis=2):
        fresh = tables.from_rows(np.zeros(40, np.int64), rows)
        parts = [tables.merge([*parts, fresh], tables.Resolution(256))]
    _, negatives, positives = parts[0].rows.T
    beaten = (negatives.cumsum() - negatives / 2) / negatives.sum()
    expected = roc_auc_score(labels.ravel(), scores.ravel())
    assert abs(np.average(beaten, weights=positives) - expected) < 2e-4


def test_exact_up_to_4096_distinct_scores():
    rng = np.random.default_rng(0)
    scores = rng.random(4096)[rng.integers(0, 4096, 50_000)]
    labels = rng.random(50_000) < scores
    found = gauges(model_of("binary"), binary(labels, scores))
    assert found("roc_auc") == close(roc_auc_score(labels, scores))
    assert found("average_precision") == close(average_precision_score(labels, scores))


def test_a_class_whose_pairs_were_all_corrected_is_absent():
    rng = np.random.default_rng(0)
    pairs = binary(rng.random(30_000) < 0.5, rng.random(30_000), weight=rng.random(30_000))
    stats = stats_of(model_of("binary"), pairs)
    assert Gauges(stats)("roc_auc") == close(0.5, 0.05)
    stats.add(PAIRS, retracted(pairs[pairs.columns["label"] == 1]))
    assert not Gauges(stats).names() & {"roc_auc", "average_precision", "recall", "best_threshold"}


def test_many_classes_keep_auc_within_a_thousandth():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 50, 8000)
    matrix = np.exp(rng.normal(0, 1, (8000, 50)) + 1.5 * np.eye(50)[labels])
    matrix /= matrix.sum(axis=1, keepdims=True)
    pairs = multiclass(labels, matrix.argmax(axis=1), matrix, range(50))
    found = gauges(model_of("multiclass", windows=[]), *(pairs[first::8] for first in range(8)))
    expected = roc_auc_score(labels, matrix, multi_class="ovr")
    assert abs(found("roc_auc", average="macro") - expected) < 1e-3


def test_slices_of_many_mostly_rare_classes_keep_auc_within_a_thousandth_as_pairs_trickle_in():
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, 41) ** 1.5
    labels = rng.choice(40, 4000, p=shares / shares.sum())
    matrix = shares * np.exp(rng.normal(0, 1, (4000, 40)) + np.eye(40)[labels])
    matrix /= matrix.sum(axis=1, keepdims=True)
    countries = rng.choice(list("abcde"), 4000)
    pairs = multiclass(labels, matrix.argmax(axis=1), matrix, range(40), country=countries)
    model = model_of("multiclass", windows=[], segments=["country"])
    stats = ModelStats(model)
    for rows in np.array_split(np.arange(4000), 50):
        stats.add(PAIRS, pairs[rows])
        evaluate_slices(model, stats, START)
    found = Gauges(stats)
    for country in "abcde":
        own, scores = labels[countries == country], matrix[countries == country]
        expected = np.mean([roc_auc_score(own == c, scores[:, c]) for c in np.unique(own)])
        auc = found("roc_auc", average="macro", segment="country", slice=country)
        assert abs(auc - expected) < 1e-3


def test_baseline_mae_forgets_huge_labels_that_were_corrected():
    rng = np.random.default_rng(0)
    labels = rng.normal(10, 2, 20_000)
    wrong = regression(10 ** rng.uniform(5, 30, 2000), np.zeros(2000))
    stats = stats_of(model_of("regression"), regression(labels, labels), wrong)
    assert Gauges(stats)("baseline_mae") > 1e20
    stats.add(PAIRS, retracted(wrong))
    assert Gauges(stats)("baseline_mae") == close(abs(labels - np.median(labels)).mean(), 0.01)


def test_scores_that_differ_only_in_their_last_bits_keep_their_order():
    rng = np.random.default_rng(0)
    steps = rng.integers(0, 2000, 5000)
    labels, scores = rng.random(5000) < steps / 2000, 0.5 + steps * 2.0**-53
    found = gauges(model_of("binary"), binary(labels, scores))
    assert found("roc_auc") == close(roc_auc_score(labels, scores))
