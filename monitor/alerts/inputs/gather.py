"""Gathers changes into steps, and holds each step until the watermark has passed it."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from monitor.alerts import plan
from monitor.alerts.estimates.classes import MOST_CLASSES, class_names, count_classes
from monitor.alerts.inputs import keys, samples
from monitor.alerts.inputs.counts import Rows, tally
from monitor.alerts.inputs.steps import (
    CLASSES,
    CROWDED,
    FIELD,
    HEARD,
    LOSS,
    SAMPLE,
    TICKS,
    VECTORS,
    VERSIONS,
    Steps,
    step_length,
)
from monitor.alerts.inputs.vectors import count_vectors
from monitor.alerts.silences import source_name
from monitor.config import ModelConfig
from monitor.core.columns import UNDECIDED, Array, Categories, factorize
from monitor.core.events import DRAW, FEEDBACK, LATE, PAIRS, PREDICTIONS, SEGMENT, Changes
from monitor.core.parts import Part, Parts, SavedParts, new_revision
from monitor.core.times import FOREVER, NEVER
from monitor.native.compiled import read_only

# Loose rows are smaller than counted ones until values repeat, and each digest copies the tables.
_LOOSE_ROWS, _LOOSE_VALUES = 1 << 19, 1 << 24
_LOOSE_BATCHES = 256
_WORTH_COUNTING = 1000  # rows


class AlertInputs:
    def __init__(self, model: ModelConfig) -> None:
        self._model = model
        self._step = step_length(model)
        self._views, self._fields = list(plan.views(model)), list(plan.fields(model))
        self._as_binary = model.spec.watched().as_binary
        self._vectors, self._sampled = plan.vectors(model), plan.sampled(model)
        self._estimated = model.spec.watched().estimated
        self._kinds = {PREDICTIONS, PAIRS, *(planned.kind for planned in self._views)}
        self._held = Steps(self._step)
        self._loose: defaultdict[str, list[Rows]] = defaultdict(list)
        self._chosen: defaultdict[str, list[samples.Chosen]] = defaultdict(list)
        self._loose_rows = self._loose_batches = 0
        self._most_loose = min(_LOOSE_ROWS, _LOOSE_VALUES // max(len(self._fields), 1))
        self._watermark = NEVER  # at the last close
        self._judged = NEVER  # the end of the last step that was handed out
        self._revision = new_revision()

    def hear(self, stream: str, topic: str, times: Array) -> None:
        """Note when events came from a topic, whether or not they meet anything."""
        if len(times) and times.min() > -FOREVER:
            source = source_name(stream, topic)
            codes, ticks = factorize(times * TICKS // self._step)
            steps, ticks = np.divmod(ticks, TICKS)
            counts = np.bincount(codes, minlength=len(ticks))
            self._loose[HEARD].append(Rows(steps, np.zeros_like(steps), ticks, counts, [source]))
            self._added(0)

    def add(self, kind: str, changes: Changes) -> None:
        if kind == LATE:
            self._add_late(len(changes))
        if kind not in self._kinds:
            return
        if kind != PREDICTIONS:
            changes = self._usable(kind, changes)
        if (undecided := changes.columns.get(UNDECIDED)) is not None:
            changes = changes[~undecided]
        if not len(changes):
            return
        batch = _Batch(changes, self._step, self._model.shadow, self._loose)
        if kind != PREDICTIONS:
            self._add_losses(kind, batch)
        for field in self._fields:
            if field.kind == kind:
                batch.count_field(FIELD + field.name, field.keys(changes.columns))
        if self._as_binary and kind in (PREDICTIONS, PAIRS):
            self._add_scores(kind, batch)
        elif kind == PREDICTIONS and any(field.role == "score" for field in self._fields):
            batch.count(kind, batch.versions, np.zeros_like(batch.steps))
        for name, column in self._vectors.items():
            if column in changes.columns:
                vectors = changes.columns[column]
                self._loose[VECTORS + name] += count_vectors(vectors, batch.steps, batch.served)
        if self._estimated and DRAW in changes.columns and kind in (PREDICTIONS, PAIRS):
            self._add_sample(kind, batch)
        self._added(len(changes))

    def close(self, watermark: int) -> Steps:
        """Hand out the steps that ended by `watermark`. Late rows go with the next step to end."""
        if watermark // self._step == self._watermark // self._step and watermark < FOREVER:
            return Steps(self._step)
        self._digest()
        ended, rest = self._held.split(watermark)
        self._watermark, self._revision = watermark, new_revision()
        if ended:
            self._judged = max(self._judged, (int(ended.numbers[-1]) + 1) * self._step)
            # The rest would keep the ended steps in memory while the next ones are gathered.
            kept = {n: t.copy() if len(t) < len(ended[n]) else t for n, t in rest.tables.items()}
            self._held = Steps(self._step, kept)
        # What is taken back may have been counted before alerts were on.
        return Steps.of(self._step, {n: t.where(t.counts > 0) for n, t in ended.tables.items()})

    def parts(self) -> Parts:
        def read() -> dict[str, object]:
            self._digest()
            about = {"watermark": self._watermark, "judged": self._judged}
            return {**self._held.packed().to_record(), **about}

        return {"open": Part(self._revision, read)}

    def restore(self, saved: SavedParts) -> None:
        record = saved["open"].record
        if record["length"] == self._step:  # steps of another length are of no use
            self._held = Steps.from_record(record)
            self._watermark, self._judged = record["watermark"], record["judged"]

    def _add_losses(self, kind: str, batch: "_Batch") -> None:
        columns = batch.changes.columns
        for name, of_kind, view, _ in self._views:
            if of_kind != kind or (view.weighted and "weight" not in columns):
                continue
            strata, results = view.keys(columns)
            found = keys.of_pairs(batch.ages, strata, results)
            known = None if results.min() >= 0 else results >= 0
            batch.count(LOSS + name, batch.versions, found, known)
            if known is not None and batch.served is not None:
                known &= batch.served
            for segment in self._model.segments if view.sliced else ():
                rows = batch.served if known is None else known
                batch.count(f"{LOSS}{name}/{segment}", columns[SEGMENT + segment], found, rows)

    def _add_scores(self, kind: str, batch: "_Batch") -> None:
        """What the estimates read."""
        assert self._as_binary
        changes, score_type = batch.changes, self._model.score_type
        if kind == PREDICTIONS or plan.scored_pairs(self._model) == PAIRS:
            scores, predicted, label = self._as_binary(changes.columns)
            codes = keys.NO_SCORE if scores is None else keys.of_scores(scores, score_type)
            ages, flags = (batch.ages, predicted * 2 + label) if kind == PAIRS else (0, predicted)
            batch.count(kind, batch.versions, keys.of_pairs(ages, codes, flags.astype(np.int32)))
        if (
            (given := changes.columns.get("probabilities"))
            and given.names
            and self._model.spec.class_columns
        ):
            flagged = changes.columns["label" if kind == PAIRS else "prediction"]
            if len(class_names(changes, flagged)) > MOST_CLASSES:
                batch.count(CROWDED, None, np.zeros_like(batch.steps))
            else:
                counted = count_classes(changes, batch.steps, batch.versions, flagged, score_type)
                self._loose[CLASSES + kind] += counted

    def _add_sample(self, kind: str, batch: "_Batch") -> None:
        """What the estimates of errors read. A prediction that is taken back stays in it."""
        assert self._estimated
        rows, ids = samples.choose(batch.changes, batch.steps)
        chosen = batch.changes[rows]
        columns, absent = chosen.columns, np.full(len(rows), keys.ABSENT)
        if kind == PAIRS:
            errors = self._estimated.measure(columns)[0]
            values, signs = [samples.of_sizes(errors)], chosen.signs * ~np.isnan(errors)
        else:
            found = (read(columns) for read in self._sampled.values())
            values = [samples.of_sizes(columns.get("weight", np.ones(len(rows))))]
            values += [
                samples.of_keys(absent if own is None else keys.by_row(own)) for own in found
            ]
            signs = chosen.signs.clip(0)
            batch.count(VERSIONS, batch.versions, np.zeros_like(batch.steps), rows)
        self._chosen[SAMPLE + kind].append(samples.Chosen.of(batch.steps[rows], ids, signs, values))

    def _add_late(self, labels: int) -> None:
        if labels and self._watermark < FOREVER:
            step, none = np.array([self._watermark // self._step]), np.zeros(1, np.int64)
            self._loose[LATE].append(Rows(step, none, none, none + labels, [""]))
            self._added(0)

    def _added(self, rows: int) -> None:
        self._loose_rows += rows
        self._loose_batches += 1
        self._revision = new_revision()
        # Waiting for as many rows as are held keeps a long file's cost in proportion.
        enough = max([self._most_loose, *map(len, self._held.tables.values())])
        if self._loose_rows >= enough or self._loose_batches >= _LOOSE_BATCHES:
            self._digest()

    def _digest(self) -> None:
        for name in list(self._loose):  # each frees its memory for the next
            self._held = self._held.extended({name: self._loose.pop(name)})
        for name in list(self._chosen):
            table = samples.extended(self._held[name], self._chosen.pop(name))
            self._held = Steps.of(self._step, {**self._held.tables, name: table})
        self._loose_rows = self._loose_batches = 0

    def _usable(self, kind: str, changes: Changes) -> Changes:
        """Leave out corrections to steps that were judged, and waits that were cut short."""
        model, times, predicted_at = self._model, changes.times, changes.columns["predicted_at"]
        unusable = times < self._judged
        if unusable.any():
            if kind == PAIRS and model.counts_silence:
                self._add_late(int((unusable & (changes.signs < 0)).sum()))
            marks = times * 1_000_003 + predicted_at
            unusable &= np.isin(marks, marks[unusable & (changes.signs < 0)])
        if kind in model.outcome_names or (kind == PAIRS and model.counts_silence):
            wait = model.wait_for(FEEDBACK if kind == PAIRS else kind)
            unusable |= (times - predicted_at < wait) & (wait < FOREVER) & (times > -FOREVER)
        if "weight" in changes.columns:
            unusable |= changes.columns["weight"] == 0
        return changes[~unusable] if unusable.any() else changes


class _Batch:
    """Some changes on their way into tables."""

    def __init__(
        self, changes: Changes, step: int, shadow: list[str], loose: dict[str, list[Rows]]
    ) -> None:
        self.changes, self._loose = changes, loose
        self.steps = read_only(changes.times // step)
        # In the type that tables have, since every field shares them.
        self._signs = read_only(changes.signs.astype(np.int64))
        self._no_groups = Categories(read_only(np.zeros(len(changes), np.int32)), ("",))
        self.versions = changes.columns.get("version") or self._no_groups
        shadows = np.array([name in shadow for name in self.versions.names])
        self.served = ~shadows[self.versions.codes] if shadows.any() else None

    @cached_property
    def ages(self) -> Array:
        return keys.of_ages(self.changes.times - self.changes.columns["predicted_at"])

    @cached_property
    def _step_codes(self) -> tuple[Array, Array]:
        return factorize(self.steps)

    def count_field(self, table: str, found: plan.Found) -> None:
        """Of the rows that were served. Few values are counted at once, which spares sorting."""
        if found is None:
            found = keys.Coded(np.zeros(len(self.steps), np.int8), np.array([keys.ABSENT]))
        if isinstance(found, keys.Coded) and len(self.steps) >= _WORTH_COUNTING:
            places, steps = self._step_codes
            if len(steps) * len(found.keys) <= len(places):
                signs = self._signs if self.served is None else self._signs * self.served
                self._loose[table].append(tally(places, steps, *found, signs))
                return
        self.count(table, None, keys.by_row(found), self.served)

    def count(
        self, table: str, groups: Categories | None, found: Array, rows: Array | None = None
    ) -> None:
        groups = groups or self._no_groups
        columns = self.steps, groups.codes, found, self._signs
        chosen = columns if rows is None else (column[rows] for column in columns)
        steps, codes, found, signs = chosen
        self._loose[table].append(Rows(steps, codes, found, signs, list(groups.names)))
