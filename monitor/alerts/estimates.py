"""The metrics that each window's predictions should reach, before their labels come."""

from collections.abc import Iterable, Iterator

import numpy as np

from monitor.alerts import calibration
from monitor.alerts.steps import Steps
from monitor.alerts.tally import Tally
from monitor.config import ModelConfig, Window
from monitor.core.columns import Array
from monitor.core.events import PAIRS, PREDICTIONS
from monitor.core.parts import Record
from monitor.core.snapshot import Sample
from monitor.core.times import FOREVER

_SLOTS = 30
_RETIRED = 0  # the row that keeps what served versions leave behind


class Estimates:
    """Each window keeps its predictions by slot, as arrays of [version, bin, predicted class]."""

    def __init__(self, model: ModelConfig, step: int) -> None:
        self._model, self._step = model, step
        self._cuts = calibration.score_cuts(model.score_type)
        self._versions: list[str | None] = [None]
        self._memory = np.zeros((1, 2, len(self._cuts) + 1, 2))
        self._windows: dict[Window, dict[int, Array]] = {w: {} for w in model.all_windows}
        self._made = 0  # predictions so far

    def calibrate(self, steps: Steps) -> None:
        if len(steps[PAIRS]):
            labels, rows = self._binned(steps[PAIRS])
            self._memory[rows] = calibration.remember(self._memory[rows], labels)

    def count(self, steps: Steps) -> None:
        tally = steps[PREDICTIONS]
        if not len(tally):
            return
        counts, rows = self._binned(tally)
        sizes = counts.sum(axis=(2, 3))[:, self._served()[rows]].sum(axis=1).astype(np.int64)
        before = self._made + sizes.cumsum() - sizes
        self._made += int(sizes.sum())
        for window, slots in self._windows.items():
            span, width = self._extent(window)
            positions = before if window.pairs else tally.steps * (span > 0)
            places, starts = np.unique(positions // width, return_index=True)
            known = {*slots, *places.tolist()}
            oldest = _covering(known, max(known) - span // width - 1)
            ends = [*starts[1:], len(counts)]
            for place, start, end in zip(places.tolist(), starts, ends, strict=True):
                if place >= oldest:
                    slot = slots.setdefault(place, np.zeros_like(self._memory[:, 0]))
                    slot[rows] += counts[start:end].sum(axis=0)
            self._windows[window] = {p: slot for p, slot in slots.items() if p >= oldest}

    def retire(self, version: str) -> None:
        if version in self._versions:
            row = self._versions.index(version)
            for table in (self._memory, *(t for s in self._windows.values() for t in s.values())):
                table[_RETIRED] += table[row] * (version not in self._model.shadow)
            del self._versions[row]
            self._memory = np.delete(self._memory, row, axis=0)
            for slots in self._windows.values():
                slots |= {place: np.delete(slot, row, axis=0) for place, slot in slots.items()}

    def samples(self, clock: int) -> Iterator[Sample]:
        served = self._served()
        shares = calibration.positive_shares(self._memory, served)
        if shares is None:
            return
        for window in self._windows:
            if not (slots := self._live(window, clock)):
                continue
            # [version, label, bin, predicted class], for the predictions that have a score
            expected = np.stack([1 - shares, shares], axis=1)[..., None] * np.sum(slots, 0)[:, None]
            expected = expected[:, :, :-1]
            series: list[tuple[dict[str, str], Array]] = [({}, expected[served].sum(axis=0))]
            series += [
                ({"version": v}, e) for v, e in zip(self._versions, expected, strict=True) if v
            ]
            for labels, outcomes in series:
                for name, value in self._metrics(outcomes):
                    yield Sample(
                        f"model_{name}_estimated", {"window": window.label, **labels}, value
                    )

    def record(self) -> Record:
        windows = {w.label: list(slots) for w, slots in self._windows.items()}
        slots = [slot for window in self._windows.values() for slot in window.values()]
        return {
            "versions": list(self._versions),
            "memory": self._memory.copy(),
            "made": self._made,
            "windows": [list(item) for item in windows.items()],
            "slots": np.array(slots),
        }

    def restore(self, record: Record) -> None:
        self._versions, self._made = list(record["versions"]), record["made"]
        self._memory, slots = np.array(record["memory"]), iter(np.array(record["slots"]))
        saved = {label: {p: next(slots) for p in places} for label, places in record["windows"]}
        self._windows = {window: saved.get(window.label, {}) for window in self._windows}

    def _served(self) -> Array:
        return np.array([version not in self._model.shadow for version in self._versions])

    def _extent(self, window: Window) -> tuple[int, int]:
        """The lengths of a window and of its slots, in predictions or in steps. `all` has none."""
        span = window.pairs or -(-(window.length or 0) // self._step)
        return span, max(span // _SLOTS, 1)

    def _live(self, window: Window, clock: int) -> list[Array]:
        slots, (span, width) = self._windows[window], self._extent(window)
        oldest = 0
        if window.pairs:
            oldest = _covering(slots, (self._made - span) // width)
        elif window.length:
            oldest = (clock // self._step - span) // width if clock > -FOREVER else FOREVER
        return [slot for place, slot in slots.items() if place >= oldest]

    def _binned(self, tally: Tally) -> tuple[Array, list[int]]:
        """Counts by [step, version, bin, flag] of the versions that occur, and their rows."""
        used = np.unique(tally.runs()[2]).tolist()
        for name in (tally.names[group] for group in used):
            if name not in self._versions:
                self._versions.append(name)
                self._memory = _grown(self._memory)
                for slots in self._windows.values():
                    slots |= {place: _grown(slot) for place, slot in slots.items()}
        places = np.full(len(tally.names), -1)
        places[used] = range(len(used))
        rows = [self._versions.index(tally.names[group]) for group in used]
        return tally.histogram(places, self._cuts, flags=2), rows

    def _metrics(self, outcomes: Array) -> Iterator[tuple[str, float]]:
        (true_negatives, false_positives), (misses, hits) = outcomes.sum(axis=1).tolist()
        negatives, positives = outcomes.sum(axis=2)
        ratios = {"accuracy": (hits + true_negatives, outcomes.sum())}
        if self._model.task == "binary":
            ordered = positives @ (negatives.cumsum() - negatives / 2)
            ratios |= {
                "precision": (hits, hits + false_positives),
                "recall": (hits, hits + misses),
                "f1": (2 * hits, 2 * hits + misses + false_positives),
                "roc_auc": (ordered, positives.sum() * negatives.sum()),
            }
        return ((name, float(part / whole)) for name, (part, whole) in ratios.items() if whole > 0)


def _grown(table: Array) -> Array:
    return np.concatenate([table, np.zeros_like(table[:1])])


def _covering(places: Iterable[int], edge: int) -> int:
    """The slot that may hold `edge`: one step of many predictions fills a slot past its width."""
    return max((place for place in places if place <= edge), default=edge)
