"""Turns held rows into changes: the signed rows that the aggregates count."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from monitor.config import ModelConfig
from monitor.core.buckets import RIVAL
from monitor.core.columns import Array, Categories, Columns, Lists, run_offsets, select
from monitor.core.events import AHEAD, EARLY, PAIRS, PREDICTIONS, ROW, VERSION, WAITS, Changes
from monitor.core.times import SECOND
from monitor.join.ages import Age
from monitor.join.buffer import HeldRows
from monitor.join.classes import SCORED
from monitor.join.codes import Packer, without_features
from monitor.join.feedback import FeedbackBuffer
from monitor.join.growing import stack_filled
from monitor.join.matching import Matches, answers_of, meet

Sink = Callable[[str, Changes], None]

_FLAGS = ("labelled", "defaultable")
_ITEMS_AT_ONCE = 1 << 20


class Pairing(NamedTuple):
    """The predictions that `keep` chooses, each with its latest label, when its first one came."""

    predictions: HeldRows
    labels: HeldRows
    met: Matches
    keep: Array


class Labelled(NamedTuple):
    """Some `rows` of a batch of predictions, as pairs."""

    rows: slice
    columns: Columns
    counted: Array  # which of them are pairs
    times: Array  # when each counts


class ChangeWriter:
    def __init__(self, model: ModelConfig, packer: Packer, sink: Sink) -> None:
        self._model = model
        self._packer = packer
        self._sink = sink
        spec = self._spec = model.spec
        self._feedback_columns = {*spec.label_columns, *_FLAGS}
        self.prediction_columns = {"time", AHEAD, ROW, *packer.group_columns, *spec.outputs}
        self.prediction_columns |= {SCORED, *spec.derived_columns, *self._feedback_columns}

    def predictions(self, packed: Columns, sign: int) -> None:
        columns = {n: c for n, c in packed.items() if n not in self._feedback_columns}
        self._emit(PREDICTIONS, packed["time"], columns, sign)

    def own_pairs(self, packed: Columns, sign: int) -> int:
        """Count predictions that carry their own label, and tell how many do."""
        columns, labelled = self._own_labels(without_features(packed))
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

    def early(self, made: Pairing) -> None:
        """Show the alerts pairs that will count only when their wait ends."""
        if made.keep.any():
            columns = self._paired(*made, 1)
            times, signs = columns.pop("paired_at"), columns.pop("sign")
            self._emit(EARLY, times, {n: c for n, c in columns.items() if n not in _FLAGS}, signs)

    def settled_pairs(
        self,
        due: HeldRows,
        feedback: FeedbackBuffer,
        ends: Array,
        sign: int,
        age: Age | None = None,
    ) -> Array:
        """Count ended waits, with the default where no feedback came. Returns which count."""
        counted, kind = np.empty(len(due), np.bool_), age.kind.name if age else PAIRS
        for rows, columns, counts, _ in self.labelled(due, feedback, age):
            counted[rows] = counts
            kept = slice(None) if counts.all() else counts
            self._pairs(ends[rows][kept], select(columns, kept), sign, kind)
        return counted

    def labelled(
        self, predictions: HeldRows, feedback: FeedbackBuffer, age: Age | None = None
    ) -> Iterator[Labelled]:
        """Pairs as the held feedback makes them, or the part of it that came by `age`."""
        times = predictions.times
        counted = feedback.complete_for(times)
        columns = predictions.columns(self.prediction_columns - {AHEAD})
        predictions, labels = feedback.events_for(predictions)
        middles, reach = age.span(times) if age else (times, feedback.wait)
        ours, ends = (predictions.owners, middles), times + (age or feedback).horizon
        if self._spec.gathered:
            shared = predictions.may_share_ids
            for rows, lists in _gathered(*ours, shared, labels, reach, self._spec.gathered):
                yield Labelled(rows, select(columns, rows) | lists, counted[rows], ends[rows])
            return
        met = meet(*ours, labels.owners, labels.times, reach)
        given = self._latest_labels(times, labels, met.latest) if labels else None
        if self._model.default_label is None:
            ends = ends if age else np.maximum(times, met.first_times)
            yield Labelled(slice(None), columns | _label(given), met.answered, ends)
        else:
            counted &= met.answered | columns.get("defaultable", True)
            given = self._or_default(given, met.answered)
            yield Labelled(slice(None), columns | _label(given), counted, ends)

    def standing(
        self, predictions: HeldRows, feedback: FeedbackBuffer | None, age: Age | None
    ) -> tuple[Columns, Array, Array]:
        """Held predictions as pairs: their columns, which of them are pairs, and from when."""
        if feedback is None:
            columns = predictions.columns(self.prediction_columns - {AHEAD})
            return *self._own_labels(columns), predictions.times
        _, pieces, counted, times = zip(*self.labelled(predictions, feedback, age), strict=True)
        whole = stack_filled([(len(piece["time"]), piece) for piece in pieces])
        return whole, np.concatenate(counted), np.concatenate(times)

    def shared(self, kind: str, times: Array, packed: Columns, sign: int) -> None:
        """Each row of the first half is for the same id as its like in the second."""
        columns = self._packer.unpack(
            {n: c for n, c in packed.items() if n not in _FLAGS}, len(times)
        )
        versions = columns[VERSION]
        rivals = Categories(np.roll(versions.codes, len(times) // 2), versions.names)
        columns |= {RIVAL: rivals, "predicted_at": packed["time"]}
        changes = Changes(times, np.full(len(times), sign, np.int8), columns)
        named = (versions.codes > 0) & (rivals.codes > 0)  # a retired version has no name
        self._sink(kind, changes if named.all() else changes[named])

    def waits(self, due: HeldRows, labelled: Array, ends: Array, sign: int) -> None:
        self._emit(WAITS, ends, self._groups(due) | {"labelled": labelled}, sign)

    def outcomes(self, due: HeldRows, outcome: FeedbackBuffer, ends: Array, sign: int) -> Array:
        """Count what predictions whose wait ended led to, and tell which count."""
        met = outcome.meet(*outcome.events_for(due), valued=True)
        columns = self._groups(due) | {"count": met.counts, "value": met.totals}
        known = outcome.complete_for(due.times)
        rows = slice(None) if known.all() else known
        self._emit(outcome.name, ends[rows], select(columns, rows), sign)
        return known

    def _paired(
        self, predictions: HeldRows, labels: HeldRows, met: Matches, keep: Array, sign: int
    ) -> dict[str, Any]:
        rows = slice(None) if keep.all() else keep
        columns = predictions.where(keep).columns(self.prediction_columns)
        times, latest = columns["time"], met.latest[rows]
        paired_at = np.maximum(times, met.first_times[rows])
        if AHEAD in columns or labels.columns([AHEAD]):
            labelled_at = (labels.times - labels.column(AHEAD, np.int64))[latest]
            read_at = np.maximum(times - columns.get(AHEAD, 0), labelled_at)
            columns[AHEAD] = np.maximum(paired_at - read_at, 0)
        return columns | {
            "label": self._latest_labels(times, labels, latest),
            "paired_at": paired_at,
            "sign": np.full(len(times), sign, np.int8),
        }

    def _own_labels(self, columns: dict[str, Any]) -> tuple[Columns, Array]:
        """With defaults filled in, and which rows have a label."""
        labelled: Array = columns.get("labelled", np.ones(len(columns["time"]), np.bool_))
        if self._model.default_label is not None:
            columns["label"] = self._or_default(columns.get("label"), labelled)
            labelled = labelled | columns.get("defaultable", True)
        return columns, labelled

    def _groups(self, predictions: HeldRows) -> dict[str, Any]:
        return predictions.columns([ROW, *self._packer.group_columns]) | {"time": predictions.times}

    def _latest_labels(self, predicted_at: Array, labels: HeldRows, latest: Array) -> Array:
        values: Array = labels.columns(["label"])["label"][latest]
        if self._spec.allows_elapsed and (elapsed := np.isnan(values)).any():
            values[elapsed] = ((labels.times[latest] - predicted_at) / SECOND)[elapsed]
        return values

    def _or_default(self, labels: Array | None, given: Array) -> Array:
        default = self._model.default_value()
        if isinstance(default, str):
            filled = np.full(len(given), self._packer.classes.code(default), np.uint16)
        else:
            filled = np.full(len(given), default, np.int8 if isinstance(default, int) else float)
        return filled if labels is None else np.where(given, labels, filled)

    def _pairs(self, times: Array, packed: Columns, sign: int | Array, kind: str = PAIRS) -> None:
        columns = {n: c for n, c in packed.items() if n not in _FLAGS}
        self._emit(kind, times, columns, sign)

    def _emit(self, kind: str, times: Array, packed: Columns, sign: int | Array) -> None:
        if len(times):
            columns = self._packer.unpack(packed, len(times)) | {"predicted_at": packed["time"]}
            self._sink(kind, Changes(times, np.full(len(times), sign, np.int8), columns))


def _label(labels: Array | None) -> dict[str, Any]:
    return {} if labels is None else {"label": labels}


def _gathered(
    owners: Array,
    times: Array,
    shared: bool,
    labels: HeldRows,
    wait: int,
    names: Mapping[str, type],
) -> Iterator[tuple[slice, dict[str, Lists]]]:
    """For each prediction, the items of all its feedback end to end.

    Where ids are `shared`, that is the square of the input, so they come a few rows at a time.
    """
    theirs = labels.owners, labels.times
    held = labels.columns(names)
    bounds = [0, len(owners)]
    if held and shared:
        items = meet(owners, times, *theirs, wait, next(iter(held.values())).lengths + 1.0).totals
        bounds = run_offsets(items.cumsum() // _ITEMS_AT_ONCE).tolist()
    for rows in map(slice, bounds, bounds[1:]):
        met = answers_of(owners[rows], times[rows], *theirs, wait)
        if not len(met.values):
            yield rows, {n: Lists(met.offsets, np.empty(0, dtype)) for n, dtype in names.items()}
        else:
            each = select(held, met.values)
            yield rows, {n: Lists(own.offsets[met.offsets], own.values) for n, own in each.items()}
