"""CPU time that alerts take, on the simulated facts of 5 million events over 7 days."""

import time

import numpy as np

from monitor.alerts import Evidence, Judge
from monitor.config import parse_model
from monitor.core.columns import Categories
from monitor.core.events import NUMBER, PAIRS, PREDICTIONS, TEXT, Facts
from monitor.core.times import DAY

PREDICTIONS_MADE = 2_500_000
BATCH = 50_000


def _text(rng: np.random.Generator, values: int) -> Categories:
    codes = rng.integers(0, values, BATCH, dtype=np.int32)
    return Categories(codes, [f"value {index}" for index in range(values)])


def measure(slices: int, features: int, predictions: int = PREDICTIONS_MADE) -> tuple[float, float]:
    """Nanoseconds an event, and the megabytes of a whole checkpoint."""
    rng = np.random.default_rng(0)
    names = [f"f{index}" for index in range(features)]
    settings = {"segments": ["country"], "features": names, "limits": {"slices": slices}}
    model = parse_model({"name": "m", "task": "binary", **settings})
    evidence, judge, spent = Evidence(model), Judge(model), 0.0
    for first in range(0, predictions, BATCH):
        times = (first + np.arange(BATCH)) * (7 * DAY // PREDICTIONS_MADE)
        score = rng.beta(1, 2, BATCH)
        columns = {
            "predicted_at": times,
            "version": _text(rng, 2),
            "segment.country": _text(rng, slices),
            "score": score,
            "prediction": (score >= 0.5).astype(np.int8),
            "label": (rng.random(BATCH) < score).astype(np.int8),
            **{NUMBER + name: rng.normal(size=BATCH) for name in names[:7]},
            **{TEXT + name: _text(rng, 20) for name in names[7:]},
        }
        facts, clock = Facts(times, np.ones(BATCH, np.int8), columns), int(times[-1])
        began = time.process_time()
        evidence.add(PREDICTIONS, facts)
        evidence.add(PAIRS, facts)
        judge.update(evidence.close(clock), clock)
        spent += time.process_time() - began
    records = [part.read() for part in (*evidence.parts().values(), *judge.parts().values())]
    size = sum(getattr(value, "nbytes", 0) for record in records for value in record.values())
    return spent / (2 * predictions) * 1e9, size / 1e6


def report() -> None:
    measure(10, 10, 4 * BATCH)  # loads the compiled code
    print("| slices | features | ns an event | checkpoint, MB |\n|---|---|---|---|")
    for slices, features in ((10, 0), (10, 10), (100, 0), (1000, 0)):
        cost, size = measure(slices, features)
        print(f"| {slices:,} | {features} | {cost:.0f} | {size:.1f} |")
