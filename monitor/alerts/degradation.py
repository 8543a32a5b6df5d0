"""Which series are worse than their reference, since when, and because of which slices."""

from collections.abc import Iterator

import numpy as np

from monitor.alerts import cusum
from monitor.alerts.losses import WATCHED, error_cap, loss_sums, tolerance
from monitor.alerts.onset import onset
from monitor.alerts.opening import gather
from monitor.alerts.steps import Steps
from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.core.events import PAIRS, SEGMENT, VERSION
from monitor.core.parts import Record
from monitor.core.snapshot import Sample
from monitor.core.times import DAY, SECOND

_POOL = ("", "")
_QUIET = 100 * DAY  # the time in which one false incident is allowed
_TRIES = 10  # for the rungs of the ladder, and the share left to versions, slices and drift
_CAP_PAIRS = 200
_GONE = 12  # usual gaps without a label, after which a version is taken to be withdrawn
_CAUSES = 5


class Degradation:
    def __init__(self, model: ModelConfig, step: int) -> None:
        self._model, self._step = model, step
        self._metrics = WATCHED[model.task]
        self._segments = [SEGMENT + name for name in model.segments]
        cycle = model.alerts.cycle / step
        self._tolerances = np.array([(*tolerance(model, name), cycle) for name in self._metrics])
        odds = max(_QUIET / step, 1000) * len(self._metrics) * _TRIES
        slices = max(len(model.segments), 1) * model.limits.slices
        self._limits = np.array([cusum.thresholds(odds * many) for many in (1, 4, 4, slices)])
        self._forget()

    def _forget(self) -> None:
        self._rows = {_POOL: 0}  # by column and name
        self._kinds = np.array([cusum.POOL])
        self._state = np.zeros((1, len(self._metrics), cusum.FIELDS))
        self._phases = np.zeros((1, len(self._metrics), cusum.PHASES, 2))
        self._history = np.zeros((len(self._metrics), cusum.HISTORY, 3))
        self.cap = 0.0 if self._model.task == "regression" else 1.0
        self._opening = np.zeros((0, 2), np.int64)
        self._onsets: dict[tuple[int, float], int] = {}

    def update(self, steps: Steps, trusted: bool = False) -> Steps:
        """Returns the steps that were used: not those from before errors had a cap."""
        if not self.cap and len(steps[PAIRS]):
            wanted = np.inf if trusted else _CAP_PAIRS
            self._opening, ready = gather(self._opening, steps[PAIRS], self._model.shadow, wanted)
            if ready is None and not trusted:
                return Steps(steps.length)
            self.cap, self._opening = error_cap(*self._opening.T), self._opening[:0]
            if ready is not None:
                _, steps = steps.split(ready * self._step)
        if len(steps[PAIRS]):
            self._judge(steps, trusted)
        return steps

    def _judge(self, steps: Steps, trusted: bool) -> None:
        numbers, rows, sums = self._runs(steps, PAIRS, VERSION)
        served = self._kinds[rows] != cusum.SHADOW
        pooled, firsts = np.unique(numbers[served], return_index=True)
        runs = [
            (pooled, np.zeros_like(pooled), np.add.reduceat(sums[served], firsts)),
            (numbers, rows, sums),
            *(self._runs(steps, name, name) for name in self._segments if len(steps[name])),
        ]
        numbers, rows, sums = map(np.concatenate, zip(*runs, strict=True))
        order = np.argsort(numbers, kind="stable")
        cusum.judge_runs(
            numbers[order],
            rows[order],
            sums[order],
            self._kinds,
            self._tolerances,
            self._limits,
            trusted,
            self._state,
            self._phases,
            self._history,
        )

    def fix_reference(self) -> None:
        """Stop learning wherever the trusted steps were enough."""
        state = self._state
        fixed = state[..., cusum.COUNT] >= cusum.ENOUGH
        state[..., cusum.FIXED] = fixed
        state[fixed, cusum.LEARNING] = state[fixed, cusum.FRESH] = 0
        state[..., cusum.BLOCK] = np.inf  # derive again at the next step

    def accept(self) -> None:
        """Learn again. A version that is worse than the pool gets a reference of its own."""
        apart = self._state[..., [cusum.OPEN, cusum.OWN]].sum(axis=(1, 2))
        series = list(self._rows)
        self._forget()
        self._add(series[1:])
        self._state[
            (apart > 0) & np.isin(self._kinds, (cusum.VERSION, cusum.SHADOW)), :, cusum.OWN
        ] = 1

    def learn_again(self) -> None:
        """Drop the references, unless an incident is open."""
        if not self._state[self._kinds != cusum.SHADOW, :, cusum.OPEN].any():
            calm = self._state[..., cusum.OPEN] == 0
            kept = self._state[..., [cusum.INCIDENTS, cusum.OWN]]
            self._state[calm] = self._phases[calm] = 0
            self._state[..., [cusum.INCIDENTS, cusum.OWN]] = kept

    def retire(self, column: str, name: str) -> None:
        if (column, name) in self._rows:
            self._keep([key for key in self._rows if key != (column, name)])

    def samples(self) -> Iterator[Sample]:
        for (column, name), row in self._rows.items():
            if column == VERSION and name:
                yield from self._incidents(row, {VERSION: name})
        if len(self._rows) > 1 or self._state[0].any():
            yield from self._incidents(0, {})
        for metric, pool in zip(self._metrics, self._state[0].tolist(), strict=True):
            labels = {"metric": metric}
            learning = pool[cusum.LEARNING] or not pool[cusum.COUNT]
            yield Sample("model_reference_learning", labels, float(learning))
            if pool[cusum.COUNT]:
                normal = pool[cusum.TOTAL] / pool[cusum.COUNT]
                worst = min(pool[cusum.CEILING] + pool[cusum.MARGIN], 1)
                for name, loss in (("model_reference", normal), ("model_tolerated", worst)):
                    yield Sample(name, labels, loss * self.cap if metric == "mae" else 1 - loss)

    def slice_samples(self) -> Iterator[Sample]:
        for column in self._segments:
            rows = {name: row for (of, name), row in self._rows.items() if of == column}
            segment = column.removeprefix(SEGMENT)
            for name, row in rows.items():
                yield from self._incidents(row, {"segment": segment, "slice": name})
            for index, metric in enumerate(self._metrics):
                for name, share in self._causes(index, rows):
                    labels = {"metric": metric, "segment": segment, "slice": name}
                    yield Sample("model_degraded_share", labels, share)

    def record(self) -> Record:
        return {
            "series": [list(key) for key in self._rows],
            "state": self._state.copy(),
            "phases": self._phases.copy(),
            "history": self._history.copy(),
            "cap": self.cap,
            "opening": self._opening,
        }

    def restore(self, record: Record) -> None:
        self._rows = {(column, name): row for row, (column, name) in enumerate(record["series"])}
        self._kinds = np.array([self._kind(*key) for key in self._rows])
        self._state, self._phases = record["state"], record["phases"]
        self._history, self._opening = np.array(record["history"]), record["opening"]
        self.cap = record["cap"]
        self._keep([key for key in self._rows if key[0] in ("", VERSION, *self._segments)])

    def _runs(self, steps: Steps, table: str, column: str) -> tuple[Array, Array, Array]:
        """The step, the series and the loss sums of each group in each step."""
        tally = steps[table]
        bounds, indexes, groups = tally.runs()
        used = np.flatnonzero(np.bincount(groups))
        series = [(column, tally.names[group]) for group in used.tolist()]
        self._add([key for key in series if key not in self._rows])
        rows = np.zeros(len(tally.names), np.int64)
        rows[used] = [self._rows[key] for key in series]
        sums = loss_sums(self._model.task, tally, bounds, self.cap)
        return tally.steps[indexes], rows[groups], sums

    def _kind(self, column: str, name: str) -> int:
        if column == VERSION:
            return cusum.SHADOW if name in self._model.shadow else cusum.VERSION
        return cusum.SLICE if column else cusum.POOL

    def _add(self, series: list[tuple[str, str]]) -> None:
        if series:
            self._rows |= {key: row for row, key in enumerate(series, len(self._rows))}
            self._kinds = np.append(self._kinds, [self._kind(*key) for key in series])
            self._state, self._phases = (
                np.concatenate([table, np.zeros((len(series), *table.shape[1:]))])
                for table in (self._state, self._phases)
            )

    def _keep(self, series: list[tuple[str, str]]) -> None:
        rows = [self._rows[key] for key in series]
        self._rows = {key: row for row, key in enumerate(series)}
        self._kinds, self._state = self._kinds[rows], self._state[rows]
        self._phases = self._phases[rows]

    def _incidents(self, row: int, labels: dict[str, str]) -> Iterator[Sample]:
        for index, metric in enumerate(self._metrics):
            own = self._state[row, index]
            is_open = bool(own[cusum.OPEN]) and not (VERSION in labels and self._gone(own, index))
            series = {"metric": metric, **labels}
            yield Sample("model_degraded", series, float(is_open))
            yield Sample("model_incidents", series, float(own[cusum.INCIDENTS]))
            if is_open:
                began = self._onset(index) if row == 0 else float(own[cusum.BEGAN])
                seconds = began * self._step / SECOND
                yield Sample("model_degraded_since_timestamp_seconds", series, seconds)

    def _gone(self, own: Array, index: int) -> bool:
        """Whether labels have gone on coming for other versions only."""
        gap = (own[cusum.LAST] - own[cusum.RUN_FIRST] + 1) / own[cusum.RUN_STEPS]
        return bool(self._state[0, index, cusum.LAST] - own[cusum.LAST] > _GONE * max(gap, 1))

    def _onset(self, index: int) -> int:
        pool = self._state[0, index]
        key = (index, pool[cusum.BEGAN])
        if key not in self._onsets:
            written = int(pool[cusum.WRITTEN])
            history = np.roll(self._history[index], -written, axis=0)[-written:]
            normal = pool[cusum.TOTAL] / pool[cusum.COUNT]
            spread = pool[cusum.SQUARES] / pool[cusum.COUNT] - normal**2
            variance = spread * pool[cusum.DISPERSION]
            self._onsets = {old: step for old, step in self._onsets.items() if old[0] != index}
            self._onsets[key] = onset(history, normal, variance, int(pool[cusum.BEGAN]))
        return self._onsets[key]

    def _causes(self, index: int, rows: dict[str, int]) -> list[tuple[str, float]]:
        pool = self._state[0, index]
        if not pool[cusum.OPEN] or pool[cusum.EXCESS] <= 0:
            return []
        causes = []
        for name, row in rows.items():
            own = self._state[row, index]
            chance = 3 * np.sqrt(own[cusum.EXCESS_COUNT] * own[cusum.VARIANCE])
            if own[cusum.EPISODE] == pool[cusum.EPISODE] and own[cusum.EXCESS] > chance:
                causes.append((name, float(min(own[cusum.EXCESS] / pool[cusum.EXCESS], 1))))
        return sorted(causes, key=lambda cause: (-cause[1], cause[0]))[:_CAUSES]
