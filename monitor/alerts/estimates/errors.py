"""The MAE and RMSE that each window's predictions should reach, before their labels come.

It keeps a sample of the predictions, and one of those that got a label. Both thin out with age, so
they cover the whole past in bounded memory. A prediction counts with its true error once that is
known, and until then with the error that the labelled sample leads one to expect.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from monitor.alerts.estimates.loss_model import LossModel
from monitor.alerts.inputs import keys, samples
from monitor.alerts.inputs.samples import Sampled
from monitor.alerts.inputs.steps import SAMPLE, VERSIONS, Steps
from monitor.config import ModelConfig, Window
from monitor.core.columns import Array, Categories
from monitor.core.events import PAIRS, PREDICTIONS
from monitor.core.parts import Record, nest, unnest
from monitor.core.snapshot import Sample
from monitor.core.times import FOREVER

# Columns of a sampled prediction. What it is learned from starts at VERSION.
WEIGHT, VERSION = 0, 1
_FEWEST = 100  # labels
_PER_AGE = 1024  # rows that are kept for each doubling of age
_THIN_EVERY = 8192  # rows
# The newest labels correct the level: how many have half the say, and for how many cycles.
_CORRECTIONS = ((1000, 7.0), (40, 0.25))
_TRUST = 20  # labels' worth of trust that no correction is needed


class _Rows(NamedTuple):
    steps: Array
    ids: Array
    chances: Array
    values: Array
    errors: Array  # NaN until the label comes
    labels: Array  # how many labels came before its own

    @classmethod
    def of(cls, sampled: Sampled) -> "_Rows":
        return cls(*sampled, np.full(len(sampled.ids), np.nan), np.zeros_like(sampled.ids))

    def plus(self, other: "_Rows") -> "_Rows":
        return _Rows(*map(np.concatenate, zip(self, other, strict=True)))

    def take(self, rows: Array | slice) -> "_Rows":
        if isinstance(rows, slice):
            return _Rows(*(column[rows] for column in self))
        return _Rows(*(column.take(rows, axis=0) for column in self))

    def thinned(self) -> "_Rows":
        """The lowest ranks of each age, which counts from the newest row."""
        if not len(self.steps):
            return self
        ranks, chances = Sampled(*self[:4]).ranks, self.chances.copy()
        ages = np.frexp(self.steps.max() - self.steps)[1]
        for age in np.flatnonzero(np.bincount(ages) > _PER_AGE).tolist():
            rows = np.flatnonzero((ages == age) & (self.steps >= 0))
            if len(rows) > _PER_AGE:
                chances[rows] = chances[rows].clip(
                    max=np.partition(ranks[rows], _PER_AGE)[_PER_AGE]
                )
        return self._replace(chances=chances).take(np.flatnonzero(ranks < chances))


class ErrorEstimates:
    def __init__(self, model: ModelConfig, step: int, columns: list[str]) -> None:
        self._model, self._step, self._columns = model, step, ["weight", *columns]
        outputs = [field.name for field in model.spec.watched().fields]
        self._own = [True, *(name in outputs for name in columns[1:])]  # the version comes first
        self._forget()

    def _forget(self) -> None:
        none = np.zeros(0, np.int64)
        empty = Sampled(none, none, np.zeros(0), np.zeros((0, len(self._columns)), np.int32))
        self._made = self._labelled = _Rows.of(empty)
        self._rows = self._labels = 0  # that were ever sampled
        self._versions: list[str] = []
        self._fitted: tuple[object, LossModel] | None = None

    def update(self, steps: Steps) -> None:
        if not (len(steps[SAMPLE + PREDICTIONS]) or len(steps[SAMPLE + PAIRS])):
            return
        made = _Rows.of(Sampled.of(steps[SAMPLE + PREDICTIONS], len(self._columns)))
        pairs = Sampled.of(steps[SAMPLE + PAIRS], 1)
        named = (steps[VERSIONS].names[group] for group in steps[VERSIONS].used_groups())
        self._versions = sorted({*self._versions, *named} - {""})
        # Thinning follows the rows and not the calls, so a replay keeps what a live run does.
        due = np.arange(_THIN_EVERY - 1 - self._rows % _THIN_EVERY, len(made.steps), _THIN_EVERY)
        first, paired = 0, 0
        for last in [*np.unique(made.steps[due]).tolist(), None]:
            end, until = (
                len(own) if last is None else int(own.searchsorted(last, "right"))
                for own in (made.steps, pairs.steps)
            )
            self._made = self._made.plus(made.take(slice(first, end)))
            self._label(pairs.ids[paired:until], samples.sizes(pairs.values[paired:until, 0]))
            if last is not None:
                self._made, self._labelled = self._made.thinned(), self._labelled.thinned()
                self._fitted = None
            first, paired = end, until
        self._rows += len(made.steps)

    def learn(self, steps: Steps) -> None:
        """Start from the pairs of reference files."""
        files = ErrorEstimates(self._model, self._step, self._columns[1:])
        files.update(steps)
        self._labelled, self._labels, self._fitted = files._labelled, files._labels, None

    def retire(self, version: str) -> None:
        self._versions = [name for name in self._versions if name != version]

    def samples(self, watermark: int) -> Iterator[Sample]:
        if len(self._labelled.ids) < _FEWEST or not len(self._made.ids):
            return
        made, (absolute, squared) = self._made, self._expected()
        weights = samples.sizes(made.values[:, WEIGHT]) / made.chances
        served = ~np.isin(made.values[:, VERSION], _codes(self._model.shadow))
        series: list[tuple[Mapping[str, str], Array]] = [({}, served)]
        for name, code in zip(self._versions, _codes(self._versions), strict=True):
            series.append(({"version": name}, made.values[:, VERSION] == code))
        for window in self._model.all_windows:
            inside = slice(self._start(window, watermark, served), None)
            for labels, rows in series:
                own = weights[inside] * rows[inside]
                if total := own.sum():
                    about = {"window": window.label, **labels}
                    yield Sample(
                        "model_mae_estimated", about, float(own @ absolute[inside] / total)
                    )
                    root = float(np.sqrt(own @ squared[inside] / total))
                    yield Sample("model_rmse_estimated", about, root)

    def record(self) -> Record:
        return {
            "columns": self._columns,
            "counts": [self._rows, self._labels],
            "versions": self._versions,
            **nest("made", self._made._asdict()),
            **nest("labelled", self._labelled._asdict()),
        }

    def restore(self, record: Record) -> None:
        """With other features, it learns afresh."""
        if record["columns"] == self._columns:
            (self._rows, self._labels), self._versions = record["counts"], list(record["versions"])
            self._made, self._labelled = (
                _Rows(**{name: np.array(array) for name, array in unnest(own, record).items()})
                for own in ("made", "labelled")
            )

    def _label(self, ids: Array, errors: Array) -> None:
        made = self._made
        waiting = np.flatnonzero(np.isnan(made.errors))
        mine, theirs = samples.meet(made.ids[waiting], ids)
        if len(mine):
            rows, known = waiting[mine], made.errors.copy()
            known[rows] = errors[theirs]
            self._made = made._replace(errors=known)
            new = self._made.take(rows)._replace(labels=self._labels + np.arange(len(rows)))
            self._labelled, self._labels = self._labelled.plus(new), self._labels + len(rows)

    def _start(self, window: Window, watermark: int, served: Array) -> int:
        """The first sampled prediction that is in the window."""
        made = self._made
        if window.pairs:
            newer = (served / made.chances)[::-1].cumsum()[::-1]
            oldest = made.steps[max(int((newer >= window.pairs).sum()) - 1, 0)]
        elif window.length and watermark > -FOREVER:
            oldest = (watermark - window.length) // self._step
        else:
            return len(made.steps) if window.length else 0
        return int(made.steps.searchsorted(oldest))

    def _expected(self) -> tuple[Array, Array]:
        """Each sampled prediction's absolute and squared error."""
        made, labelled, model = self._made, self._labelled, self._fit()
        absolute = np.nan_to_num(made.errors)
        waiting = np.flatnonzero(np.isnan(made.errors))
        expected = model.predict(made.values[waiting, VERSION:])
        # The model lags a change in the level of the errors, which the newest labels show.
        newest = labelled.take(
            labelled.steps.argsort(kind="stable")[::-1][: 4 * _CORRECTIONS[0][0]]
        )
        fitted = model.predict(newest.values[:, VERSION:])
        ages = (
            (made.steps[waiting] - newest.steps[0]) * float(self._step) / self._model.alerts.cycle
        )
        for half, cycles in _CORRECTIONS if model.scale else ():
            say, trust = 0.5 ** (np.arange(len(fitted)) / half), _TRUST * fitted.mean()
            ratio = (say @ newest.errors + trust) / (say @ fitted + trust)
            expected *= ratio ** np.exp(-np.abs(ages) / cycles)
            fitted *= ratio
        squared = absolute**2
        absolute[waiting], squared[waiting] = expected, model.squares * expected**2
        return absolute, squared

    def _fit(self) -> LossModel:
        """It is fitted again when the labels have grown by some percent, or by some hundreds."""
        stride = min(1 << max(self._labels.bit_length() - 5, 0), 256)
        known = self._labels // stride * stride
        if self._fitted is None or self._fitted[0] != known:
            rows = self._labelled.take(np.flatnonzero(self._labelled.labels < known))
            self._fitted = known, LossModel.fit(rows.values[:, VERSION:], rows.errors, self._own)
        return self._fitted[1]


def _codes(versions: list[str]) -> Array:
    return samples.of_keys(keys.of_values(Categories(np.arange(len(versions)), versions)))
