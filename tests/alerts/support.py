"""Simulated changes, and an `AlertInputs` wired to an `AlertEvaluator`."""

import numpy as np

from monitor.alerts import AlertEvaluator, AlertInputs
from monitor.config import parse_model
from monitor.core.columns import Categories
from monitor.core.events import FEEDBACK, PAIRS, PREDICTIONS, Changes
from monitor.core.parts import freeze
from monitor.core.times import DAY, HOUR, SECOND

START = 20_000 * DAY


def spread(start_hour, end_hour, per_hour):
    count = round((end_hour - start_hour) * per_hour)
    return START + np.linspace(start_hour * HOUR, end_hour * HOUR, count, False).astype(np.int64)


def text(values):
    names, codes = np.unique(values, return_inverse=True)
    return Categories(codes.astype(np.int32), names.tolist())


def changes(times, sign=1, version="", **columns):
    columns = {name.replace("__", "."): column for name, column in columns.items()}
    columns["version"] = text(np.broadcast_to(version, len(times)))
    return Changes(times, np.full(len(times), sign, np.int8), {"predicted_at": times, **columns})


def binary(rng, times, error=0.1, **columns):
    """Served classes with no scores, wrong at the given rate."""
    label = rng.integers(0, 2, len(times), dtype=np.int8)
    prediction = label ^ (rng.random(len(times)) < error)
    return changes(times, prediction=prediction, label=label, **columns)


def scored(rng, times, sharpness=2.0, truth=lambda margin: margin, **columns):
    """Scores that are calibrated unless `truth` bends them."""
    margin = rng.normal(0, sharpness, len(times))
    label = (rng.random(len(times)) < 1 / (1 + np.exp(-truth(margin)))).astype(np.int8)
    prediction = (margin >= 0).astype(np.int8)
    score = 1 / (1 + np.exp(-margin))
    return changes(times, score=score, prediction=prediction, label=label, **columns)


class Watch:
    def __init__(self, task="binary", **settings):
        self.model = parse_model({"name": "m", "task": task, **settings})
        self.alert_inputs, self.evaluator = AlertInputs(self.model), AlertEvaluator(self.model)

    def add(self, *batches, kinds=(PREDICTIONS, PAIRS)):
        for batch in batches:
            for kind in kinds:
                self.alert_inputs.add(kind, batch)
                if kind == PREDICTIONS or self.model.feedback:
                    stream = PREDICTIONS if kind == PREDICTIONS else FEEDBACK
                    self.alert_inputs.hear(stream, "", batch.times)

    def advance(self, hour):
        watermark = START + round(hour * HOUR)
        self.evaluator.update(self.alert_inputs.close(watermark), watermark)

    def hourly(self, first, last, name="degraded", **labels):
        """Advance an hour at a time, and return the gauge after each."""
        values = []
        for hour in range(first + 1, last + 1):
            self.advance(hour)
            values.append(self.value(name, **labels))
        return values

    def restarted(self, task="binary", **settings):
        other = Watch(task, **settings)
        other.alert_inputs.restore(freeze(self.alert_inputs.parts()))
        other.evaluator.restore(freeze(self.evaluator.parts()))
        return other

    def gauges(self):
        samples = [*self.evaluator.samples(), *self.evaluator.slice_samples()]
        found = {(s.name, *sorted(s.labels.items())): s.value for s in samples}
        assert len(found) == len(samples)
        return found

    def value(self, name, **labels):
        return self.gauges().get((f"model_{name}", *sorted({"model": "m", **labels}.items())))

    def firing(self):
        flags = ("model_degraded", "model_broken", "model_drifted")
        return [dict(key[1:]) for key, value in self.gauges().items() if key[0] in flags and value]

    def began_hour(self, **labels):
        return (self.value("degraded_since_timestamp_seconds", **labels) * SECOND - START) / HOUR
