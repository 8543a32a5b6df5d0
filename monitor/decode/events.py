"""From one stream's view of a batch to its events."""

import logging
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from monitor.config.segments import crossed_name, fields_of
from monitor.core.buckets import UNIT, scattered, unit_column
from monitor.core.columns import Array, Categories, factorize
from monitor.core.events import DRAW, PREDICTIONS, SEGMENT, VERSION, Events, without_id
from monitor.core.times import FUTURE_LIMIT, NEVER
from monitor.decode.features import feature_columns, segment_column
from monitor.decode.fields import Fields
from monitor.decode.names import categories, rename, shorten, spell
from monitor.decode.originals import read_originals
from monitor.decode.outcomes import read_outcome
from monitor.decode.selection import matches
from monitor.decode.timestamps import timestamps
from monitor.decode.values import NULL

log = logging.getLogger(__name__)

ColumnDraft: TypeAlias = dict[str, Any]
_ENOUGH_TO_TELL = 20  # predictions in one batch


def read_events(fields: Fields, now: int | None, from_files: bool, originals: bool) -> Events:
    mapping, screen = fields.mapping, fields.screen
    ids = fields.identity("id", mapping.needs_id)
    if mapping.model.sample < 1:
        # The join indexes by the low bits of both halves and shards by the top of the second.
        share = (ids[:, 0] >> np.uint64(32)) / 2**32
        screen.filter(share < mapping.model.sample)
    times = _times(fields, now, from_files)

    columns: ColumnDraft = {}
    if mapping.label == PREDICTIONS:
        _read_prediction(fields, columns)
        if mapping.model.unit:
            columns[UNIT] = _units(fields, mapping.model.unit, ids)
        if DRAW in mapping.model.spec.derived_columns:
            draws = np.where(without_id(ids), np.arange(len(ids), dtype=np.uint64), ids[:, 0])
            columns[DRAW] = draws.astype(np.uint32)
    if mapping.elapsed:
        columns["label"] = np.full(len(fields.view), np.nan)
    elif mapping.has_labels:
        labelled = mapping.model.spec.read_feedback(fields, columns)
        if mapping.label == PREDICTIONS and not labelled.all():
            columns["labelled"] = labelled
    elif mapping.label != PREDICTIONS:
        read_outcome(fields, columns)
    elif mapping.model.unlabelled:
        columns["labelled"] = np.zeros(len(fields.view), np.bool_)
    if originals:
        read_originals(fields, columns)

    events = Events(ids, times, columns, fields.view.messages)
    return events if screen.kept.all() else events[np.flatnonzero(screen.kept)]


def _times(fields: Fields, now: int | None, from_files: bool) -> Array:
    view, stream = fields.view, fields.mapping.stream
    recorded = None if from_files else view.batch.times
    times = np.full(len(view), NEVER) if recorded is None else view.pick(recorded)
    if recorded is None or stream.has_own_time:
        values = fields.get("timestamp")
        if stream.fields.get("timestamp", view.batch.has_column("timestamp")):
            fields.require(timestamp=values)
        if values.seen != NULL:
            given, absent = timestamps(values, view.batch.dates), values.are(NULL)
            rule = "is not a time from 1970 to 2199 that can be read in one way; write ISO 8601"
            fields.reject((given == NEVER) & ~absent, "timestamp", "bad_timestamp", rule)
            times = np.where(absent, times, given)
    if recorded is not None:
        detail = "the record has no timestamp; map one under `fields.timestamp`"
        fields.screen.reject(times < 0, "bad_timestamp", detail)
    if now is not None:
        detail = "the event's time is more than an hour ahead; check the producer's clock and zone"
        fields.screen.reject(times > now + FUTURE_LIMIT, "future", detail)
    return times


def _read_prediction(fields: Fields, columns: ColumnDraft) -> None:
    model = fields.model
    if (versions := fields.get("version")).seen != NULL:
        found = fields.names("version", versions, trim=False)
        shadows = {spell(name): name for name in model.shadow}  # YAML reads 2.0 as 2
        names = [shadows.get(spell(name), shorten(name)) for name in found.names]
        columns["version"] = rename(found.codes, names)
    if (weights := fields.get("weight")).seen != NULL:
        columns["weight"] = np.where(weights.are(NULL), 1, fields.numbers("weight", weights, 0))
    model.spec.read_prediction(fields, columns)
    slices = {
        name: segment_column(
            columns[name]
            if name == VERSION and name in columns
            else fields.names(name, fields.get(name))
        )
        for name in model.segment_fields
    }
    for name in model.segments:
        columns[SEGMENT + name] = _crossed([slices[field] for field in fields_of(name)])
    for name, kind in model.features.items():
        columns |= feature_columns(fields.get(name), name, kind, fields.view.batch.depth)
    if fields.mapping.default_where:
        columns["defaultable"] = _defaultable(fields, columns)


def _units(fields: Fields, name: str, ids: Array) -> Array:
    """A prediction that names no unit is one of its own."""
    units = fields.identity(name, required=False)
    if len(units) >= _ENOUGH_TO_TELL and not units.any():
        _warn_of_no_unit(fields.model.name, name)
    own = np.where(without_id(ids), scattered(fields.view.messages), unit_column(ids))
    return np.where(without_id(units), own, unit_column(units))


@cache
def _warn_of_no_unit(model: str, field: str) -> None:
    message = "model %r: predictions have no %r, the `unit`, so each counts as independent"
    log.warning(message, model, field)


def _crossed(parts: list[Categories]) -> Categories:
    """A name for each combination of values that occurs."""
    if len(parts) == 1 or not len(parts[0]):
        return parts[0]
    codes = parts[0].codes
    for part in parts[1:]:
        codes, _ = factorize(codes.astype(np.int64) * len(part.names) + part.codes)
    examples = np.zeros(codes.max() + 1, np.int64)  # a row of each code; row 0 for an unused one
    examples[codes] = np.arange(len(codes))
    values = ([part.names[code] for code in part.codes[examples].tolist()] for part in parts)
    names = [shorten(crossed_name(each)) for each in zip(*values, strict=True)]
    return rename(codes.astype(np.int32), names)


def _defaultable(fields: Fields, columns: ColumnDraft) -> Array:
    mask = np.ones(len(fields.view), np.bool_)
    for condition in fields.mapping.default_where:
        # The decision may come from a score, so the task is asked first.
        on_decision = condition.name == "prediction"
        if on_decision and (met := fields.model.spec.predicts(columns, condition)) is not None:
            mask &= met
        else:
            mask &= matches(categories(fields.view.get(condition.choice)), condition)
    return mask
