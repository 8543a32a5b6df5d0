"""Runs in NannyML's environment: `nannyml_peer.py ROWS.parquet FEATURE...` prints daily estimates.

A classifier gets CBPE and a regression DLE, both fitted on the rows that have no `day`.
"""

import json
import os
import sys
import warnings

os.environ |= {"NML_DISABLE_USAGE_LOGGING": "1", "OMP_NUM_THREADS": "1"}
warnings.simplefilter("ignore")

import nannyml  # noqa: E402
import pandas  # noqa: E402

path, *features = sys.argv[1:]
rows = pandas.read_parquet(path)
rows["timestamp"] = pandas.to_datetime(rows["timestamp"], unit="s")
columns = {"y_pred": "prediction", "y_true": "label", "timestamp_column_name": "timestamp"}
if "score" in rows:
    metrics, rows["prediction"] = ["accuracy"], (rows["score"] >= 0.5).astype(int)
    columns |= {"y_pred_proba": "score", "problem_type": "classification_binary"}
    estimator = nannyml.CBPE(metrics=metrics, chunk_period="D", **columns)
else:
    metrics = ["mae", "rmse"]
    estimator = nannyml.DLE(features, metrics=metrics, chunk_period="D", **columns)
analysis = rows[rows["day"].notna()].drop(columns="label").reset_index(drop=True)
result = estimator.fit(rows[rows["day"].isna()]).estimate(analysis).filter(period="analysis")
print(json.dumps({name: result.to_df()[name]["value"].tolist() for name in metrics}))
