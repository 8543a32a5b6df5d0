"""Answers a question: the groups behind a rise in loss, what changed, and examples."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from monitor.config import Config, ModelConfig
from monitor.core.columns import Array
from monitor.explain.bins import Condition, Value
from monitor.explain.causes import FEWEST_PAIRS, clearest, find_causes, harmful, without
from monitor.explain.changes import Change, changed_fields
from monitor.explain.evidence import Kind, Scale
from monitor.explain.gathering import (
    Gathered,
    absent,
    field_names,
    gather,
    kept_columns,
    labelled,
    uncompared,
    without_labels,
)
from monitor.explain.losses import PairLoss, Subject, subject_of
from monitor.explain.question import Question, fit_to_archive
from monitor.explain.search import Candidate, Sample, members
from monitor.replay import Files
from monitor.replay.inputs import fit_to_files
from monitor.replay.pairs import Joined, join_pairs

EXAMPLES = 5
NO_LABELS = "changed_value"  # the metric when there are too few labels
_BEYOND_DOUBT = 50.0  # a cause with this score ends the search of other losses

Example = Mapping[str, Any]  # a prediction's fields, with its label


class Period(NamedTuple):
    first: int  # the times of its first and last pair
    last: int
    pairs: int
    value: float  # of the metric


class Group(NamedTuple):
    where: Mapping[str, Value]
    kind: Kind
    share: float  # of the rise
    pairs: int
    traffic: float  # its share of the pairs, by weight
    traffic_before: float
    value: float
    normal: float | None  # None if it had no pairs
    changed: Sequence[Change]  # within the group
    examples: Sequence[Example]


class Explanation(NamedTuple):
    model: ModelConfig
    metric: str
    series: Mapping[str, str]  # the metric's outcome or quantile
    weighted: bool
    worse: bool  # overall, by however little
    normal: Period
    period: Period
    fields: Sequence[str]  # those that vary, and so were searched
    groups: Sequence[Group]  # by share; a pair is counted in one of them at most
    changed: Sequence[Change]
    examples: Sequence[Example]  # the worst of the first group, or with no group of all
    sampled: float  # the share of ids that were read
    absent: Sequence[str]  # fields that were to be searched, but that no prediction has
    traced: Change | None = None  # with NO_LABELS, the value whose share stands in for the metric
    uncompared: Sequence[str] = ()  # with NO_LABELS, the fields that hold lists or maps


def explain(
    config: Config, model: ModelConfig, files: Files, question: Question, complete: bool = False
) -> Explanation:
    subject = subject_of(fit_to_files(model, files) if files.predictions else model, question)
    selection, sampled = question.selection(model), 1.0
    if config.archive and not files.predictions:
        selection, sampled = fit_to_archive(config, model, question)
    keep = functools.partial(kept_columns, model, question, subject)
    selection = selection._replace(sample=sampled)
    need_pairs = bool(files.feedback or files.outcomes)  # in the archive, they may be yet to come
    how = complete, need_pairs, subject.kind
    with join_pairs(config, model, files, selection, keep, *how) as joined:
        if not subject.losses or labelled(joined, question) < FEWEST_PAIRS:
            return _unlabelled(without_labels(joined, question), question, sampled)
        gathered = gather(joined, question)
        return _answer(gathered, _clearest_view(gathered, subject), sampled)


class _View(NamedTuple):
    loss: PairLoss
    sample: Sample
    places: Array
    broken: Sequence[Candidate]
    cause: Candidate | None  # the clearest in the other pairs
    score: float


def _clearest_view(gathered: Gathered, subject: Subject) -> _View:
    """The loss and scale that show causes best, or with no cause the first.

    No one loss shows everything. A moved threshold leaves log loss as it was, and scores that
    fall to zero improve most pairs of a rare class's model.
    """
    losses, broken = gathered.usable(subject.losses), gathered.broken(subject.output)
    best = None
    for wanted in losses:
        for loss, sample, places in gathered.samples(wanted):
            shown = harmful(sample, broken)
            cause, score = clearest(without(sample, shown)) or (None, 0.0)
            if best is None or (len(shown), score) > (len(best.broken), best.score):
                best = _View(loss, sample, places, shown, cause, score)
        if best and best.score > _BEYOND_DOUBT:
            break
    assert best
    return best


def _unlabelled(joined: Joined, question: Question, sampled: float) -> Explanation:
    """With no loss to go by, find the groups in which a field took on its new value."""
    inputs, outputs = field_names(joined.model), list(joined.model.spec.outputs)
    gathered = gather(joined, question, outputs)
    times, normal = gathered.times, gathered.normal
    # An input says more than the output that it moved, unless the incident is about an output.
    first = outputs if question.field and question.field not in inputs else inputs
    traced = min(
        changed_fields(list(gathered.fields), normal),
        key=lambda change: (change.field != question.field, change.field not in first),
        default=None,
    )
    hits, fields = np.zeros(len(times), np.float32), []
    for field in gathered.fields:
        if traced and field.name == traced.field:
            hits[field.matches(Condition(0, *traced.codes))] = 1
        elif field.name in inputs:
            fields.append(field)
    sample = Sample(fields, times, hits, Scale(hits, binary=True), normal)
    cause, score = (traced and clearest(sample)) or (None, 0.0)
    view = _View(PairLoss(NO_LABELS, lambda _: hits), sample, gathered.places, [], cause, score)
    found = _answer(gathered, view, sampled)._replace(traced=traced)
    if traced:
        return found
    return found._replace(examples=[], uncompared=uncompared(joined, [*inputs, *outputs]))


def _answer(gathered: Gathered, view: _View, sampled: float) -> Explanation:
    loss, sample, places, broken, first, _ = view
    total = sample.real_sums()

    def worst(mask: Array) -> list[dict[str, Any]]:
        rows = sample.normal + np.flatnonzero(mask[sample.normal :])
        losses = sample.losses[rows] * (1 if sample.weights is None else sample.weights[rows])
        count = min(len(rows), EXAMPLES)
        high = losses >= np.partition(losses, -count)[-count]
        # Of equally bad pairs, the newest are the surest to be part of the trouble.
        rows = rows[high][np.argsort(losses[high], kind="stable")[::-1][:count]]
        examples = gathered.examples(places[rows])
        if outcome := loss.labels.get("outcome"):
            for example, own in zip(examples, sample.losses[rows].tolist(), strict=True):
                example.setdefault(outcome, loss.value(own))
        return examples

    def period(times: Array, mean: Array) -> Period:
        return Period(int(times[0]), int(times[-1]), len(times), loss.value(float(mean)))

    causes = find_causes(sample, broken, first)
    groups = _ranked(sample, loss, causes, worst) if causes else []
    return Explanation(
        gathered.joined.model,
        loss.metric,
        loss.labels,
        sample.weights is not None,
        bool(total.loss / total.rows > total.normal),
        period(sample.times[: sample.normal], total.normal),
        period(sample.times[sample.normal :], total.loss / total.rows),
        [field.name for field in sample.fields],
        groups,
        changed_fields(list(gathered.fields), gathered.normal),
        groups[0].examples if groups else worst(np.ones(len(places), np.bool_)),
        sampled,
        absent(gathered.joined),
    )


def _ranked(
    sample: Sample,
    loss: PairLoss,
    causes: Sequence[Candidate],
    worst: Callable[[Array], Sequence[Example]],
) -> list[Group]:
    """A group's share is what it adds to the mean loss, over the rise in that mean.

    If other traffic improved meanwhile, the shares are scaled to add up to 1.
    """
    masks, free = [], np.ones(len(sample.times), np.bool_)
    for cause in causes:
        masks.append(members(sample.fields, cause.conditions) & free)
        free &= ~masks[-1]
    total, rest = sample.real_sums(), sample.real_sums(free)
    # Its loss beyond what the other traffic normally has, now less before.
    usual = rest.loss_before / max(rest.rows_before, np.asarray(1.0))
    added = [
        float(
            (own.loss - own.rows * usual) / total.rows
            - (own.loss_before - own.rows_before * usual) / total.rows_before
        )
        for own in (sample.real_sums(mask) for mask in masks)
    ]
    rise = max(float(total.loss / total.rows - total.normal), sum(a for a in added if a > 0))
    groups = [
        _group(sample, loss, cause, own / rise, worst(mask))
        for cause, mask, own in zip(causes, masks, added, strict=True)
        if own > 0 and mask[sample.normal :].any()
    ]
    return sorted(groups, key=lambda group: -group.share)


def _group(
    sample: Sample, loss: PairLoss, cause: Candidate, share: float, examples: Sequence[Example]
) -> Group:
    mask = members(sample.fields, cause.conditions)
    own, total = sample.real_sums(mask), sample.real_sums()
    rows, named = np.flatnonzero(mask), {c.field for c in cause.conditions}
    before = int(rows.searchsorted(sample.normal))
    others = [field[rows] for number, field in enumerate(sample.fields) if number not in named]
    return Group(
        {sample.fields[n].name: sample.fields[n].value(*codes) for n, *codes in cause.conditions},
        cause.kind,
        share,
        len(rows) - before,
        float(own.rows / total.rows),
        float(own.rows_before / total.rows_before),
        loss.value(float(own.loss / own.rows)),
        loss.value(float(own.normal)) if own.rows_before else None,
        changed_fields(others, before),
        examples,
    )
