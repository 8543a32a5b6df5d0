"""How good each served list is."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from monitor.core.columns import Array, Columns, Lists, spans
from monitor.native.compiled import kernel, read_only
from monitor.native.intrinsics import prefetch

RANK_METRICS = ("mrr", "ndcg", "map", "hit_rate", "precision_at", "recall_at")
_PRECISION = RANK_METRICS.index("precision_at")
_AHEAD = 8
_SHORT = 32  # items, up to which reading them all is quicker than a branch that cannot be predicted
_FEWEST_PLACES = 32  # in a table this empty, an item that is not judged seldom meets one that is


def score_lists(columns: Columns, cutoffs: Sequence[int | None]) -> list[list[Array]]:
    """Scores by cut-off (None is the whole list), then `RANK_METRICS`, then pair."""
    items, judged = columns["items"], columns["judged"]
    served, known = ((read_only(c.values), read_only(c.offsets)) for c in (items, judged))
    relevance = np.array(columns["relevance"].values, float)
    places = np.empty(4 * judged.lengths.max(initial=0) + _FEWEST_PLACES, np.int64)
    hits, ranks = np.zeros(len(items), np.int64), np.empty(len(relevance), np.int64)
    gains = np.empty(len(relevance))
    _match(*served, *known, relevance, places, hits, ranks, gains)
    ideal = _best_first(Lists(judged.offsets, relevance))
    lengths = items.lengths
    discounts = 1 / np.log2(np.arange(max(lengths.max(initial=0), len(places))) + 2)
    longest = max(lengths.max(initial=0), judged.lengths.max(initial=0))

    @cache
    def at(cutoff: int) -> list[Array]:
        out = np.zeros((len(RANK_METRICS), len(items)))
        _score(lengths, known[1], hits, ranks, gains, ideal, discounts, cutoff, out)
        return list(out)

    scores = []
    for cutoff in (min(cutoff or 0, 2**62) for cutoff in cutoffs):
        # A cut-off that no list passes changes only what precision is divided by.
        scores.append(at(cutoff if cutoff < longest else 0).copy())
        if cutoff and cutoff >= longest:
            scores[-1][_PRECISION] = hits / cutoff
    return scores


def _best_first(relevance: Lists) -> Array:
    """Each list in falling order. Most already are, being clicks of equal relevance."""
    values = relevance.values
    rises = np.flatnonzero(values[1:] > values[:-1]) + 1
    owners = relevance.offsets.searchsorted(rises, "right") - 1
    unsorted = np.unique(owners[relevance.offsets[owners] != rises])
    lengths = relevance.lengths[unsorted]
    places = spans(relevance.offsets[unsorted], lengths)
    values[places] = values[places[np.lexsort((-values[places], unsorted.repeat(lengths)))]]
    return values


@kernel
def _place(item: int, judged: Array, places: Array, mask: int) -> int:
    """The item's place in a hash table of indexes into `judged`, or the free one for it."""
    place = np.int64((item * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(33)) & mask
    while places[place] >= 0 and judged[places[place]] != item:
        place = (place + 1) & mask
    return int(place)


@kernel
def _rank_of(item: int, listed: Array) -> int:
    """Where it first is, or the length of the list."""
    found = len(listed)
    for start in range(0, len(listed), _SHORT):
        for rank in range(start, min(start + _SHORT, len(listed))):
            found = min(found, rank if listed[np.uint64(rank)] == item else len(listed))
        if found < len(listed):
            break
    return found


@kernel
def _match(
    items: Array, offsets: Array, judged: Array, judged_offsets: Array, relevance: Array,
    places: Array, hits: Array, ranks: Array, gains: Array,
) -> None:  # fmt: skip
    """Give each judged item its highest relevance once, and find the relevant ones in the list.

    A pair's `hits` have their ranks and gains from its first judged item's index on.
    """
    for pair in range(len(offsets) - 1):
        first, end = judged_offsets[pair], judged_offsets[pair + 1]
        prefetch(items, offsets[min(pair + _AHEAD, len(offsets) - 1)])
        if end - first == 1 and relevance[first] > 0:  # one click needs no table
            listed = items[offsets[pair] : offsets[pair + 1]]
            ranks[first], gains[first] = _rank_of(judged[first], listed), relevance[first]
            hits[pair] = ranks[first] < len(listed)
        if end - first <= 1:
            continue
        size = _FEWEST_PLACES
        while size < 2 * (end - first):
            size *= 2
        for place in range(size):
            places[place] = -1
        relevant = found = 0
        for index in range(first, end):
            place = _place(judged[index], judged, places, size - 1)
            grade, relevance[index] = relevance[index], 0.0
            if places[place] < 0:
                places[place] = index
            relevant += grade > 0 and relevance[places[place]] == 0
            relevance[places[place]] = max(relevance[places[place]], grade)
        for rank in range(offsets[pair + 1] - offsets[pair]):
            if found == relevant:
                break
            index = places[_place(items[offsets[pair] + rank], judged, places, size - 1)]
            if index >= 0 and relevance[index] > 0:
                ranks[first + found], gains[first + found] = rank, relevance[index]
                relevance[index] = -relevance[index]  # marks it as credited
                found += 1
        hits[pair] = found
        for index in range(first, end):
            relevance[index] = abs(relevance[index])


@kernel
def _score(
    lengths: Array, offsets: Array, hits: Array, ranks: Array, gains: Array, ideal: Array,
    discounts: Array, cutoff: int, out: Array,
) -> None:  # fmt: skip
    for pair in range(len(lengths)):
        first, relevant, best = offsets[pair], 0, 0.0
        for rank in range(offsets[pair + 1] - first):
            relevant += ideal[first + rank] > 0
            if rank < cutoff or not cutoff:
                best += ideal[first + rank] * discounts[rank]
        counted, gained, precisions = 0, 0.0, 0.0
        for hit in range(first, first + hits[pair]):
            if ranks[hit] < cutoff or not cutoff:
                counted += 1
                gained += gains[hit] * discounts[ranks[hit]]
                precisions += counted / (ranks[hit] + 1)
        if counted:
            out[0, pair] = 1 / (ranks[first] + 1)
            out[1, pair] = gained / best
            out[2, pair] = precisions / min(relevant, cutoff or relevant)
            out[3, pair] = 1.0
            out[4, pair] = counted / (cutoff or lengths[pair])
            out[5, pair] = counted / relevant
