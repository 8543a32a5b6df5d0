"""What a batch adds to an accumulator's fields, and how that becomes a summary.

An update is worked out once for a batch. It is then summarised for each way of grouping the batch.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from monitor.core.columns import Array, SparseProbabilities, factorize
from monitor.native.compiled import kernel, read_only, u64
from monitor.stats import sums, tables
from monitor.stats.owners import Owners
from monitor.stats.summary import HISTOGRAMS, LATEST, SUMS, Summary
from monitor.stats.tables import ROUNDING, Table, condense, sortable
from monitor.stats.vocabulary import Numbering

_BUCKET_SHIFT = 46  # keeps 6 bits of the mantissa: a bucket's middle is within 0.8% of its values
_LATEST_ROWS = 256
BUCKET_ZERO = 1 << 17
_NONE: Array = np.empty(0, np.int64)
_NO_CELLS, _ONE_CELL = read_only(_NONE), read_only(np.zeros(1, np.int64))
_NO_WEIGHTS = np.empty(0)  # every one is 1


class Cells(NamedTuple):
    """Splits a sum: change i adds to the cell `numbers[codes[i]]`. The numbers rise."""

    codes: Array
    numbers: Array


def buckets_of(values: Array) -> Cells:
    """Cells of equal relative width, in the order of their values."""
    return Cells(*factorize(bucket_numbers(values)))


def bucket_numbers(values: Array) -> Array:
    bits = values.view(np.int64)
    numbers: Array = ((bits & (2**63 - 1)) >> _BUCKET_SHIFT) * ((bits >> 63) | 1) + BUCKET_ZERO
    return numbers


def bucket_middles(cells: Array) -> Array:
    signed = cells - BUCKET_ZERO
    bits = (np.abs(signed) << _BUCKET_SHIFT) | (1 << (_BUCKET_SHIFT - 1))
    middles: Array = bits.view(np.float64) * np.sign(signed)
    return middles


class Update(Protocol):
    form: str
    fields: Sequence[str]

    def summarise(self, owners: Owners, fields: Array) -> list[Table]: ...


class Sum:
    """The exact sum of one or more terms of each change, stored under each of `fields`."""

    form = SUMS

    def __init__(self, fields: str | Sequence[str], terms: Array, cells: Cells | None = None):
        self.fields: Sequence[str] = [fields] if isinstance(fields, str) else fields
        self._terms = read_only(terms[None] if terms.ndim == 1 else terms)
        self._cells = read_only(np.asarray(cells.codes, np.int64)) if cells else _NO_CELLS
        self._numbers = read_only(np.asarray(cells.numbers, np.int64)) if cells else _ONE_CELL
        whole = terms.dtype.kind == "i"
        self._limbs = range(sums.UNITS, sums.UNITS + 1) if whole else sums.limb_range(self._terms)
        self._by_lot = _NONE, _NONE  # the lots that were last added up, and their totals

    def summarise(self, owners: Owners, fields: Array) -> list[Table]:
        keys, width, changes = owners.keys, len(self._numbers), len(owners.lots)
        used = _NONE  # which of the owners' cells the totals are of, unless of all
        if len(owners.of_lot) * width * len(self._limbs) <= changes // 2:
            if self._by_lot[0] is not owners.lots:
                self._by_lot = owners.lots, self._add_up(owners.lots, len(owners.of_lot))
            totals = np.zeros((len(keys) * width, len(self._limbs)), np.int64)
            _add_lots(self._by_lot[1].ravel(), owners.of_lot, totals.ravel())
        elif not len(self._cells) or len(keys) * width <= 2 * changes + 256:
            totals = self._add_up(owners.of_row, len(keys))
        else:
            codes, used = factorize(owners.of_row * width + self._cells)
            totals = sums.add_up(self._terms, self._limbs, codes, _NO_CELLS, 1, len(used))
        rows, offsets = np.empty((np.count_nonzero(totals), 2)), np.zeros(len(keys) + 1, np.int64)
        _to_rows(totals, used, self._numbers, self._limbs.start, rows, offsets)
        return [Table(keys | field, offsets, rows) for field in fields]

    def _add_up(self, codes: Array, size: int) -> Array:
        width = len(self._numbers)
        return sums.add_up(self._terms, self._limbs, codes, self._cells, width, size * width)


class Histogram:
    """The weight of negatives and of positives at each value. `values` has a row for each field.

    Change i is a positive of the field `positive_in[i]`, and a negative of the others.
    """

    form = HISTOGRAMS

    def __init__(
        self,
        fields: Sequence[str],
        values: Array,
        weights: Array,
        positive_in: Array,
        keep_zeros: bool = True,
    ) -> None:
        self.fields, self._keep_zeros = fields, keep_zeros
        self._values, self._origins = _sorted(np.atleast_2d(values), positive_in.astype(np.int16))
        self._weights = _NO_WEIGHTS if (weights == 1).all() else weights.astype(float)

    def summarise(self, owners: Owners, fields: Array) -> list[Table]:
        keys, values = owners.keys, self._values
        offsets = np.zeros(len(fields) * len(keys) + 1, np.int64)
        rows, dealt = np.empty((values.size, 3)), np.empty((values.shape[1], 3))
        changes = values, self._origins, self._weights, self._keep_zeros
        whose = owners.of_lot.astype(np.uint32).take(owners.lots)  # narrow, to stay in the cache
        places = np.zeros((2, len(keys)), np.int64)
        _deal(*changes, whose, places, dealt, *owners.resolution, offsets, rows)
        rows.resize((offsets[-1], 3), refcheck=False)
        used = np.flatnonzero(offsets[1:] > offsets[:-1])
        offsets = np.append(offsets[used], offsets[-1])
        return [Table((fields[:, None] | keys).take(used), offsets, rows)]


class Itemised:
    """An update made of any number of items for each row. Item i belongs to `rows[i]`."""

    def __init__(self, rows: Array, update: Update) -> None:
        self.form, self.fields, self._rows, self._update = update.form, update.fields, rows, update
        self._lots = _NONE, _NONE  # of the rows, as last given, and of the items

    def summarise(self, owners: Owners, fields: Array) -> list[Table]:
        if self._lots[0] is not owners.lots:
            self._lots = owners.lots, owners.lots.take(self._rows)
        of_items = Owners(self._lots[1], owners.of_lot, owners.keys, owners.resolution)
        return self._update.summarise(of_items, fields)


class SparseHistogram:
    """A `Histogram` for each class, of only the scores that are given. `positive` is by score."""

    form = HISTOGRAMS

    def __init__(
        self, given: SparseProbabilities, weights: Array, positive: Array, prefix: str = ""
    ) -> None:
        self._rows, codes = given.classes.owners, given.classes.codes.values
        self._codes, used = factorize(codes.astype(np.int64)) if len(codes) else (codes, codes)
        self.fields: Sequence[str] = [prefix + given.names[code] for code in used.tolist()]
        self._whole = Histogram([""], given.scores, weights.take(self._rows), positive - 1)

    def summarise(self, owners: Owners, fields: Array) -> list[Table]:
        if not len(fields):
            return []
        # Each owner and class together is one owner of a single histogram.
        codes, pairs = factorize(owners.of_row.take(self._rows) * len(fields) + self._codes)
        keys = owners.keys[pairs // len(fields)] | fields[pairs % len(fields)]
        of_scores = Owners(codes, np.arange(len(keys)), keys, owners.resolution)
        return self._whole.summarise(of_scores, _ONE_CELL)


class Latest:
    """The highest of some times: each owner's own, and a few more in case it is retracted."""

    form = LATEST

    def __init__(self, field: str, times: Array, signs: Array) -> None:
        self.fields: Sequence[str] = [field]
        self._times, self._signs = read_only(times), signs
        rank = max(len(times) - _LATEST_ROWS, 0)
        self._recent = int(np.partition(times, rank)[rank])
        self._candidates = _NONE, _NONE  # the last lots, and the rows that they would keep

    def summarise(self, owners: Owners, fields: Array) -> list[Table]:
        if self._candidates[0] is not owners.lots:
            self._candidates = owners.lots, self._kept(self._times, owners.lots, len(owners.of_lot))
        some = self._candidates[1]
        times, codes = self._times[some], owners.of_lot[owners.lots[some]]
        kept = self._kept(read_only(times), codes, len(owners.keys))
        rows = np.column_stack((times[kept], self._signs[some[kept]])).astype(np.float64)
        return [tables.from_rows(owners.keys[codes[kept]] | fields[0], rows)]

    def _kept(self, times: Array, codes: Array, size: int) -> Array:
        kept = np.empty(len(times), np.int64)
        return kept[: _newest(codes, times, self._recent, np.full(size, -(2**63)), kept)]


