"""Simulated traffic at any rate.

A pair is one of a few atoms, so a step is drawn as a Poisson count for each slice and atom and
given as one row with that count for its sign. This is the same as drawing each event.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.alerts import AlertEvaluator, AlertInputs
from monitor.config import parse_model
from monitor.core.columns import Array, Categories, Lists, select
from monitor.core.events import PAIRS, PREDICTIONS, Changes
from monitor.core.times import DAY, MINUTE, SECOND

STEP = 5 * MINUTE
STEPS_A_DAY = DAY // STEP

# From the angle of the day to between -1 and 1.
SHAPES: dict[str, Callable[[Array], Array]] = {
    "sine": np.sin,
    "office hours": lambda angle: np.tanh(3 * np.sin(angle)),
    "two peaks": lambda angle: 0.7 * np.sin(2 * angle) + 0.3 * np.sin(angle),
}
# The chance that an absolute error exceeds a size.
TAILS: dict[str, Callable[[Array], Array]] = {
    "lognormal": lambda size: 1 - _normal(np.log(size)),
    "Pareto 2.2": lambda size: (1 + size) ** -2.2,
    "Weibull 0.6": lambda size: np.exp(-(size**0.6)),
}


def _normal(values: Array) -> Array:
    return np.vectorize(lambda value: math.erfc(-value / 2**0.5) / 2)(values)


@dataclass(frozen=True)
class Law:
    """Atoms as columns, and their chances by slice for each slice's multiple of the usual loss."""

    task: str
    atoms: dict[str, Any]
    chances: Callable[[Array], Array]


def mistakes(rate: float) -> Law:
    """Two even classes and no scores."""
    atoms = {"prediction": np.int8([0, 1, 0, 1]), "label": np.int8([0, 1, 1, 0])}
    return Law("binary", atoms, lambda hard: np.repeat([1 - rate * hard, rate * hard], 2, 0).T / 2)


def scores(positives: float, separation: float = 2.0) -> Law:
    """Normal margins in 12 levels. Harder slices have more positives, less well told apart."""
    edges = np.concatenate([[-np.inf], np.linspace(-1.5, 3.5, 11), [np.inf]])
    levels = np.arange(12)
    cut = 6 if positives > 0.1 else 9
    atoms = {
        "score": np.tile(1 / (1 + np.exp(cut - 0.5 - levels)), 2),
        "prediction": np.tile(levels >= cut, 2).astype(np.int8),
        "label": np.repeat(np.int8([0, 1]), 12),
    }

    def chances(hard: Array) -> Array:
        share = (positives * hard**0.5)[:, None]
        apart = (separation * hard**-0.25)[:, None]
        negative, positive = np.diff(_normal(edges)), np.diff(_normal(edges - apart))
        return np.hstack([(1 - share) * negative, share * positive])

    return Law("binary", atoms, chances)


def errors(tail: str) -> Law:
    edges = 2 ** np.arange(-6, 14, 0.5)
    atoms = {"prediction": np.zeros(len(edges)), "label": edges * 2**-0.25}
    return Law(
        "regression", atoms, lambda hard: -np.diff(TAILS[tail](edges / hard[:, None]), prepend=1)
    )


def lists(found: float) -> Law:
    """Lists of five with one relevant item, which is not among them in the last atom."""
    one = np.ones(6, np.int64)
    atoms = {
        "items": Lists.from_lengths(5 * one, np.tile(np.arange(5, dtype=np.uint64), 6)),
        "judged": Lists.from_lengths(one, np.arange(6, dtype=np.uint64)),
        "relevance": Lists.from_lengths(one, np.ones(6)),
    }

    def chances(hard: Array) -> Array:
        served = (found * hard**-0.5).clip(max=1)[:, None]
        return np.hstack([served * [0.45, 0.25, 0.15, 0.1, 0.05], 1 - served])

    return Law("ranking", atoms, chances)


class World:
    """One model and its monitor.

    With a `shape`, volume swings by 60% over the day, and the mix swings towards the harder slices
    and, inside each, towards cases that are up to 15% harder.
    """

    def __init__(
        self, rng: np.random.Generator, law: Law, rate: float, slices: int, shape: str | None
    ) -> None:
        self._rng, self._law, self._rate, self._shape = rng, law, rate, shape
        shares = 1 / np.arange(1, slices + 1)
        self.shares = shares / shares.sum()
        self.hardness = rng.lognormal(0, 0.3, slices) if slices > 1 else np.ones(1)
        self.chances = law.chances(self.hardness)
        self._harder = law.chances(self.hardness * 1.15) - self.chances
        self._angles = rng.uniform(0, 2 * np.pi, 2)
        self._names = [f"s{index}" for index in range(slices)]
        self._sizes = rng.normal(np.log(self.hardness), 0.3)
        self.step = 20_000 * STEPS_A_DAY + int(rng.integers(STEPS_A_DAY))
        settings: dict[str, Any] = {"metrics": {"sliced": ["incidents"]}}
        if slices > 1:
            settings |= {"segments": ["group"], "features": ["group", "size"]}
        model = parse_model({"name": "m", "task": law.task, **settings})
        self.alert_inputs, self.evaluator = AlertInputs(model), AlertEvaluator(model)

    def draw(self, steps: int, change: Array | None = None, extent: Array | float = 1) -> Array:
        """Counts by [step, slice, atom], with `extent` of a `change` added to the chances."""
        angles = (self.step + np.arange(steps))[:, None] / STEPS_A_DAY * 2 * np.pi + self._angles
        volume, mix = (SHAPES[self._shape](angles) if self._shape else 0 * angles).T
        shares = self.shares * self.hardness ** mix[:, None]
        shares *= ((1 + 0.6 * volume) * self._rate * STEP / SECOND / shares.sum(axis=1))[:, None]
        chances = self.chances + mix[:, None, None] * self._harder
        if change is not None:
            chances += np.reshape(extent, (-1, 1, 1)) * change
        self.step += steps
        return self._rng.poisson(shares[..., None] * chances.clip(0))

    def run(self, steps: int, change: Array | None = None, extent: Array | float = 1) -> int:
        """Monitor the next steps, and return their number of pairs."""
        counts = self.draw(steps, change, extent)
        step, group, atom = np.nonzero(counts)
        times = (self.step - steps + step) * STEP
        groups = Categories(group.astype(np.int32), self._names)
        columns = {
            **select(self._law.atoms, atom),
            "predicted_at": times,
            "segment.group": groups,
            "text.group": groups,
            "number.size": self._sizes[group],
        }
        changes = Changes(times, counts[step, group, atom], columns)
        self.alert_inputs.hear(PREDICTIONS, "", times)
        self.alert_inputs.add(PREDICTIONS, changes)
        self.alert_inputs.add(PAIRS, changes)
        self.evaluator.update(self.alert_inputs.close(self.step * STEP), self.step * STEP)
        return int(counts.sum())

    def run_days(self, days: int) -> None:
        for _ in range(days):
            self.run(STEPS_A_DAY)

    def gauge(self, name: str, **labels: str) -> float:
        samples = self.evaluator.slice_samples() if "slice" in labels else self.evaluator.samples()
        labels["model"] = "m"
        return next((s.value for s in samples if s.name == name and s.labels == labels), 0.0)

    def incidents(self) -> list[tuple[dict[str, str], int]]:
        samples = (*self.evaluator.samples(), *self.evaluator.slice_samples())
        counted = (s for s in samples if s.name == "model_incidents" and s.value)
        return [(dict(sample.labels), int(sample.value)) for sample in counted]
