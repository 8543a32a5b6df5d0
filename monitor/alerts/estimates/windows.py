"""The metrics that each window's predictions should reach, before their labels come."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from monitor.alerts import plan
from monitor.alerts.estimates import calibration
from monitor.alerts.estimates.arrivals import Arrivals
from monitor.alerts.estimates.classes import MOST_CLASSES, ClassBins, reconcile
from monitor.alerts.inputs.steps import CLASSES, CROWDED, Steps
from monitor.config import ModelConfig, Window
from monitor.core.columns import Array, run_offsets
from monitor.core.events import FEEDBACK, PAIRS, PREDICTIONS
from monitor.core.parts import Record, nest, unnest
from monitor.core.snapshot import Sample
from monitor.core.times import FOREVER

_SLOTS = 30
_FILES = 2
_RETIRED = 0  # the row that keeps what served versions leave behind
_EXPECTED = 0.5  # labels, from which a class counts as being in a window


class Estimates:
    """Each window keeps its predictions by slot, as arrays of [version, bin, predicted class].

    The model's own bins come first. Those of each class of a multiclass model follow them.
    """

    def __init__(self, model: ModelConfig, step: int) -> None:
        self._model, self._step = model, step
        self._cuts = calibration.score_cuts(model.score_type)
        self._bins = len(self._cuts) + 1
        self._classes = ClassBins(model.score_type)
        self._crowded = False  # there have been too many classes, so none has bins
        self._by_class = bool(model.spec.class_columns)
        self._steps_at_once = 64 if self._by_class else 512  # bounds the tables
        self._pairs = plan.scored_pairs(model)
        self._of_pairs = (self._pairs, CLASSES + PAIRS, CROWDED)
        wait = model.wait_for(FEEDBACK) + model.grace_for(FEEDBACK) if model.feedback else 0
        self._arrivals = Arrivals(wait / step, settled=not model.feedback or model.counts_silence)
        self._burst = Steps(step)
        self._versions: list[str | None] = [None]
        self._memory = np.zeros((1, 3, self._bins, 2))  # recent, lasting, and from files
        self._windows: dict[Window, dict[int, Array]] = {w: {} for w in model.all_windows}
        self._made = 0  # predictions so far

    def update(self, steps: Steps) -> None:
        if (settles_at := self._arrivals.settles_at) is None and len(steps[PREDICTIONS]):
            self._arrivals.begin(int(steps[PREDICTIONS].steps[0]))
            settles_at = self._arrivals.settles_at
        if settles_at is not None and steps and steps.numbers[-1] >= settles_at:
            early, steps = steps.split(settles_at * self._step)
            self._update(early)
            if not self._arrivals.fair():  # what the first labels taught is skewed
                self._burst = Steps(self._step)
                self._memory[:, :_FILES] = self._memory[:, _FILES, None]
            self._arrivals.settled = True
        self._update(steps)

    def learn(self, steps: Steps) -> None:
        """Start from the pairs of reference files."""
        self._memory[:] = 0
        self._calibrate(steps, at_once=True)
        self._memory[:, _FILES] = self._memory[:, 1]

    def _update(self, steps: Steps) -> None:
        for first, end, burst in self._arrivals.runs(steps[PREDICTIONS], steps[self._pairs]):
            if self._burst and not (burst and first == self._burst.numbers[-1] + 1):
                self._end_burst()
            tables = {name: steps[name].between(first, end) for name in self._of_pairs}
            if burst:  # a file may be sorted by label, so it is learned as a whole
                self._burst = self._burst.extended({n: [t.rows()] for n, t in tables.items()})
            else:
                self._calibrate(Steps.of(self._step, tables))
        if self._burst and steps and steps.numbers[-1] > self._burst.numbers[-1]:
            self._end_burst()
        for piece in _pieces(steps, self._steps_at_once) if self._by_class else [steps]:
            self._count(piece)

    def _end_burst(self) -> None:
        self._calibrate(self._burst, at_once=True)
        self._burst = Steps(self._step)

    def _calibrate(self, steps: Steps, at_once: bool = False) -> None:
        if at_once:
            rows = {name: steps[name].rows() for name in self._of_pairs}
            steps = Steps(self._step).extended(
                {n: [r._replace(steps=0 * r.steps)] for n, r in rows.items()}
            )
        for piece in _pieces(steps, self._steps_at_once):
            if len(piece[self._pairs]):
                labels, places = self._binned(piece, PAIRS)
                sizes = labels[:, :, : self._bins].sum(axis=(2, 3))
                memory = self._memory[places, :_FILES]
                self._memory[places, :_FILES] = calibration.remember(memory, labels, sizes)

    def _count(self, steps: Steps) -> None:
        table = steps[PREDICTIONS]
        if not len(table):
            return
        served = np.array([name not in self._model.shadow for name in table.names])
        sizes = replace(table, counts=table.counts * served[table.groups]).totals()
        before = self._made + sizes.cumsum() - sizes
        self._made += int(sizes.sum())
        places = {
            window: self._make_room(window, before if window.pairs else table.steps)
            for window in self._windows
        }
        # Steps that share their slot in every window are binned together.
        runs = run_offsets(np.sum([own - own[0] for own in places.values()], axis=0))
        counts, rows = self._binned(steps, PREDICTIONS, runs)
        added = np.zeros((len(counts), *self._memory[:, 0].shape))
        added[:, rows] = counts
        for window, slots in self._windows.items():
            for place, own in zip(places[window][runs[:-1]].tolist(), added, strict=True):
                if place in slots:
                    slots[place] += own

    def _make_room(self, window: Window, positions: Array) -> Array:
        """Keep just the slots that the window will have, and return the place of each position.

        Those that it has already left get one place, which has no slot.
        """
        slots, (span, width) = self._windows[window], self._extent(window)
        places: Array = positions * (span > 0) // width
        new = places[run_offsets(places)[:-1]].tolist()
        known = [*slots, *new]
        oldest = _covering(known, max(known) - span // width - 1)
        empty = np.zeros_like(self._memory[:, 0])
        self._windows[window] = {
            place: slots[place] if place in slots else empty.copy()
            for place in known
            if place >= oldest
        }
        return np.maximum(places, oldest - 1)

    def retire(self, version: str) -> None:
        if version in self._versions:
            row = self._versions.index(version)
            for table in (self._memory, *(t for s in self._windows.values() for t in s.values())):
                table[_RETIRED] += table[row] * (version not in self._model.shadow)
            del self._versions[row]
            self._reshape(lambda table: np.delete(table, row, axis=0))

    def samples(self, watermark: int) -> Iterator[Sample]:
        served = self._served()
        starts = range(self._bins, self._memory.shape[2], self._classes.width)
        # While one class's labels are still ahead, only the reference files can be believed.
        known = self._memory[:, [0, 1] if self._arrivals.fair() else [_FILES, _FILES]]
        shares = [
            calibration.positive_shares(memory, served)
            for memory in np.split(known, starts, axis=2)
        ]
        live = {w.label: slots for w in self._windows if (slots := self._live(w, watermark))}
        if shares[0] is None or not live:
            return
        names = [{}, *({"version": version} for version in self._versions if version)]
        made = np.array([np.add.reduce(slots) for slots in live.values()])
        expected = [
            self._expected(share, counts)
            for share, counts in zip(shares, np.split(made, starts, axis=2), strict=True)
            if share is not None
        ]
        series = [{"window": window, **name} for window in live for name in names]
        for row, name, average, value in self._metrics(expected):
            yield Sample(f"model_{name}_estimated", series[row] | average, value)

    def record(self) -> Record:
        windows = {w.label: list(slots) for w, slots in self._windows.items()}
        slots = [slot for window in self._windows.values() for slot in window.values()]
        return {
            "versions": list(self._versions),
            "memory": self._memory.copy(),
            "classes": list(self._classes.names),
            "crowded": self._crowded,
            "made": self._made,
            "windows": [list(item) for item in windows.items()],
            "slots": np.array(slots),
            **nest("arrivals", self._arrivals.record()),
            **nest("burst", self._burst.to_record()),
        }

    def restore(self, record: Record) -> None:
        self._versions, self._made = list(record["versions"]), record["made"]
        self._classes.names = list(record["classes"])
        self._crowded = record["crowded"]
        self._arrivals.restore(unnest("arrivals", record))
        self._burst = Steps.from_record(unnest("burst", record))
        self._memory, slots = np.array(record["memory"]), iter(np.array(record["slots"]))
        saved = {label: {p: next(slots) for p in places} for label, places in record["windows"]}
        self._windows = {window: saved.get(window.label, {}) for window in self._windows}

    def _served(self) -> Array:
        return np.array([version not in self._model.shadow for version in self._versions])

    def _extent(self, window: Window) -> tuple[int, int]:
        """The lengths of a window and of its slots, in predictions or in steps. `all` has none."""
        span = window.pairs or -(-(window.length or 0) // self._step)
        return span, max(span // _SLOTS, 1)

    def _live(self, window: Window, watermark: int) -> list[Array]:
        slots, (span, width) = self._windows[window], self._extent(window)
        oldest = 0
        if window.pairs:
            oldest = _covering(slots, (self._made - span) // width)
        elif window.length:
            oldest = (watermark // self._step - span) // width if watermark > -FOREVER else FOREVER
        return [slot for place, slot in slots.items() if place >= oldest]

    def _binned(
        self, steps: Steps, kind: str, runs: Array | None = None
    ) -> tuple[Array, list[int]]:
        """Counts by [step or run, version, bin, flag] of the versions met, and their rows."""
        table = steps[self._pairs if kind == PAIRS else kind]
        used = table.used_groups()
        versions = [table.names[group] for group in used]
        for name in versions:
            if name not in self._versions:
                self._versions.append(name)
                self._reshape(lambda table: np.concatenate([table, np.zeros_like(table[:1])]))
        places = np.full(len(table.names), -1)
        places[used] = range(len(used))
        offsets = table.offsets if runs is None else table.offsets[runs]
        counts = calibration.binned(table, offsets, places, self._cuts, halves=1)
        if self._by_class and not self._crowded:
            self._meet_classes(steps, kind)
        if self._classes.names:
            by_class = self._classes.binned(steps[CLASSES + kind], table.steps, versions)
            if runs is not None:
                by_class = np.array([own.sum(axis=0) for own in np.split(by_class, runs[1:-1])])
            counts = np.concatenate([counts, by_class], axis=2)
        return counts, [self._versions.index(name) for name in versions]

    def _meet_classes(self, steps: Steps, kind: str) -> None:
        classes, bins, known = self._classes, self._bins, len(self._classes.names)
        classes.meet(steps[CLASSES + kind])
        if steps[CROWDED] or len(classes.names) > MOST_CLASSES:
            self._crowded, classes.names = True, []
            self._reshape(lambda table: table[..., :bins, :].copy())
        elif len(classes.names) > known:
            self._reshape(
                lambda table: np.concatenate(
                    [table[..., :bins, :], classes.completed(table[..., bins:, :])], axis=-2
                )
            )

    def _reshape(self, change: Callable[[Array], Array]) -> None:
        self._memory = change(self._memory)
        for slots in self._windows.values():
            slots |= {place: change(slot) for place, slot in slots.items()}

    def _expected(self, shares: Array, counts: Array) -> Array:
        """By [window and series, label, bin, predicted class]. The pooled series comes first."""
        own = np.stack([1 - shares, shares], axis=1)[..., None] * counts[:, :, None]
        pooled = own[:, self._served()].sum(axis=1, keepdims=True)
        series = np.concatenate([pooled, own[:, [*map(bool, self._versions)]]], axis=1)
        return series.reshape(-1, *own.shape[2:])

    def _metrics(self, outcomes: list[Array]) -> Iterator[tuple[int, str, dict[str, str], float]]:
        own, *by_class = outcomes  # the last of its own bins is for no score
        for row, ratios in enumerate(_ratios(own[:, :, :-1])):
            for name, value in ratios.items():
                if name == "accuracy" or not self._by_class:
                    yield row, name, {}, value
            if by_class:
                for found in _averages(reconcile(np.array([each[row] for each in by_class]))):
                    yield row, *found


def _ratios(outcomes: Array) -> Iterator[dict[str, float]]:
    """The metrics that are defined for each row of counts by [row, label, bin, predicted class]."""
    negatives, positives = outcomes.sum(axis=3).swapaxes(0, 1)
    ordered = (positives * (negatives.cumsum(axis=1) - negatives / 2)).sum(axis=1)
    for matrix, ranked in zip(outcomes.sum(axis=2).tolist(), ordered.tolist(), strict=True):
        (true_negatives, false_positives), (misses, hits) = matrix
        negative, positive = true_negatives + false_positives, hits + misses
        ratios = {
            "accuracy": (hits + true_negatives, negative + positive),
            "precision": (hits, hits + false_positives),
            "recall": (hits, positive),
            "f1": (2 * hits, 2 * hits + misses + false_positives),
            "roc_auc": (ranked, positive * negative),
        }
        yield {name: part / whole for name, (part, whole) in ratios.items() if whole > 0}


def _averages(by_class: Array) -> Iterator[tuple[str, dict[str, str], float]]:
    """As when measured, a class with no AUC is left out, and any other undefined ratio is 0."""
    sizes = by_class[:, 1].sum(axis=(1, 2))
    kept = (sizes >= _EXPECTED) | by_class[..., 1].any(axis=(1, 2))
    present = list(zip(_ratios(by_class[kept]), sizes[kept].tolist(), strict=True))
    ranked = [(r, labels) for r, labels in present if "roc_auc" in r and labels >= _EXPECTED]
    for name in ("precision", "recall", "f1", "roc_auc"):
        classes = ranked if name == "roc_auc" else present
        values = [ratios.get(name, 0) for ratios, _ in classes]
        weights = {"macro": [1.0] * len(classes), "weighted": [labels for _, labels in classes]}
        for average, parts in weights.items():
            if whole := sum(parts):
                yield name, {"average": average}, float(np.dot(values, parts) / whole)


def _covering(places: Iterable[int], edge: int) -> int:
    """The slot that may hold `edge`: one step of many predictions fills a slot past its width."""
    return max((place for place in places if place <= edge), default=edge)


def _pieces(steps: Steps, size: int) -> Iterator[Steps]:
    for end in steps.numbers[size::size].tolist():
        piece, steps = steps.split(end * steps.length)
        yield piece
    if steps:
        yield steps
