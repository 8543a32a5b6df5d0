"""The timelines of one kind of change: pairs, predictions, ended waits or an outcome."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import groupby
from weakref import WeakKeyDictionary

import numpy as np

from monitor.config import ModelConfig, Window
from monitor.config.kinds import Kind, plotted_kinds
from monitor.core.buckets import UNIT
from monitor.core.columns import Array, Categories, factorize
from monitor.core.events import SEGMENT, VERSION, Changes
from monitor.core.parts import Part, Parts, Record, SavedParts, unnest
from monitor.core.times import DAY, HOUR, MILLISECOND, NEVER
from monitor.stats.accumulators import COUNT, ChangeBatch
from monitor.stats.circumstances import CIRCUMSTANCES
from monitor.stats.grid import DROPPED, Grid, cohort_grid, window_grid
from monitor.stats.history import BY_AGE, AgingTimeline, history_grid
from monitor.stats.owners import Dimension, Lots, Owners, shared_lots
from monitor.stats.plan import (
    BY_COHORT,
    BY_COUNT,
    BY_HOUR,
    BY_TIME,
    EVER,
    UNITS,
    VERSIONS,
    ConfigEpoch,
    Plan,
    by_epoch,
    plan_for,
)
from monitor.stats.records import from_record, to_record
from monitor.stats.summary import SUMS, Summary, pack, unpack
from monitor.stats.sums import cells_and_terms
from monitor.stats.tables import Resolution
from monitor.stats.timeline import Block, Timeline
from monitor.stats.units import buckets_of
from monitor.stats.updates import Update, summarise
from monitor.stats.vocabulary import Group, Vocabulary

COUNT_PANE = MILLISECOND
HISTORY = 28 * DAY
# Changes kept beyond the largest count window, to take the place of retracted ones.
_SPARE = 1000
# Shadow rows do not count towards a count window. At most this many times its size are kept.
_SHADOW_ROOM = 32
_MOST_DEFERRED = 4
_FULL_BINS = 3072
_FEW_CLASSES = 32
_PLOTTED, _PAST = f"{BY_TIME}.{VERSIONS}", f"{BY_AGE}.{VERSIONS}"


class KindStats:
    def __init__(self, model: ModelConfig, kind: Kind, vocabulary: Vocabulary) -> None:
        self._model, self._vocabulary = model, vocabulary
        needed = (COUNT, *(own for m in model.spec.metrics(kind.base) for own in m.needs))
        self.accumulators = {accumulator.name: accumulator for accumulator in needed}
        self._known = self.accumulators | {own.name: own for own in CIRCUMSTANCES}
        self.plan = plan_for(model, kind)
        self._timelines = {n: Timeline(partial(self._resolution, n)) for n in self.plan.tracks}
        self._tracks = dict(self.plan.tracks)
        if kind in plotted_kinds(model) and self.plan.lengths:
            # Last, so that a pass over the timelines settles it after the one that feeds it.
            past = self._timelines[_PAST] = Timeline(partial(self._resolution, _PAST))
            self._timelines[_PLOTTED] = AgingTimeline(partial(self._resolution, _PLOTTED), past)
            self._tracks[_PAST] = self._tracks[_PLOTTED]
        self._epochs: list[ConfigEpoch] = []
        self._kept = max((window.pairs or 0 for window in model.windows), default=0) + _SPARE
        self._floor = NEVER + 1  # count windows have nothing older
        self._counts: WeakKeyDictionary[Block, Array] = WeakKeyDictionary()
        # The newest rows of large batches, for count windows. The next batch often replaces them.
        self._deferred: list[tuple[Changes, Plan]] = []
        self.newest = NEVER

    def add(self, changes: Changes, now: int) -> None:
        """Count changes. The caller has already updated `newest`, and `now` with it."""
        for part, plan, grids in by_epoch(changes, self._epochs, self.plan):
            times = part.times
            for grid in grids:
                times = grid.place(times)
            predicted_at = part.columns["predicted_at"]
            clocks = {BY_TIME: times, BY_COHORT: predicted_at, EVER: times}
            if self.newest > NEVER:
                clocks[BY_HOUR] = predicted_at
            if self.newest > NEVER and f"{BY_COUNT}.{VERSIONS}" in plan.tracks:
                recent = self._recent(as_read := part.as_read())
                if len(recent) == len(part):
                    clocks[BY_COUNT] = as_read.times
                elif len(recent):
                    self._deferred.append((as_read[recent], plan))
            self._record(part, clocks, plan, now)
        self._deferred = [item for item in self._deferred if item[0].times.max() >= self._floor]
        if len(self._deferred) > _MOST_DEFERRED:
            self.catch_up(now)
        self._settle_overdue(now)

    def catch_up(self, now: int) -> None:
        """Summarise the deferred rows. Call it before reading, or before a name is retired."""
        for changes, plan in self._deferred:
            self._record(changes, {BY_COUNT: changes.times}, plan, now)
        self._deferred = []

    def windows(self, windows: Sequence[Window], groups: str, now: int) -> list[Summary]:
        """The summary of each window, by version or by slice."""
        found: dict[Window, Summary] = {}
        for scale in (BY_TIME, BY_COUNT):
            chosen = [w for w in windows if (w.pairs is not None) == (scale == BY_COUNT)]
            if chosen and f"{scale}.{groups}" in self._timelines:
                starts = [self.start_of(window, now) for window in chosen]
                summaries = self._settled(f"{scale}.{groups}", now).windows(starts)
                found.update(zip(chosen, summaries, strict=True))
        return [found[window] for window in windows] if found else []

    def start_of(self, window: Window, now: int) -> int:
        if window.pairs:
            self._settled(f"{BY_COUNT}.{VERSIONS}", now)
            return self._start_holding(window.pairs, 0)
        if window.length:
            return self.grid(BY_TIME, now).edges[-1 - self.plan.lengths.index(window.length)]
        return NEVER

    def began(self, track: str) -> dict[str, int]:
        """For each accumulator that joined the track late, the time from which it has every row."""
        return {
            name: epoch.until + 1
            for epoch in self._epochs
            if track in epoch.plan.tracks
            for name in self.accumulators.keys() - epoch.plan.tracks[track].accumulators
        }

    def kept_since(self, track: str) -> int:
        """The time from which a track has every row."""
        late = (epoch.until + 1 for epoch in self._epochs if track not in epoch.plan.tracks)
        return max(late, default=NEVER)

    def blocks(self, scale: str, now: int, groups: str = VERSIONS) -> list[Block]:
        return self._settled(f"{scale}.{groups}", now).blocks.copy()

    def grid(self, scale: str, now: int) -> Grid:
        if scale == BY_COUNT:
            return Grid((self._floor,), (COUNT_PANE,), DROPPED)
        if scale in (BY_COHORT, EVER):
            return cohort_grid(now) if scale == BY_COHORT else Grid()
        if scale == BY_HOUR:
            return Grid((max((now - HISTORY) // HOUR * HOUR, NEVER + 1),), (HOUR,), DROPPED)
        return (history_grid if scale == BY_AGE else window_grid)(self.plan.lengths, now)

    def regroup(self, groups: Array, now: int) -> None:
        for name in self._timelines:
            self._settled(name, now).regroup(groups)

    def rewrite(self, change: Callable[[Summary], Summary], now: int) -> None:
        for name in self._timelines:
            self._settled(name, now).rewrite(change)

    def parts(self, now: int) -> Parts:
        parts = {
            f"{name}/{block.starts[0]}": Part(
                block.revision, partial(to_record, block, self._vocabulary)
            )
            for name in self._timelines
            for block in self._settled(name, now).blocks
        }
        epochs = [*self._epochs, ConfigEpoch(self.newest, self.plan, self.grid(BY_TIME, now))]
        head = {"floor": self._floor, "epochs": [epoch.to_json() for epoch in epochs]}
        return {"head": Part(None, lambda: head), **parts}

    def absorb(self, others: Sequence[SavedParts], now: int) -> None:
        """Merge in stored parts, leaving out the segments and accumulators no longer kept."""
        for head in (saved["head"].record for saved in others):
            *epochs, last = map(ConfigEpoch.from_json, head["epochs"])
            if last.plan != self.plan and last.until > NEVER:
                epochs.append(last)
            self._epochs += [epoch for epoch in epochs if epoch not in self._epochs]
            self._floor, self.newest = max(self._floor, head["floor"]), max(self.newest, last.until)
        self._epochs.sort(key=lambda epoch: epoch.until)
        # A negative and a positive class stay in their places, whatever they are called now.
        named = () if self._model.spec.has_positive_class else self.accumulators.values()
        class_fields = {own.field(field) for own in named for field in own.by_class}
        for name, track in self._tracks.items():
            # In order of time, so that all the pieces of a pane meet in one merge.
            records = [part.record for saved in others for part in unnest(name, saved).values()]
            for _, alike in groupby(sorted(records, key=_start_of), _start_of):
                for record in alike:
                    block = from_record(record, self._vocabulary, track, class_fields)
                    self._timelines[name].add(block)
                self._settle_overdue(now)

    def _record(self, changes: Changes, clocks: Mapping[str, Array], plan: Plan, now: int) -> None:
        """Summarise changes for the tracks of each scale in `clocks`, which has their times."""
        dimensions: dict[str, Dimension] = {}
        starts: dict[str, Array] = {}  # of each scale's panes
        columns: dict[str, Categories] = {}
        wanted: list[tuple[str, list[str]]] = []  # a track, with its scale and one of its columns
        for name, track in plan.tracks.items():
            if (times := clocks.get(scale := name.partition(".")[0])) is None:
                continue
            plotted = name == _PLOTTED and _PAST in self._tracks
            if plotted and times.min() < self.grid(BY_TIME, now).edges[0]:
                scale = BY_AGE
            if scale not in starts:
                slots, starts[scale] = self.grid(scale, now).panes(times)
                dimensions[scale] = Dimension(slots, len(starts[scale]))
            for column in track.columns:
                own = [column, VERSION] if plan.shadow and column.startswith(SEGMENT) else [column]
                for new in set(own) - columns.keys():
                    columns[new] = buckets_of(changes) if new == UNIT else changes.columns[new]
                    dimensions[new] = Dimension(columns[new].codes, len(columns[new].names))
                wanted.append((name, [scale, *own]))
        wanted.sort(key=lambda item: item[1][1] != VERSION)  # these can nearly always share lots

        batch = ChangeBatch(self._model, changes, self._vocabulary.classes)
        prepared: dict[str, list[tuple[list[str], Update]]] = {}  # by accumulator
        every = shared_lots([own for _, own in wanted], dimensions, len(changes))
        for (name, (scale, column, *_)), lots in zip(wanted, every, strict=True):
            accumulators = plan.tracks[name].accumulators
            prepared |= {
                n: self._known[n].updates(batch) for n in accumulators if n not in prepared
            }
            updates = [update for own in accumulators for update in prepared[own]]
            of_lot, keys = self._owners(lots, scale, column, columns, plan.shadow)
            owners = Owners(lots.codes, of_lot, keys, self._resolution(name))
            summary = summarise(updates, owners, self._vocabulary.fields)
            self._timelines[name].add(Block(starts[scale], summary))

    def _owners(
        self, lots: Lots, scale: str, column: str, columns: Mapping[str, Categories],
        shadow: list[str],
    ) -> tuple[Array, Array]:  # fmt: skip
        """A code for each lot's pane and group, and each code's key."""
        groups = self._vocabulary.groups.number_all(Group(column, n) for n in columns[column].names)
        codes, width = lots.values[column], len(groups) + 1
        if shadow and column.startswith(SEGMENT):
            versions = Categories(lots.values[VERSION], columns[VERSION].names)
            codes = np.where(_served(versions, shadow), codes, len(groups))
        owners, distinct = factorize(lots.values[scale] * width + codes)
        slots, groups = distinct // width, np.append(groups, -1)[distinct % width]
        return owners, np.where(groups < 0, -1, pack(slots, groups, 0))

    def _recent(self, changes: Changes) -> Array:
        """The rows that a count window may need."""
        counted = changes.signs > 0
        needed = self._kept + len(changes) - np.count_nonzero(counted)
        if self.plan.shadow:
            counted &= _served(changes.columns[VERSION], self.plan.shadow)
        times = changes.times if counted.all() else changes.times[counted]
        if len(times) >= needed:
            oldest = int(np.partition(times, -needed)[-needed])
            self._floor = max(self._floor, oldest // COUNT_PANE * COUNT_PANE)
        return np.flatnonzero(changes.times >= self._floor)

    def _start_holding(self, changes: int, per_shadow: float) -> int:
        """The start of the fewest newest fine panes that hold this many served changes."""
        missing = float(changes)
        for block in reversed(self._timelines[f"{BY_COUNT}.{VERSIONS}"].blocks):
            if block not in self._counts:
                self._counts[block] = self._count_newest(block)
            counts = self._counts[block]
            if (whole := counts.item(0, -1) + per_shadow * counts.item(1, -1)) >= missing:
                enough = counts[0] + per_shadow * counts[1] >= missing
                return max(block.starts.item(-1 - int(enough.argmax())), self._floor)
            missing -= whole
        return self._floor

    def _count_newest(self, block: Block) -> Array:
        """The served rows, and the shadow rows, in the newest one, two, ... panes of a block."""
        counts = np.zeros((2, len(block.starts)))
        if table := block.summary.get(SUMS):
            field = self._vocabulary.fields.number(COUNT.field("rows"))
            table = table.take(np.flatnonzero(unpack(table.keys)[2] == field))
            slots, groups, _ = unpack(table.keys.repeat(table.lengths))
            shadow = ~self._vocabulary.served(self.plan.shadow)[groups]
            np.add.at(counts, (shadow.astype(np.int64), slots), cells_and_terms(table.rows)[1])
        return counts[:, ::-1].cumsum(axis=1)

    def _settled(self, name: str, now: int) -> Timeline:
        timeline = self._timelines[name]
        if name == f"{BY_COUNT}.{VERSIONS}" and timeline.has_pending:
            # Raise the floor first, so that one pass both drops old panes and merges new ones.
            self._floor = max(self._floor, self._start_holding(self._kept, 1 / _SHADOW_ROOM))
        timeline.settle(self.grid(name.partition(".")[0], now))
        return timeline

    def _settle_overdue(self, now: int) -> None:
        for name, timeline in self._timelines.items():
            if timeline.overdue:
                self._settled(name, now)

    def _resolution(self, track: str) -> Resolution:
        """Full for versions. Where histograms are many, each has fewer bins."""
        spec = self._model.spec
        if spec.by_magnitude:
            return Resolution(256, by_magnitude=True)
        classes = 1 if spec.has_positive_class else len(self._vocabulary.classes.numbers)
        if track.endswith(UNITS):  # a result comes from many of these, which evens out errors
            return Resolution(32 if classes <= 2 else 16)
        if track.startswith(BY_COHORT):
            return Resolution(128 if classes <= _FEW_CLASSES else 32)
        by_version = track.endswith(VERSIONS)
        if by_version and classes <= _FEW_CLASSES and not track.startswith((BY_HOUR, BY_AGE)):
            return Resolution(_FULL_BINS)
        if classes > _FEW_CLASSES:  # only the mean over classes is shown, which evens out errors
            return Resolution(256 if by_version else 128)
        groups = sum(group.column != UNIT for group in self._vocabulary.groups.names)
        histograms = max(classes, 1) * (1 if by_version else groups)
        return Resolution(min(max(100_000 // histograms, 256), 512))


def _start_of(record: Record) -> int:
    return int(record["starts"][0])


def _served(versions: Categories, shadow: list[str]) -> Array:
    return np.array([name not in shadow for name in versions.names]).take(versions.codes)
