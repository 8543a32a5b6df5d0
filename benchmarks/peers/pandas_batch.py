"""pandas with its pyarrow readers, and scikit-learn: pooled, by version and by country."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics

from benchmarks.peers.job import finish, start

_COLUMNS = {
    "binary": ("score", "label"),
    "multiclass": ("probabilities", "label"),
    "regression": ("prediction", "label"),
    "ranking": ("items", "item"),
}


def read(path: str, columns: list[str]) -> Any:
    if path.endswith(".csv"):
        return pd.read_csv(path, engine="pyarrow", usecols=columns)
    if path.endswith(".parquet"):
        return pd.read_parquet(path, columns=columns)
    return pd.read_json(path, engine="pyarrow", lines=True)[columns]


def score(given: Any, label: Any) -> dict[str, float]:
    if job.task == "regression":
        return {
            "mae": metrics.mean_absolute_error(label, given),
            "rmse": metrics.root_mean_squared_error(label, given),
            "mape": metrics.mean_absolute_percentage_error(label, given),
        }
    if job.task == "ranking":  # `given` marks the clicked item in each list
        ranks = given.argmax(axis=1) + 1
        return {"mrr": (1 / ranks).mean(), "ndcg": (1 / np.log2(ranks + 1)).mean()}
    predicted = given >= 0.5 if job.task == "binary" else given.argmax(axis=1)
    confusions = metrics.confusion_matrix(label, predicted)  # precision, recall and F1 follow
    return {
        "accuracy": confusions.trace() / confusions.sum(),
        "log_loss": metrics.log_loss(label, given),
        "roc_auc": metrics.roc_auc_score(label, given, multi_class="ovr"),
    }


job = start()
own, answer = _COLUMNS[job.task]
if "feedback" in job.files:
    pairs = read(job.files["predictions"], ["id", "version", "country", own])
    pairs = pairs.merge(read(job.files["feedback"], ["id", answer]), on="id").drop(columns="id")
else:
    pairs = read(job.files["predictions"], ["version", "country", own, answer])
given, label = pairs[own].to_numpy(), pairs[answer].to_numpy()
if job.task == "multiclass":
    given, label = np.stack(given), pd.Categorical(label, job.class_names).codes
if job.task == "ranking":
    given = np.stack(given) == label[:, None]
for column in ("version", "country"):
    for rows in pairs.groupby(column).indices.values():
        score(given[rows], label[rows])
finish({"samples": len(pairs), **score(given, label)})
