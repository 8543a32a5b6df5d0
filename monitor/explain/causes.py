"""Picks the causes one at a time. Each is sought among the rows that no earlier one covers."""

from collections.abc import Sequence

import numpy as np

from monitor.core.columns import Array
from monitor.explain.evidence import Contrast, higher, shrunk
from monitor.explain.search import SAME_ROWS, Candidate, Sample, Search, members, overlap
from monitor.explain.vetting import Vetting

FEWEST_PAIRS = 20  # in each period
_ENOUGH = 5.0  # a cause's score: its evidence beyond the cost of the search
_WIDEN = 4.0  # the evidence from which rows beside a cause count as part of it
_NEEDED = 5.0  # the evidence that a second condition must have for what it leaves out
_MOST_CAUSES = 5
_VETTED_ROWS = 40_000_000  # over all candidates of a kind
_NESTED = 0.4  # two groups are rivals if this much of the smaller is in the larger


def without(sample: Sample, causes: Sequence[Candidate]) -> Sample:
    masks = [members(sample.fields, cause.conditions) for cause in causes]
    return sample.keep(~np.logical_or.reduce(masks)) if masks else sample


def harmful(sample: Sample, broken: Sequence[Candidate]) -> list[Candidate]:
    """Those of the groups with broken outputs whose loss is above their normal."""
    total = sample.real_sums()
    sums = (sample.real_sums(members(sample.fields, group.conditions)) for group in broken)
    return [
        group._replace(prior=float(sample.sums().normal))
        for group, own in zip(broken, sums, strict=True)
        if own.loss > own.rows * shrunk(own.rows_before, own.loss_before, total.normal)
    ]


def find_causes(
    sample: Sample, broken: Sequence[Candidate], first: Candidate | None
) -> list[Candidate]:
    """The `broken` groups, `first`, and then the clearest cause of what is left while any is."""
    causes = [*broken, first] if first else [*broken]
    while first and len(causes) < _MOST_CAUSES and (found := clearest(without(sample, causes))):
        causes.append(found[0])
    for cause in causes[:-1]:
        others = [other for other in causes if other is not cause]
        if _redundant(sample, cause, others, cause in broken):
            causes.remove(cause)
    return causes


def clearest(sample: Sample) -> tuple[Candidate, float] | None:
    """The cause with the highest score, and that score."""
    if min(sample.normal, len(sample.times) - sample.normal) < FEWEST_PAIRS:
        return None
    search, vetting = Search(sample), Vetting(sample)
    most = min(max(_VETTED_ROWS // len(sample.times), 4), 16)
    hopeful = {c for c in search.candidates(most) if c.score > _ENOUGH}
    scores = {c: vetting.score(c) for c in sorted(hopeful)}
    # Scores say which are causes. Among those, raw evidence says best where a cause ends.
    passed = [candidate for candidate, score in scores.items() if score > _ENOUGH]
    if not passed:
        return None
    best = max(passed, key=scores.__getitem__)
    near = [
        c
        for c in passed
        if (c.kind == "more") == (best.kind == "more") and _nested(sample, c, best) > _NESTED
    ]
    chosen = max(near, key=lambda c: c.score)
    if chosen.kind == "new":  # "in DE on iOS" says more than "where `amount` is missing"
        later = [field[sample.normal :] for field in sample.fields]
        alike = (c for c in passed if c.kind == "worse" and overlap(later, c, chosen) > SAME_ROWS)
        chosen = max(alike, key=lambda c: c.score, default=chosen)
    return _widened(sample, chosen), scores[best]


def _nested(sample: Sample, one: Candidate, other: Candidate) -> float:
    """The rows in both groups as a share of those in the smaller."""
    masks = [members(sample.fields, c.conditions)[sample.normal :] for c in (one, other)]
    return np.count_nonzero(masks[0] & masks[1]) / min(map(np.count_nonzero, masks))


def _redundant(sample: Sample, cause: Candidate, others: Sequence[Candidate], broken: bool) -> bool:
    """Whether it stood out only for the rows that it shares with the other causes."""
    free = ~np.logical_or.reduce([members(sample.fields, other.conditions) for other in others])
    inside = members(sample.fields, cause.conditions)
    if cause.kind == "more" or not (inside & ~free)[sample.normal :].any():
        return False
    if broken:
        return bool((~free)[sample.normal :][inside[sample.normal :]].mean() > SAME_ROWS)
    own = Contrast(sample.sums(inside & free), sample.sums(free), sample.scale.binary, cause.prior)
    return bool(own.evidence(cause.kind) < cause.cost)


def _widened(sample: Sample, cause: Candidate) -> Candidate:
    """Drop a condition if the rows that it leaves out are no better, or also got much worse."""
    if len(cause.conditions) < 2 or cause.kind == "more":
        return cause
    inside = members(sample.fields, cause.conditions)
    own, total = sample.sums(inside), sample.sums()
    group = Contrast(own, total, sample.scale.binary, cause.prior)
    best, most = cause, _WIDEN
    for condition in cause.conditions:
        rest = sample.sums(members(sample.fields, [condition]) & ~inside)
        others = Contrast(rest, group.rest, sample.scale.binary, total.normal)
        if higher(own.rows, group.mean, rest.rows, others.mean, sample.scale.binary) < _NEEDED:
            return cause._replace(conditions=(condition,))
        evidence = max(others.evidence("worse"), others.evidence("new"))
        if evidence > most and _rise(others) > _rise(group) / 4:
            best, most = cause._replace(conditions=(condition,)), float(evidence)
    return best


def _rise(contrast: Contrast) -> Array:
    return np.asarray(contrast.mean - contrast.risen(contrast.mean_before))
