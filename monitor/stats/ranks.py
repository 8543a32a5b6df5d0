"""How good each served list is."""

from collections.abc import Sequence

import numpy as np

from monitor.core.columns import Array, Columns, Lists, spans
from monitor.core.compiled import kernel

RANK_METRICS = ("mrr", "ndcg", "map", "hit_rate", "precision_at", "recall_at")
_FEWEST_PLACES = 64  # in a table this empty, an item that is not judged seldom meets one that is


def score_lists(columns: Columns, cutoffs: Sequence[int | None]) -> Array:
    """Scores by cut-off (None is the whole list), then `RANK_METRICS`, then pair."""
    items, judged = columns["items"], columns["judged"]
    offsets, judged_offsets = (np.array(lists.offsets, np.int64) for lists in (items, judged))
    gains, relevance = np.zeros(len(items.values)), np.array(columns["relevance"].values, float)
    places = np.empty(4 * judged.lengths.max(initial=0) + _FEWEST_PLACES, np.int64)
    served, known = (np.require(lists.values, np.uint64, ["C", "W"]) for lists in (items, judged))
    _match(served, offsets, known, judged_offsets, relevance, places, gains)
    ideal = _best_first(Lists(judged_offsets, relevance))
    longest = max(items.lengths.max(initial=0), len(places))
    discounts = 1 / np.log2(np.arange(longest) + 2)
    scores = np.zeros((len(cutoffs), len(RANK_METRICS), len(items)))
    for cutoff, out in zip(cutoffs, scores, strict=True):
        _score(gains, offsets, ideal, judged_offsets, discounts, min(cutoff or 0, 2**62), out)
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
def _match(
    items: Array,
    offsets: Array,
    judged: Array,
    judged_offsets: Array,
    relevance: Array,
    places: Array,
    gains: Array,
) -> None:
    """Give each item its highest relevance, once in `relevance` and once in `gains`."""
    for pair in range(len(offsets) - 1):
        first, end = judged_offsets[pair], judged_offsets[pair + 1]
        if first == end:
            continue
        size = _FEWEST_PLACES
        while size < 2 * (end - first):
            size *= 2
        for place in range(size):
            places[place] = -1
        for index in range(first, end):
            place = _place(judged[index], judged, places, size - 1)
            if places[place] < 0:
                places[place] = index
            grade, relevance[index] = relevance[index], 0.0
            relevance[places[place]] = max(relevance[places[place]], grade)
        for index in range(offsets[pair], offsets[pair + 1]):
            found = places[_place(items[index], judged, places, size - 1)]
            if found >= 0 and relevance[found] > 0:
                gains[index] = relevance[found]
                relevance[found] = -relevance[found]  # marks it as credited
        for index in range(first, end):
            relevance[index] = abs(relevance[index])


@kernel
def _score(
    gains: Array,
    offsets: Array,
    ideal: Array,
    ideal_offsets: Array,
    discounts: Array,
    cutoff: int,
    out: Array,
) -> None:
    for pair in range(len(offsets) - 1):
        relevant, best = 0, 0.0
        for rank in range(ideal_offsets[pair + 1] - ideal_offsets[pair]):
            grade = ideal[ideal_offsets[pair] + rank]
            relevant += grade > 0
            if rank < cutoff or not cutoff:
                best += grade * discounts[rank]
        length = offsets[pair + 1] - offsets[pair]
        hits, gained, precisions = 0, 0.0, 0.0
        for rank in range(min(length, cutoff or length) if relevant else 0):
            if gains[offsets[pair] + rank] > 0:
                hits += 1
                gained += gains[offsets[pair] + rank] * discounts[rank]
                precisions += hits / (rank + 1)
                if hits == 1:
                    out[0, pair] = 1 / (rank + 1)
        if hits:
            out[1, pair] = gained / best
            out[2, pair] = precisions / min(relevant, cutoff or relevant)
            out[3, pair] = 1.0
            out[4, pair] = hits / (cutoff or length)
            out[5, pair] = hits / relevant