def summarise(
    updates: Sequence[tuple[list[str], Update]], owners: Owners, fields: Numbering[str]
) -> Summary:
    """The summary of updates, each with its fields' names. Merge it before reading it."""
    by_form: dict[str, list[Table]] = {}
    for names, update in updates:
        parts = update.summarise(owners, fields.number_all(names))
        by_form.setdefault(update.form, []).extend(parts)
    return {form: tables.concatenate(parts) for form, parts in by_form.items() if parts}


@kernel
def _add_lots(by_lot: Array, owners: Array, totals: Array) -> None:
    width = len(by_lot) // len(owners)
    for lot in range(len(owners)):
        own, total = by_lot[lot * width :], totals[owners[lot] * width :]
        for at in range(width):
            total[at] += own[at]


@kernel
def _to_rows(
    totals: Array, used: Array, numbers: Array, lowest: int, rows: Array, offsets: Array
) -> None:
    """The limbs that are not zero, as the rows of a table with a segment for each owner."""
    size = owner = 0
    for code in range(len(totals)):
        place = used[code] if len(used) else code
        while place >= (owner + 1) * len(numbers):
            owner += 1
            offsets[owner] = size
        first = numbers[u64(place - owner * len(numbers))] * sums.LIMBS + lowest
        for limb in range(totals.shape[1]):
            if totals[code, limb]:
                rows[u64(size), 0], rows[u64(size), 1] = first + limb, totals[code, limb]
                size += 1
    for rest in range(owner + 1, len(offsets)):
        offsets[rest] = size


