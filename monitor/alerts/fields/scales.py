"""Tells a version that scores on a scale of its own from scores that have broken.

A run of strange scores is no break if the versions that served it are new or always scored so.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from monitor.alerts.fields.bins import IS_OUTSIDE, IS_UNSEEN, Bins
from monitor.alerts.fields.scan import RANGE, REPLACED
from monitor.alerts.inputs.counts import Histogram, StepCounts
from monitor.core.columns import Array
from monitor.core.parts import Record

_FLAGS = {RANGE: IS_OUTSIDE, REPLACED: IS_UNSEEN}
_UNKNOWN = 5  # strange scores that every version starts with
_EXPLAINED = 0.7  # of a run's strange scores
_ONE_VALUE = 0.9  # of them, which is a default and no scale
_FADE = 1 / 8  # in each period
_NO_RUN = 2.0**62


class _Strange:
    """For one cause: each version's scores and strange scores, before the open run and in it."""

    def __init__(self) -> None:
        self.first, self.strange = _NO_RUN, 0.0  # of the run
        self.versions: dict[str, Array] = defaultdict(lambda: np.zeros((2, 2)))

    def add(self, steps: Array, strange: Array, served: dict[str, Array], first: float) -> None:
        if first != self.first:
            self.end_run(learn=True)
        self.first, phases = first, np.array([steps < first, steps >= first])
        self.strange += float(strange @ phases[1])
        for name, counts in served.items():
            # Scores are not counted by version, so each may have made all of a step's strange ones.
            self.versions[name] += phases @ np.array([counts, np.minimum(counts, strange)]).T

    def end_run(self, learn: bool) -> None:
        for own in self.versions.values():
            own[0], own[1] = own[0] + learn * own[1], 0
        self.strange = 0.0

    def expected(self) -> float:
        """The strange scores that the run would hold if each version kept to its own past."""
        return sum(
            made * (strange + _UNKNOWN) / (before + _UNKNOWN)
            for (before, strange), (made, _) in self.versions.values()
        )


class Scales:
    def __init__(self, shadow: Sequence[str]) -> None:
        self._ignored = {"", *shadow}
        self._strange = {cause: _Strange() for cause in _FLAGS}

    def __bool__(self) -> bool:
        """Whether any version has a past."""
        return any(own[0, 0] > _UNKNOWN for own in self._strange[RANGE].versions.values())

    def add(self, scores: StepCounts, made: StepCounts, bins: Bins, runs: Array) -> None:
        """Take steps that were just scanned. The groups of `made` are the versions."""
        names = (made.names[group] for group in made.used_groups())
        if self._ignored.issuperset(names) and not self._strange[RANGE].versions:
            return
        steps = scores.steps
        made = made.between(steps[0], steps[-1] + 1)
        places = steps.searchsorted(made.row_steps())
        served = {
            name: np.bincount(places, made.counts * (made.groups == group), len(steps))
            for group in made.used_groups()
            if (name := made.names[group]) not in self._ignored
        }
        flags = bins.flags_of(scores.keys)
        for cause, counted in self._strange.items():
            strange = np.add.reduceat(
                scores.counts * (flags & _FLAGS[cause] > 0), scores.offsets[:-1]
            )
            first = float(runs["first"][cause]) if runs["excess"][cause] else _NO_RUN
            counted.add(steps, strange, served, first)

    def explain(self, cause: int, recent: Histogram, bins: Bins) -> bool:
        """Whether the run that has just fired is down to who served it."""
        if cause not in _FLAGS:
            return False
        counted = self._strange[cause]
        strange = recent.counts[bins.flags_of(recent.keys) & _FLAGS[cause] > 0]
        varied = strange.max(initial=0) < _ONE_VALUE * min(strange.sum(), counted.strange)
        return bool(varied and counted.expected() > _EXPLAINED * counted.strange)

    def broke(self) -> None:
        """A break teaches nothing."""
        for counted in self._strange.values():
            counted.end_run(learn=False)

    def fade(self) -> None:
        for counted in self._strange.values():
            for name, own in list(counted.versions.items()):
                own[0] *= _FADE
                if own[:, 0].sum() < 1:
                    del counted.versions[name]

    def record(self) -> Record:
        return {
            "tallies": [
                [own.first, own.strange, {name: n.tolist() for name, n in own.versions.items()}]
                for own in self._strange.values()
            ]
        }

    def restore(self, record: Record) -> None:
        for own, saved in zip(self._strange.values(), record["tallies"], strict=True):
            own.first, own.strange, versions = saved
            own.versions |= {name: np.array(counts) for name, counts in versions.items()}
