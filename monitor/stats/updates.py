"""What a batch adds to an accumulator's fields, and how that becomes a summary.

An update is worked out once for a batch. It is then summarised for each way of grouping the
batch: `owners` gives each row a code, and `keys` gives each code its slot and group.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from monitor.core.columns import Array, SparseProbabilities, factorize, offsets_of
from monitor.native.compiled import kernel, read_only
from monitor.stats import sums, tables
from monitor.stats.summary import HISTOGRAMS, LATEST, SUMS, Summary
from monitor.stats.tables import Table
from monitor.stats.vocabulary import Numbering

_BUCKET_SHIFT = 46  # keeps 6 bits of the mantissa: a bucket's middle is within 0.8% of its values
_LATEST_ROWS = 256
BUCKET_ZERO = 1 << 17
_index = np.uint64  # spares a kernel the test for a negative index


class Cells(NamedTuple):
    """Splits a sum: change i adds to the cell `numbers[codes[i]]`. The numbers rise."""

    codes: Array
    numbers: Array


def buckets_of(values: Array) -> Cells:
    """Cells of equal relative width, in the order of their values."""
    bits = values.view(np.int64)
    codes, numbers = factorize(((bits & (2**63 - 1)) >> _BUCKET_SHIFT) * ((bits >> 63) | 1))
    return Cells(codes, numbers + BUCKET_ZERO)


def bucket_middles(cells: Array) -> Array:
    signed = cells - BUCKET_ZERO
    bits = (np.abs(signed) << _BUCKET_SHIFT) | (1 << (_BUCKET_SHIFT - 1))
    middles: Array = bits.view(np.float64) * np.sign(signed)
    return middles


class Update(Protocol):
    form: str
    fields: Sequence[str]

    def summarise(self, owners: Array, keys: Array, fields: Array) -> list[Table]: ...


class Sum:
    """The exact sum of one or more terms of each change, stored under each of `fields`."""

    form = SUMS

    def __init__(self, fields: str | Sequence[str], terms: Array, cells: Cells | None = None):
        self.fields: Sequence[str] = [fields] if isinstance(fields, str) else fields
        self._terms, self._cells = np.atleast_2d(terms), cells
        whole = terms.dtype.kind == "i"
        self._limbs = range(sums.UNITS, sums.UNITS + 1) if whole else sums.limb_range(self._terms)

    def summarise(self, owners: Array, keys: Array, fields: Array) -> list[Table]:
        codes, owner_of, cell_of = self._split(owners, len(keys))
        if self._terms.dtype.kind == "i":
            totals = np.zeros((len(owner_of), 1), np.int64)
            _add_counts(self._terms[0], codes, totals)
        else:
            totals = sums.add_up(self._terms, self._limbs, codes, len(owner_of))
        places = (totals.ravel() != 0).nonzero()[0]
        code = places // max(len(self._limbs), 1)
        rows = np.empty((len(code), 2))
        rows[:, 0] = (
            cell_of[code] * sums.LIMBS + places - code * len(self._limbs) + self._limbs.start
        )
        rows[:, 1] = totals.take(places)
        offsets = offsets_of(np.bincount(owner_of[code], minlength=len(keys)))
        return [Table(keys | field, offsets, rows) for field in fields]

    def _split(self, owners: Array, size: int) -> tuple[Array, Array, Array]:
        """A code for each change, and the owner and cell of each code."""
        if self._cells is None:
            return owners, np.arange(size), np.zeros(size, np.int64)
        width = len(self._cells.numbers)
        codes = owners * width
        codes += self._cells.codes
        if size * width <= 2 * len(owners) + 256:
            distinct = np.arange(size * width)
        else:
            codes, distinct = factorize(codes)
        owner_of = distinct // width
        return codes, owner_of, self._cells.numbers.take(distinct - owner_of * width)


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
        self._values, self._order = _sorted(np.atleast_2d(values))
        self._weights, self._positive_in = weights.astype(np.float64), positive_in.astype(np.int16)

    def summarise(self, owners: Array, keys: Array, fields: Array) -> list[Table]:
        offsets = np.zeros(len(fields) * len(keys) + 1, np.int64)
        rows = np.empty((self._values.size, 3))
        changes = (self._values, self._order, self._weights, self._positive_in)
        ends = offsets[1:].reshape(len(fields), -1)
        _deal(*changes, owners.astype(np.uint32), self._keep_zeros, ends, rows)
        used = np.flatnonzero(offsets[1:] > offsets[:-1])
        offsets = np.append(offsets[used], offsets[-1])
        return [Table((fields[:, None] | keys).take(used), offsets, rows[: offsets[-1]])]


class Itemised:
    """An update made of any number of items for each row. Item i belongs to `rows[i]`."""

    def __init__(self, rows: Array, update: Update) -> None:
        self.form, self.fields, self._rows, self._update = update.form, update.fields, rows, update

    def summarise(self, owners: Array, keys: Array, fields: Array) -> list[Table]:
        return self._update.summarise(owners.take(self._rows), keys, fields)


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

    def summarise(self, owners: Array, keys: Array, fields: Array) -> list[Table]:
        if not len(fields):
            return []
        # Each owner and class together is one owner of a single histogram.
        codes, pairs = factorize(owners.take(self._rows) * len(fields) + self._codes)
        own = keys[pairs // len(fields)] | fields[pairs % len(fields)]
        return self._whole.summarise(codes, own, np.zeros(1, np.int64))


class Latest:
    """The highest of some times: each owner's own, and a few more in case it is retracted."""

    form = LATEST

    def __init__(self, field: str, times: Array, signs: Array) -> None:
        self.fields: Sequence[str] = [field]
        self._times, self._signs = times, signs

    def summarise(self, owners: Array, keys: Array, fields: Array) -> list[Table]:
        times = self._times
        highest = np.full(len(keys), np.iinfo(np.int64).min)
        _highest(read_only(owners), read_only(times), highest)
        rank = max(len(times) - _LATEST_ROWS, 0)
        kept = np.flatnonzero(times >= np.minimum(highest, np.partition(times, rank)[rank])[owners])
        rows = np.column_stack((times[kept], self._signs[kept])).astype(np.float64)
        return [tables.from_rows(keys[owners[kept]] | fields[0], rows)]


