"""How far one field's newest values are from its reference."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.alerts import shift
from monitor.alerts.cusum import PHASES
from monitor.alerts.keys import ABSENT, TEXT
from monitor.alerts.opening import gather, served_rows
from monitor.alerts.steps import FIELD, feature_fields
from monitor.alerts.tally import StepTally, split
from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.core.events import PAIRS, PREDICTIONS
from monitor.core.parts import Record
from monitor.core.snapshot import Sample

_QUANTILES = np.linspace(0.05, 0.95, 19)
_CATEGORIES = 30


class FieldOrigin(NamedTuple):
    tally: str
    flag: bool = False  # the value is the key's low flag, not its code
    of_pairs: bool = False


def sources(model: ModelConfig) -> dict[str, FieldOrigin]:
    label = FieldOrigin(FIELD + "label", of_pairs=True)
    score = FieldOrigin(PREDICTIONS)
    built_in: dict[str, dict[str, FieldOrigin]] = {
        "binary": {
            "score": score,
            "prediction": FieldOrigin(PREDICTIONS, flag=True),
            "label": FieldOrigin(PAIRS, flag=True, of_pairs=True),
        },
        "multiclass": {
            "score": score,
            "prediction": FieldOrigin(FIELD + "prediction"),
            "label": label,
        },
        "regression": {"prediction": FieldOrigin(PREDICTIONS), "label": label},
        "ranking": {},
    }
    features = {name: FieldOrigin(FIELD + name) for name in feature_fields(model).values()}
    return built_in[model.task] | features


class Drift:
    """Bins are fixed by the first values: numbers, missing, each common category, other text."""

    def __init__(self, model: ModelConfig, step: int, name: str, source: FieldOrigin) -> None:
        self._model, self._name, self.source = model, name, source
        self._cycle = model.alerts.cycle / step
        self._opening = np.zeros((0, 2), np.int64)
        self._cuts = self._common = self._known = np.zeros(0, np.int64)
        self._meeting: list[float] = []  # the first step, and the values since, once bins are fixed
        self._state = np.zeros(shift.FIELDS)
        self._counts = np.zeros((shift.ROWS, 0))

    def update(self, tally: StepTally, trusted: bool = False) -> None:
        if not len(tally):
            return
        if not self._meeting:
            wanted = np.inf if trusted else 1 if self.source.flag else shift.WINDOW
            self._opening, ready = gather(self._opening, tally, self._model.shadow, wanted)
            if ready is not None:
                _, tally = split(tally, ready)
            elif not trusted or not len(self._opening):
                return
            self._fix_bins(*self._opening.T)
            self._opening, self._meeting = self._opening[:0], [float(tally.steps[0]), 0.0]
        blocks = np.floor(tally.steps * (PHASES / self._cycle)).astype(np.int64)
        tolerance = self._model.alerts.drift_tolerance
        values = self._binned(tally, trusted)
        shift.judge_windows(blocks, values, tolerance, trusted, self._state, self._counts)

    def fix_reference(self) -> None:
        if self._counts[shift.REFERENCE].sum() >= shift.WINDOW:
            self._state[[shift.FIXED, shift.FRESH]] = 1, 0

    def samples(self) -> Iterator[Sample]:
        if not self._counts[shift.SHOWN].any():
            return
        shown, normal = self._counts[[shift.SHOWN, shift.REFERENCE], :-1]
        size, numbers = shown.sum(), len(self._cuts) + 1
        gauges = {
            "drifted": self._state[shift.DRIFTED],
            "incidents": self._state[shift.INCIDENTS],
            "psi": self._state[shift.PSI],
            "js_distance": _js_distance(shown / size, normal / normal.sum()),
        }
        if not self.source.flag:
            if self._name == "score" and not shown[:numbers].any() and not normal[:numbers].any():
                return  # the model gives none
            if self._name not in ("prediction", "label"):
                gauges["missing_rate"] = shown[numbers] / size
            if shown[:numbers].any() and normal[:numbers].any():
                ours, theirs = np.cumsum(shown[:numbers]), np.cumsum(normal[:numbers])
                gauges["ks"] = np.abs(ours / ours[-1] - theirs / theirs[-1]).max()
            if len(self._known) or shown[numbers + 1 :].any():
                gauges["unseen_rate"] = self._counts[shift.SHOWN, -1] / size
        for name, value in gauges.items():
            yield Sample(f"model_{name}", {"field": self._name}, float(value))

    def record(self) -> Record:
        return {
            "opening": self._opening,
            "cuts": self._cuts,
            "common": self._common,
            "known": self._known,
            "meeting": list(self._meeting),
            "state": self._state.copy(),
            "counts": self._counts.copy(),
        }

    def restore(self, record: Record) -> None:
        self._opening, self._cuts = record["opening"], record["cuts"]
        self._common, self._known = record["common"], record["known"]
        self._meeting = list(record["meeting"])
        self._state, self._counts = np.array(record["state"]), np.array(record["counts"])

    def _fix_bins(self, codes: Array, counts: Array) -> None:
        if self.source.flag:
            self._counts = np.zeros((shift.ROWS, 3))
            return
        codes, places = np.unique(codes, return_inverse=True)
        counts = np.bincount(places, counts)
        if (numeric := codes < ABSENT).any():
            weights = counts[numeric]
            edges = np.quantile(codes[numeric], _QUANTILES, weights=weights, method="inverted_cdf")
            heavy = codes[numeric][weights > weights.sum() * _QUANTILES[0]]
            self._cuts = np.unique(np.concatenate([edges, heavy + 1]))  # a heavy value sits alone
        text = codes >= TEXT
        self._known = codes[text]
        self._common = np.sort(self._known[np.argsort(-counts[text], kind="stable")[:_CATEGORIES]])
        self._counts = np.zeros((shift.ROWS, len(self._cuts) + len(self._common) + 4))

    def _binned(self, tally: StepTally, trusted: bool) -> Array:
        """Counts by step and bin, and then the count of unseen categories."""
        rows = served_rows(tally, self._model.shadow)
        values = np.zeros((len(tally.steps), self._counts.shape[1]))
        if self.source.flag:
            values[:, :2] = tally.histogram(rows, self._cuts, flags=2)[:, 0, 0]
            return values
        around = np.stack([self._common, self._common + 1], axis=1).ravel()
        found = tally.histogram(rows, np.concatenate([self._cuts, (ABSENT, TEXT), around]))
        plain = len(self._cuts) + 2
        values[:, :plain] = found[:, 0, :plain, 0]
        values[:, plain:-2] = found[:, 0, plain + 1 :: 2, 0]
        values[:, -2] = found[:, 0, plain::2, 0].sum(axis=1)
        sizes = values.sum(axis=1)
        if values[:, -2].any():
            values[:, -1] = self._unseen(tally, sizes, trusted)
        self._meeting[1] += float(sizes.sum())
        return values

    def _unseen(self, tally: StepTally, sizes: Array, trusted: bool) -> Array:
        """A category is new if it was not met in the first cycle or the first `SETTLED` values."""
        first, before = self._meeting
        young = (tally.steps < first + self._cycle) | (
            before + np.cumsum(sizes) - sizes < shift.SETTLED
        )
        meeting = (young & (not self._state[shift.FIXED])) | trusted
        codes = tally.codes
        text = codes >= TEXT
        if meeting.any():
            met = codes[text & np.repeat(meeting, np.diff(tally.offsets))]
            self._known = np.union1d(self._known, met)
        unseen = text & ~np.isin(codes, self._known)
        return np.add.reduceat(tally.counts * unseen, tally.offsets[:-1])


def _js_distance(one: Array, other: Array) -> float:
    middle = (one + other) / 2
    divergence = sum(
        (shares[shares > 0] * np.log2(shares[shares > 0] / middle[shares > 0])).sum()
        for shares in (one, other)
    )
    return float(np.sqrt(max(divergence / 2, 0)))
