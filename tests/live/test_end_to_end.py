"""Real data through real Kafka into real Prometheus."""

import random
import subprocess

import numpy as np
import pytest
import pytrec_eval
from river import datasets as river_datasets
from sklearn import datasets, metrics
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB

from tests.live.support import Monitor, now_ms
from tests.services import wait_until


def phishing():
    rows = list(river_datasets.Phishing())
    x, y = np.array([list(x.values()) for x, _ in rows]), np.array([y for _, y in rows])
    score = GaussianNB().fit(x[::2], y[::2]).predict_proba(x)[:, 1]
    return (
        [{"score": p} for p in score.tolist()],
        [{"label": label} for label in y.tolist()],
        {
            "model_roc_auc": metrics.roc_auc_score(y, score),
            "model_log_loss": metrics.log_loss(y, score),
            "model_f1": metrics.f1_score(y, score >= 0.5),
            'model_confusion_matrix{actual="1",predicted="0"': np.sum(y & (score < 0.5)),
        },
    )


def wine():
    x, y = datasets.load_wine(return_X_y=True)
    shares = GaussianNB().fit(x[:, :3], y).predict_proba(x[:, :3])
    return (
        [{"probabilities": dict(zip("012", row, strict=True))} for row in shares.tolist()],
        [{"label": label} for label in y.tolist()],
        {
            "model_accuracy": metrics.accuracy_score(y, shares.argmax(1)),
            'model_roc_auc{average="macro"': metrics.roc_auc_score(y, shares, multi_class="ovr"),
        },
    )


def diabetes():
    x, y = datasets.load_diabetes(return_X_y=True)
    predicted = LinearRegression().fit(x, y).predict(x)
    return (
        [{"prediction": value} for value in predicted.tolist()],
        [{"label": value} for value in y.tolist()],
        {
            "model_rmse": metrics.root_mean_squared_error(y, predicted),
            "model_mape": metrics.mean_absolute_percentage_error(y, predicted),
        },
    )


def similar_digits():
    """For each image the 20 nearest by their top rows; those of the same digit are relevant."""
    x, y = (part[:150] for part in datasets.load_digits(return_X_y=True))
    nearest = np.argsort(metrics.pairwise_distances(x[:, :16]), axis=1)[:, 1:21]
    relevant = {str(i): {str(j): 1 for j in np.flatnonzero(y == y[i])} for i in range(150)}
    run = {str(i): {str(j): -rank for rank, j in enumerate(row)} for i, row in enumerate(nearest)}
    judged = pytrec_eval.RelevanceEvaluator(relevant, {"ndcg_cut.10", "recip_rank"}).evaluate(run)
    return (
        [{"items": row} for row in nearest.tolist()],
        [{"items": items} for items in relevant.values()],
        {
            'model_ndcg{k="10"': np.mean([query["ndcg_cut_10"] for query in judged.values()]),
            'model_mrr{k="all"': np.mean([query["recip_rank"] for query in judged.values()]),
        },
    )


def test_prometheus_returns_what_the_oracles_do(kafka, prometheus, promtool, tmp_path):
    tasks = {
        "binary": phishing,
        "multiclass": wine,
        "regression": diabetes,
        "ranking": similar_digits,
    }
    models, expected = [], {}
    for (task, make), codec in zip(tasks.items(), ["gzip", "snappy", "lz4", "zstd"], strict=True):
        *streams, values = make()
        model = {"name": task, "task": task, "wait": "1m"}
        for name, events, count in zip(["predictions", "feedback"], streams, [3, 2], strict=True):
            model[name] = {"topic": kafka.create_topic(partitions=count)}
            events = [{"id": id, **event} for id, event in enumerate(events)]
            random.Random(count).shuffle(events)
            kafka.produce(
                model[name]["topic"],
                events,
                times_ms=[now_ms() - 600_000] * len(events),
                partitions=[row % count for row in range(len(events))],
                config={"compression.type": codec},
            )
        models.append(model)
        for selector, value in values.items():
            opening = "," if "{" in selector else "{"
            expected[f'{selector}{opening}model="{task}",window="1h"}}'] = value

    with Monitor(tmp_path, kafka.address, *models) as monitor:
        monitor.caught_up()
        server = prometheus([monitor.address])
        wait_until(lambda: server.query("sum(monitor_caught_up) == 4"))
        seen = {query: server.query(query)[0][1] for query in expected}
        assert seen == pytest.approx(expected, abs=1e-9)
        assert monitor.get("/readyz")[0] == monitor.get("/healthz")[0] == 200

        text = monitor.get("/metrics")[1]
        lint = subprocess.run(
            [promtool, "check", "metrics"], input=text, text=True, capture_output=True
        )
        assert (lint.returncode, lint.stdout + lint.stderr) == (0, "")