def summarise(
    updates: Sequence[tuple[list[str], Update]], owners: Array, keys: Array, fields: Numbering[str]
) -> Summary:
    """The summary of updates, each with its fields' names. Merge it before reading it."""
    by_form: dict[str, list[Table]] = {}
    for names, update in updates:
        parts = update.summarise(owners, keys, fields.number_all(names))
        by_form.setdefault(update.form, []).extend(parts)
    return {form: tables.concatenate(parts) for form, parts in by_form.items() if parts}


@kernel
def _add_counts(counts: Array, codes: Array, totals: Array) -> None:
    for change in range(len(codes)):
        totals[_index(codes[change]), 0] += counts[change]


@kernel
def _highest(owners: Array, times: Array, highest: Array) -> None:
    for change in range(len(owners)):
        owner = _index(owners[change])
        highest[owner] = max(highest[owner], times[change])


def _sorted(values: Array) -> tuple[Array, Array]:
    """Each row in order, and where its values were.

    Sorting words that end in their own place is several times as quick as `argsort`. Only values
    that differ in no more than those last bits are left for a second, nearly idle, sort.
    """
    values = np.require(values, np.float64, ["C", "W"])
    order, ordered = np.empty(values.shape, np.int64), np.empty(values.shape)
    places = (1 << values.shape[1].bit_length()) - 1
    for own, words, out in zip(values, order, ordered, strict=True):
        _to_words(own.view(np.int64), places, words)
        words.sort()
        if not _from_words(words, places, own, out):
            again = out.argsort(kind="stable")
            words[:], out[:] = words[again], out[again]
    return ordered, order


@kernel
def _to_words(bits: Array, places: int, words: Array) -> None:
    for change in range(len(bits)):
        words[change] = (bits[change] ^ (bits[change] >> 63 & (2**63 - 1))) & ~places | change


@kernel
def _from_words(words: Array, places: int, values: Array, ordered: Array) -> bool:
    """Leaves only the places in `words`. Gives whether the values are in order."""
    rising, last = True, -np.inf
    for rank in range(len(words)):
        words[rank] &= places
        ordered[rank] = values[_index(words[rank])]
        rising, last = rising & (last <= ordered[rank]), ordered[rank]
    return rising


@kernel
def _deal(
    values: Array, order: Array, weights: Array, positive_in: Array, owners: Array,
    keep_zeros: bool, ends: Array, out: Array,
) -> None:  # fmt: skip
    """Hand each field's sorted values out to their owners' segments: a counting sort."""
    used = 0
    for field in range(len(values)):
        own, changes, places = values[field], order[field], ends[field]
        for change in range(len(own)):
            places[owners[change]] += 1
        for rank in range(0 if keep_zeros else len(own)):
            if own[rank] > 0:
                break
            places[owners[_index(changes[rank])]] -= own[rank] == 0
        for owner in range(len(places)):
            places[owner], used = used, used + places[owner]
        for rank in range(len(own)):
            if keep_zeros or own[rank] != 0:
                at = _index(changes[rank])
                to = _index(places[owners[at]])
                places[owners[at]] += 1
                positive = weights[at] * (positive_in[at] == field)
                out[to, 0], out[to, 1], out[to, 2] = own[rank], weights[at] - positive, positive
