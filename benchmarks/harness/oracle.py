"""The answers that every contestant must give, from scikit-learn and the definitions."""

import math
from collections.abc import Mapping

import numpy as np
import polars as pl
from sklearn import metrics

from benchmarks.harness.process import BenchmarkError
from benchmarks.harness.scenario import Scenario
from benchmarks.harness.traffic import chunks

Answers = dict[str, float]

_TOLERANCES = {"roc_auc": 1e-4, "samples": 0.0}


def expected(scenario: Scenario) -> Answers:
    """For the first model, pooled over all of the traffic."""
    if not scenario.labelled:
        return {}
    parts, sales = [], 0
    for frames in chunks(scenario):
        pairs = frames["predictions"].hstack(frames["feedback"].select("^(label|item)$"))
        first = pairs.filter(model=scenario.model_names[0])
        parts.append(first.select(**_needed(scenario)))
        sales += len(frames.get("sale", ()))
    pairs = pl.concat(parts)
    match scenario.task:
        case "binary":
            answers = {
                "roc_auc": metrics.roc_auc_score(pairs["label"], pairs["score"]),
                "log_loss": metrics.log_loss(pairs["label"], pairs["score"]),
                "accuracy": metrics.accuracy_score(pairs["label"], pairs["score"] >= 0.5),
            }
        case "multiclass":
            answers = {
                "accuracy": metrics.accuracy_score(pairs["label"], pairs["likeliest"]),
                "log_loss": -np.log(pairs["given"].to_numpy()).mean(),
                "roc_auc": np.mean(
                    [
                        metrics.roc_auc_score(
                            pairs["label"] == number, pairs["all"].list.get(number)
                        )
                        for number in range(scenario.classes)
                    ]
                ),
            }
        case "regression":
            answers = {
                "mae": metrics.mean_absolute_error(pairs["label"], pairs["prediction"]),
                "rmse": metrics.root_mean_squared_error(pairs["label"], pairs["prediction"]),
            }
        case "ranking":
            ranks = pairs["rank"].to_numpy()
            answers = {"mrr": (1 / ranks).mean(), "ndcg": (1 / np.log2(ranks + 1)).mean()}
    if scenario.outcomes:
        answers["outcome_rate"] = sales / len(pairs)
    return {"samples": len(pairs), **{name: float(value) for name, value in answers.items()}}


def check(who: str, given: Mapping[str, float], wanted: Answers) -> None:
    for name, value in wanted.items():
        if not abs(given.get(name, math.nan) - value) <= _TOLERANCES.get(name, 1e-6):
            raise BenchmarkError(f"{who} gave {name} = {given.get(name)}, not {value}")


def _needed(scenario: Scenario) -> dict[str, pl.Expr]:
    label = pl.col("label")
    match scenario.task:
        case "binary":
            return {"label": label, "score": pl.col("score")}
        case "multiclass":
            number, listed = label.str.slice(1).cast(pl.Int64), pl.col("probabilities").list
            scores = {"all": pl.col("probabilities"), "given": listed.get(number)}
            return {"label": number, "likeliest": listed.arg_max(), **scores}
        case "regression":
            return {"label": label, "prediction": pl.col("prediction")}
        case "ranking":  # the items of a simulated list ascend
            served = pl.col("items").list.eval(pl.element().str.slice(4).cast(pl.Int64))
            offsets = served - pl.col("item").str.slice(4).cast(pl.Int64)
            return {"rank": offsets.list.eval(pl.element() <= 0).list.sum()}
