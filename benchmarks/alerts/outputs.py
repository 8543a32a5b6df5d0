"""Gives a real table a model's outputs, and writes it as `streams.py` describes.

The outputs come from boosted trees, cross-validated over random days of the whole table, so the
healthy model never decays.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

_FOLDS = 3
_STALE_DAYS = 30


def seconds(times: pd.Series) -> pd.Series:
    return (times - pd.Timestamp(0, tz="UTC")) // pd.Timedelta(seconds=1)


def dated(rows: pd.DataFrame, times: pd.Series, zone: str) -> pd.DataFrame:
    """With the calendar as features, and each label an hour after its prediction."""
    local, at = times.dt.tz_convert(zone).dt, seconds(times)
    calendar = {"hour": local.hour, "weekday": local.weekday, "month": local.month}
    return rows.assign(timestamp=at, labelled_at=at + 3_600, **calendar)


def write_stream(folder: Path, name: str, rows: pd.DataFrame, about: dict[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rows = rows.dropna(subset=["label", "labelled_at"]).sort_values("timestamp", ignore_index=True)
    inputs = rows[about["features"]].copy()
    for text in inputs.select_dtypes(exclude="number"):
        inputs[text] = inputs[text].astype("category")
    days = ((rows.timestamp - rows.timestamp.min()) // 86_400).to_numpy()
    folds = np.random.default_rng(0).integers(0, _FOLDS, days.max() + 1)[days]
    binary, key = about["task"] == "binary", about["key"]

    def fitted(chosen: np.ndarray) -> Any:
        trees = HistGradientBoostingClassifier if binary else HistGradientBoostingRegressor
        model = trees(max_iter=60, random_state=0).fit(inputs[chosen], rows.label[chosen])
        return (lambda given: model.predict_proba(given)[:, 1]) if binary else model.predict

    outputs = {name: np.empty(len(rows)) for name in ("healthy", "null", "unit")}
    for fold in range(_FOLDS):
        predict, own = fitted(folds != fold), inputs[folds == fold]
        for fault, factor in (("healthy", 1), ("null", np.nan), ("unit", about["unit"])):
            outputs[fault][folds == fold] = predict(own.assign(**{key: own[key] * factor}))
    outputs["stale"] = fitted(days < _STALE_DAYS)(inputs)
    columns = dict.fromkeys(["timestamp", "labelled_at", "label", *about["features"]])
    kept = rows[list(columns)].astype({"labelled_at": int})
    kept.assign(**outputs).to_parquet(folder / f"{name}.parquet")
    (folder / f"{name}.json").write_text(json.dumps(about))
