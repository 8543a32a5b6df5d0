"""Turns held rows into changes: the signed rows that the aggregates count."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from monitor.config import ModelConfig
from monitor.core.columns import Array, Columns, Lists, select
from monitor.core.events import FEEDBACK, PAIRS, PREDICTIONS, WAITS, Changes
from monitor.core.times import SECOND
from monitor.join.buffer import HeldRows
from monitor.join.codes import Packer, without_features
from monitor.join.feedback import FeedbackBuffer
from monitor.join.growing import stack_filled
from monitor.join.matching import Matches, answers_of

Sink = Callable[[str, Changes], None]

_FLAGS = ("labelled", "defaultable")


class Pairing(NamedTuple):
    """The predictions that `keep` chooses, each with its latest label, when its first one came."""

    predictions: HeldRows
    labels: HeldRows
    met: Matches
    keep: Array


class ChangeWriter:
    def __init__(self, model: ModelConfig, packer: Packer, sink: Sink) -> None:
        self._model = model
        self._packer = packer
        self._sink = sink
        spec = self._spec = model.spec
        self._feedback_columns = {*spec.label_columns, *_FLAGS}
        self.prediction_columns = {"time", *packer.group_columns, *spec.outputs}
        self.prediction_columns |= self._feedback_columns

    def predictions(self, packed: Columns, sign: int) -> None:
        columns = {n: c for n, c in packed.items() if n not in self._feedback_columns}
        self._emit(PREDICTIONS, packed["time"], columns, sign)

    def own_pairs(self, packed: Columns, sign: int) -> int:
        """Count predictions that carry their own label, and tell how many do."""
        times = packed["time"]
        columns = without_features(packed)
        labelled: Array = packed.get("labelled", np.ones(len(times), np.bool_))
        if self._model.default_label is not None:
            columns["label"] = self._or_default(packed.get("label"), labelled)
            labelled = labelled | packed.get("defaultable", True)
        if not labelled.all():
            columns = select(columns, labelled)
        self._pairs(columns["time"], columns, sign)
        return len(columns["time"])

    def pairs(self, undone: Pairing, made: Pairing) -> None:
        """Take back some pairs and count others, in one batch so that a correction is whole."""
        pieces = [self._paired(*p, sign) for p, sign in ((undone, -1), (made, 1)) if p.keep.any()]
        if pieces:
            columns = stack_filled([(len(piece["time"]), piece) for piece in pieces])
            self._pairs(columns.pop("paired_at"), columns, columns.pop("sign"))

    def feedback(self, times: Array) -> None:
        if len(times):
            self._sink(FEEDBACK, Changes(times, np.ones(len(times), np.int8), {}))

    def settled_pairs(self, predictions: HeldRows, feedback: FeedbackBuffer, ends: Array) -> Array:
        """Count ended waits, with the default where no feedback came. Returns which count."""
        columns = predictions.columns(self.prediction_columns)
        labels = feedback.events.find(predictions.column("id", np.uint64))
        counted = predictions.times >= feedback.blind_until
        if self._spec.gathered:
            columns |= _gathered(predictions, labels, feedback.wait, self._spec.gathered)
        else:
            met = feedback.meet(predictions, labels)
            given = self._latest_labels(predictions.times, labels, met.latest) if labels else None
            columns["label"] = self._or_default(given, met.answered)
            counted &= met.answered | columns.get("defaultable", True)
        rows = slice(None) if counted.all() else counted
        self._pairs(ends[rows], select(columns, rows), 1)
        return counted

    def waits(self, predictions: HeldRows, labelled: Array, ends: Array) -> None:
        self._emit(WAITS, ends, self._groups(predictions) | {"labelled": labelled}, 1)

    def outcomes(self, predictions: HeldRows, outcome: FeedbackBuffer, ends: Array) -> Array:
        """Count what predictions whose wait ended led to, and tell which count."""
        events = outcome.events.find(predictions.column("id", np.uint64)).originals()
        met = outcome.meet(predictions, events, valued=True)
        columns = self._groups(predictions) | {"count": met.counts, "value": met.totals}
        known = predictions.times >= outcome.blind_until
        rows = slice(None) if known.all() else known
        self._emit(outcome.name, ends[rows], select(columns, rows), 1)
        return known

    def _paired(
        self, predictions: HeldRows, labels: HeldRows, met: Matches, keep: Array, sign: int
    ) -> dict[str, Any]:
        rows = slice(None) if keep.all() else keep
        columns = predictions.where(keep).columns(self.prediction_columns)
        return columns | {
            "label": self._latest_labels(columns["time"], labels, met.latest[rows]),
            "paired_at": np.maximum(columns["time"], met.first_times[rows]),
            "sign": np.full(len(columns["time"]), sign, np.int8),
        }

    def _groups(self, predictions: HeldRows) -> dict[str, Any]:
        return predictions.columns(self._packer.group_columns) | {"time": predictions.times}

    def _latest_labels(self, predicted_at: Array, labels: HeldRows, latest: Array) -> Array:
        values: Array = labels.columns(["label"])["label"][latest]
        if self._spec.allows_elapsed and (elapsed := np.isnan(values)).any():
            values[elapsed] = ((labels.times[latest] - predicted_at) / SECOND)[elapsed]
        return values

    def _or_default(self, labels: Array | None, given: Array) -> Array:
        default = self._model.default_value()
        if isinstance(default, str):
            filled = np.full(len(given), self._packer.class_code(default), np.uint16)
        else:
            filled = np.full(len(given), default, np.int8 if isinstance(default, int) else float)
        return filled if labels is None else np.where(given, labels, filled)

    def _pairs(self, times: Array, packed: Columns, sign: int | Array) -> None:
        columns = {n: c for n, c in packed.items() if n not in _FLAGS}
        self._emit(PAIRS, times, columns, sign)

    def _emit(self, kind: str, times: Array, packed: Columns, sign: int | Array) -> None:
        if len(times):
            columns = self._packer.unpack(packed, len(times)) | {"predicted_at": packed["time"]}
            self._sink(kind, Changes(times, np.full(len(times), sign, np.int8), columns))


def _gathered(
    predictions: HeldRows, labels: HeldRows, wait: int, names: Mapping[str, type]
) -> dict[str, Lists]:
    """For each prediction, the items of all its feedback end to end."""
    met = answers_of(predictions.owners, predictions.times, labels.owners, labels.times, wait)
    if not len(met.values):
        return {name: Lists(met.offsets, np.empty(0, dtype)) for name, dtype in names.items()}
    each = select(labels.columns(names), met.values)
    return {name: Lists(lists.offsets[met.offsets], lists.values) for name, lists in each.items()}
