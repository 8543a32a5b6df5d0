"""Gathers facts into steps, and holds each step until the clock has passed it."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from monitor.alerts import keys
from monitor.alerts.classes import MOST_CLASSES, class_names, count_classes
from monitor.alerts.keys import ABSENT, FLAG_BITS, KEY_BITS, SLICE_MASK
from monitor.alerts.steps import (
    CLASSES,
    CROWDED,
    DELAYS,
    FIELD,
    TICKS,
    Steps,
    feature_fields,
    step_length,
)
from monitor.alerts.tally import Loose
from monitor.config import ModelConfig
from monitor.core.columns import Array, Categories, Columns, Rows
from monitor.core.events import FEEDBACK, NUMBER, PAIRS, PREDICTIONS, SEGMENT, TEXT, Changes
from monitor.core.parts import Part, Parts, SavedParts, new_revision
from monitor.core.times import FOREVER, NEVER
from monitor.stats.ranks import RANK_METRICS, score_lists

_LOOSE_ROWS = 1 << 16
_LOOSE_BATCHES = 256

# A tally's name, the group of each row if it has groups, the keys, and the rows that it takes.
_Entry = tuple[str, Categories | None, Array, Rows]
_ALL = slice(None)
_OCTAVES = [str(power) for power in range(-1, 64)]  # of two, at or just below a delay


class AlertInputs:
    def __init__(self, model: ModelConfig) -> None:
        self._model = model
        self._step = step_length(model)
        self._held = Steps(self._step)
        self._loose: defaultdict[str, list[Loose]] = defaultdict(list)
        self._loose_rows = self._loose_batches = 0
        self._watermark = NEVER  # at the last close
        self._judged = NEVER  # the end of the last step that was handed out
        self._revision = new_revision()

    def add(self, kind: str, changes: Changes) -> None:
        if kind == PAIRS:
            changes = self._usable(changes)
        if kind not in (PREDICTIONS, PAIRS, FEEDBACK) or not len(changes):
            return
        steps = changes.times // self._step
        for name, groups, found, rows in self._entries(kind, changes):
            cells = found.astype(np.int64)
            if groups is not None:
                cells |= np.left_shift(groups.codes, KEY_BITS, dtype=np.int64)
            names = [""] if groups is None else list(groups.names)
            self._loose[name].append(Loose(steps[rows], cells[rows], changes.signs[rows], names))
        if kind != FEEDBACK and (given := changes.columns.get("probabilities")) and given.names:
            self._add_classes(kind, changes, steps)
        self._loose_rows += len(changes)
        self._loose_batches += 1
        self._revision = new_revision()
        # Waiting for as many rows as are held keeps a long file's cost in proportion.
        enough = max([_LOOSE_ROWS, *map(len, self._held.tallies.values())])
        if self._loose_rows >= enough or self._loose_batches >= _LOOSE_BATCHES:
            self._digest()

    def close(self, watermark: int) -> Steps:
        """Hand out the steps that ended by `clock`. Late facts go with the next step to end."""
        if watermark // self._step == self._watermark // self._step and watermark < FOREVER:
            return Steps(self._step)
        self._digest()
        ended, rest = self._held.split(watermark)
        self._watermark, self._revision = watermark, new_revision()
        if ended:
            self._judged = max(self._judged, (int(ended.numbers[-1]) + 1) * self._step)
            self._held = rest
        # What is taken back may have been counted before alerts were on.
        kept = {name: tally.positive() for name, tally in ended.tallies.items()}
        return Steps(self._step, {name: tally for name, tally in kept.items() if len(tally)})

    def parts(self) -> Parts:
        def read() -> dict[str, object]:
            self._digest()
            return {
                **self._held.packed().to_record(),
                "clock": self._watermark,
                "judged": self._judged,
            }

        return {"open": Part(self._revision, read)}

    def restore(self, saved: SavedParts) -> None:
        record = saved["open"].record
        if record["length"] == self._step:  # steps of another length are of no use
            self._held = Steps.from_record(record)
            self._watermark, self._judged = record["clock"], record["judged"]

    def _add_classes(self, kind: str, changes: Changes, steps: Array) -> None:
        flagged = changes.columns["label" if kind == PAIRS else "prediction"]
        if len(class_names(changes, flagged)) > MOST_CLASSES:
            self._loose[CROWDED].append(Loose(steps, np.zeros_like(steps), changes.signs, [""]))
            return
        for counted in count_classes(
            changes, steps, _versions(changes), flagged, self._model.score_type
        ):
            self._loose[CLASSES + kind].append(counted)

    def _digest(self) -> None:
        self._held = self._held.extended(self._loose)
        self._loose.clear()
        self._loose_rows = self._loose_batches = 0

    def _usable(self, pairs: Changes) -> Changes:
        """Leave out waits that were cut short, and corrections to steps that were judged."""
        times, predicted_at = pairs.times, pairs.columns["predicted_at"]
        if self._model.counts_silence:
            wait = self._model.wait_for(FEEDBACK)
            unusable = (times - predicted_at < wait) & (wait < FOREVER) & (times > -FOREVER)
        else:
            unusable = times < self._judged
            if unusable.any():
                marks = times * 1_000_003 + predicted_at
                unusable &= np.isin(marks, marks[unusable & (pairs.signs < 0)])
        if "weight" in pairs.columns:
            unusable |= pairs.columns["weight"] == 0
        return pairs[~unusable] if unusable.any() else pairs

    def _entries(self, kind: str, changes: Changes) -> Iterator[_Entry]:
        if kind == FEEDBACK:
            ticks = changes.times % self._step * TICKS // self._step
            yield FEEDBACK, None, ticks << FLAG_BITS, _ALL
            return
        model, columns = self._model, changes.columns
        versions = _versions(changes)
        shadows = np.array([name in model.shadow for name in versions.names])
        is_served = ~shadows[versions.codes] if shadows.any() else None
        served = _ALL if is_served is None else is_served
        if kind == PAIRS:
            found = self._pair_keys(columns)
            yield PAIRS, versions, found, _ALL
            for segment in model.segments:
                yield SEGMENT + segment, columns[SEGMENT + segment], found & SLICE_MASK, served
            if model.feedback and not model.counts_silence:
                _, octaves = np.frexp((changes.times - columns["predicted_at"]).astype(np.float32))
                mask = SLICE_MASK if model.task == "regression" else (1 << FLAG_BITS) - 1
                yield DELAYS, Categories(octaves, _OCTAVES), found & mask, served
            if model.task in ("multiclass", "regression"):
                yield FIELD + "label", None, _value_keys(columns["label"]), served
            return
        yield PREDICTIONS, versions, self._prediction_keys(columns), _ALL
        if (undone := changes.signs < 0).any():  # these come without their features
            served = ~undone if is_served is None else ~undone & is_served
        if model.task == "multiclass":
            yield FIELD + "prediction", None, _value_keys(columns["prediction"]), served
        for feature, name in feature_fields(model).items():
            yield FIELD + name, None, _feature_keys(columns, feature, len(changes)), served

    def _pair_keys(self, columns: Columns) -> Array:
        task = self._model.task
        if task == "regression":
            return _value_keys(np.abs(columns["prediction"] - columns["label"]))
        if task == "ranking":
            ndcg = score_lists(columns, self._model.k[:1])[0, RANK_METRICS.index("ndcg")]
            return _value_keys(np.minimum(ndcg, 1))
        predicted, label = columns["prediction"], columns["label"]
        if task == "multiclass":
            label = keys.places(label, predicted.names) == predicted.codes
            predicted = np.ones(len(label), np.int8)
        found: Array = self._score_keys(columns) | (predicted * 2 + label)
        return found

    def _prediction_keys(self, columns: Columns) -> Array:
        task = self._model.task
        if task == "ranking":
            return np.zeros(len(columns["items"]), np.int32)
        if task == "regression":
            return _value_keys(columns["prediction"])
        found: Array = self._score_keys(columns) | (
            columns["prediction"] if task == "binary" else 1
        )
        return found

    def _score_keys(self, columns: Columns) -> Array:
        predicted, scores = columns["prediction"], columns.get("score")
        if (given := columns.get("probabilities")) is not None and given.names:
            places = keys.places(predicted, given.names)
            scores = np.where(places < 0, np.nan, given.matrix[np.arange(len(places)), places])
        if scores is None:
            return np.full(len(predicted), ABSENT << FLAG_BITS, np.int32)
        return keys.of_scores(scores, self._model.score_type) << FLAG_BITS


def _versions(changes: Changes) -> Categories:
    return changes.columns.get("version") or Categories.constant("", len(changes))


def _value_keys(column: Array | Categories) -> Array:
    codes = keys.of_text(column) if isinstance(column, Categories) else keys.of_numbers(column)
    return codes << FLAG_BITS


def _feature_keys(columns: Columns, name: str, rows: int) -> Array:
    absent = ABSENT << FLAG_BITS
    found = [_value_keys(columns[kind + name]) for kind in (NUMBER, TEXT) if kind + name in columns]
    if len(found) == 2:
        return np.where(found[0] == absent, found[1], found[0])
    return found[0] if found else np.full(rows, absent, np.int32)
