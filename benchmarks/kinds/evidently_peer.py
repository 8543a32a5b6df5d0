"""Runs in Evidently's environment: `evidently_peer.py VECTORS.npy TRIALS.json` prints its verdicts.

A trial has the rows of its reference, and those of each day to judge.
"""

import json
import os
import sys
import warnings
from pathlib import Path

os.environ |= {"DO_NOT_TRACK": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
warnings.simplefilter("ignore")

import numpy as np  # noqa: E402
import pandas  # noqa: E402
from evidently.legacy.metrics.data_drift import embedding_drift_methods as methods  # noqa: E402

METHODS = {
    "classifier (its default)": methods.model(),
    "distance": methods.distance(),
}
if "bootstrap" in sys.argv[3:]:
    METHODS["distance, bootstrap"] = methods.distance(bootstrap=True)
vectors, trials = np.load(sys.argv[1]), json.loads(Path(sys.argv[2]).read_text())


def frame(rows):
    return pandas.DataFrame(vectors[rows]).rename(columns=str)


verdicts = {
    name: [[bool(method(frame(day), frame(past))[1]) for day in days] for past, days in trials]
    for name, method in METHODS.items()
}
print(json.dumps(verdicts))