@kernel
def _newest(owners: Array, times: Array, recent: int, highest: Array, kept: Array) -> int:
    """The rows from the time `recent` on, and each owner's highest. Returns how many."""
    for change in range(len(owners)):
        if times[change] > highest[u64(owners[change])]:
            highest[u64(owners[change])] = times[change]
    size = 0
    for change in range(len(owners)):
        if times[change] >= min(highest[u64(owners[change])], recent):
            kept[size] = change
            size += 1
    return size


def _sorted(values: Array, positive_in: Array) -> tuple[Array, Array]:
    """Each row in order, and each value's origin: twice its change, plus one for a positive.

    Sorting words that end in their own origin is several times as quick as `argsort`. Only values
    that differ in no more than those last bits are left for a second, nearly idle, sort.
    """
    origins, ordered = np.empty(values.shape, np.uint32), np.empty(values.shape)
    own, words = np.empty(values.shape[1]), np.empty(values.shape[1], np.int64)
    mask = (2 << values.shape[1].bit_length()) - 1
    for field, (origin, out) in enumerate(zip(origins, ordered, strict=True)):
        own[:] = values[field]
        _to_words(own, positive_in, field, mask, words)
        words.sort()
        if not _from_words(words, mask, own, origin, out):
            again = out.argsort(kind="stable")
            origin[:], out[:] = origin[again], out[again]
    return ordered, origins


@kernel
def _to_words(values: Array, positive_in: Array, field: int, mask: int, words: Array) -> None:
    for change in range(len(values)):
        origin = 2 * change + (positive_in[change] == field)
        words[change] = sortable(values[change]) & ~mask | origin


@kernel
def _from_words(words: Array, mask: int, values: Array, origins: Array, ordered: Array) -> bool:
    """Gives whether the values are in order."""
    rising, last = True, -np.inf
    for rank in range(len(words)):
        origin = words[rank] & mask
        value = values[u64(origin >> 1)]
        origins[rank], ordered[rank] = origin, value
        rising, last = rising & (last <= value), value
    return rising


@kernel
def _deal(
    values: Array, origins: Array, weights: Array, keep_zeros: bool, owners: Array,
    places: Array, dealt: Array, bins: int, by_magnitude: bool, offsets: Array, out: Array,
) -> None:  # fmt: skip
    """Hand each field's sorted values out to their owners, and condense them while in the cache."""
    starts, ends = places[0], places[1]
    for whose in owners:
        ends[whose] += 1
    for owner in range(1, len(starts)):
        starts[owner] = starts[owner - 1] + ends[owner - 1]
    used = 0
    for field in range(len(values)):
        own, origin = values[field], origins[field]
        for owner in range(len(starts)):
            ends[owner] = starts[owner]
        for rank in range(len(own)):
            value, change = own[rank], u64(origin[rank] >> 1)
            whose, weight = owners[change], weights[change] if len(weights) else 1.0
            to, positive = u64(ends[whose]), weight * (origin[rank] & 1)
            ends[whose] += keep_zeros | (value != 0)  # or the next one takes its place
            dealt[to, 0], dealt[to, 1], dealt[to, 2] = value, weight - positive, positive
        for owner in range(len(starts)):
            start, end = starts[owner], ends[owner]
            used = condense(dealt, start, end, out, used, ROUNDING, bins, by_magnitude)
            offsets[field * len(starts) + owner + 1] = used
