"""Runs in NannyML's own environment: reads jobs from a folder and writes each one's answer there.

A job is NAME.reference.csv and NAME.analysis.csv, with the columns score, prediction and label.
"""

import json
import os
import sys
import warnings
from pathlib import Path

os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"
warnings.simplefilter("ignore")

import nannyml  # noqa: E402
import pandas  # noqa: E402

folder, kind, chunk_size, *metrics = sys.argv[1:]
for path in Path(folder).glob("*.reference.csv"):
    name = path.name.removesuffix(".reference.csv")
    calculator = {"estimated": nannyml.CBPE, "realised": nannyml.PerformanceCalculator}[kind](
        y_pred_proba="score",
        y_pred="prediction",
        y_true="label",
        metrics=metrics,
        chunk_size=int(chunk_size),
        problem_type="classification_binary",
    ).fit(pandas.read_csv(path))
    analysis = pandas.read_csv(path.with_name(f"{name}.analysis.csv"))
    if kind == "estimated":
        result = calculator.estimate(analysis.drop(columns="label"))
    else:
        result = calculator.calculate(analysis)
    table = result.filter(period="analysis").to_df()
    answer = {m: {key: table[m][key].tolist() for key in ("value", "alert")} for m in metrics}
    path.with_name(f"{name}.json").write_text(json.dumps(answer))
