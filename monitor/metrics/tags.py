"""Multilabel metrics. An item is a pair, and each of its tags is a yes-or-no decision."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from monitor.catalogue.quality import describe, gauge, headline
from monitor.core.columns import OTHER, Array, ClassLists, Columns, SparseProbabilities
from monitor.core.views import WindowViews
from monitor.metrics import intervals, scores
from monitor.metrics.decisions import LABEL_SHARE, of_decided, read_matrix
from monitor.metrics.metric import Measured, MetricSet, shared, where
from monitor.metrics.scores import Sides, Sweep
from monitor.native.compiled import kernel, read_only
from monitor.stats import tables
from monitor.stats.accumulators import Accumulator, ChangeBatch
from monitor.stats.tables import UNPOOLED, Table
from monitor.stats.totals import Totals
from monitor.stats.updates import Itemised, SparseHistogram, Sum, Update

METRICS = MetricSet()
HAS_SCORES = "has_scores"  # a column, since an empty map scores every tag as the lowest
_AVERAGES = [{"average": name} for name in ("macro", "micro", "weighted")]

# fmt: off
describe(
    "Multilabel classification",
    headline("exact_match", "Exact match", "ratio",
             "The share of items whose predicted tags are just those of the label.",
             better="higher", use="When an item is only usable if all its tags are right.",
             misleads="With many tags it is near 0 for a good model."),
    gauge("hamming_loss", "Hamming loss", "ratio",
          "The share of wrong decisions over all items and tags. The tags are `classes`, or else "
          "those that the window's pairs name.", better="lower",
          use="When every wrong tag costs the same.",
          misleads="With many rare tags it is near 0 for a model that predicts none."),
    gauge("item_f1", "F1 by item", "ratio",
          "The mean of each item's own F1. An item with no tags, and none predicted, scores 1.",
          better="higher", use="To count each item once, however many tags it has.",
          misleads="Many items without tags lift it."),
    gauge("class_roc_auc", "ROC AUC by tag", "ratio", "ROC AUC of one tag's scores.",
          labels=("class",), better="higher",
          absent="All the items with scores have the tag, or none has.",
          use="To tell a bad threshold from bad scores.", misleads="It is noisy for a rare tag."),
)
# fmt: on


def among(tags: ClassLists, others: ClassLists) -> Array:
    """For each tag in `tags.flat`, whether its row of `others` has it too."""
    found = np.empty(len(tags.codes.values), np.bool_)
    mine = read_only(tags.codes.offsets), tags.codes.values.astype(np.int64)
    theirs = read_only(others.codes.offsets), others.flat.places(tags.names)
    _find_shared(*mine, *theirs, np.full(len(tags.names) + 1, -1), found)
    return found


@kernel
def _find_shared(
    offsets: Array, codes: Array, other_offsets: Array, others: Array, last: Array, found: Array
) -> None:
    """`last` keeps the last row of `others` that had each code, and has a spare place for -1."""
    for row in range(len(offsets) - 1):
        for at in range(other_offsets[row], other_offsets[row + 1]):
            last[others[at]] = row
        for at in range(offsets[row], offsets[row + 1]):
            found[at] = last[codes[at]] == row


class Counts(NamedTuple):
    """Of tags, for each item; or their weight, by row of the totals and tag."""

    hits: Array
    labelled: Array
    predicted: Array

    def mixed(self, name: str) -> Array:
        """What precision, recall or F1 divides the hits by."""
        share = LABEL_SHARE[name]
        return share * self.labelled + (1 - share) * self.predicted


def item_counts(columns: Columns, hit: Array | None = None) -> Counts:
    predicted, label = columns["prediction"], columns["label"]
    hit = among(predicted, label) if hit is None else hit
    hits = np.bincount(predicted.owners[hit], minlength=len(label))
    return Counts(hits, label.codes.lengths, predicted.codes.lengths)


def item_f1(counts: Counts) -> Array:
    mixed = counts.mixed("f1")
    return np.where(mixed > 0, counts.hits / mixed.clip(0.5), 1.0)


@shared
def _hit(batch: ChangeBatch) -> Array:
    return among(batch.columns["prediction"], batch.columns["label"])


def _by_tag(
    batch: ChangeBatch, field: str, tags: ClassLists, keep: Array | slice = slice(None)
) -> Iterator[Update]:
    """The weight, and the squared weight, of the items that have each tag."""
    if not len(rows := tags.owners[keep]):
        return
    numbers = batch.numbers_of(tags.flat[keep])
    cells, weights = batch.class_cells(numbers, numbers), batch.weights.take(rows)
    if "weight" not in batch.columns:
        yield Itemised(rows, Sum((field, f"{field}_squared"), weights, cells))
    else:
        yield Itemised(rows, Sum(field, weights, cells))
        yield Itemised(rows, Sum(f"{field}_squared", weights * abs(weights), cells))


def _tags(batch: ChangeBatch) -> Iterator[Update]:
    predicted, hit = batch.columns["prediction"], _hit(batch)
    yield from _by_tag(batch, "hits", predicted, hit)
    yield from _by_tag(batch, "labelled", batch.columns["label"])
    yield from _by_tag(batch, "predicted", predicted)


def _items(batch: ChangeBatch) -> Iterator[Update]:
    counts = item_counts(batch.columns, _hit(batch))
    hits, labelled, predicted = counts
    yield from batch.weigh()
    yield Sum("exact", batch.weights * ((hits == labelled) & (hits == predicted)))
    yield Sum("f1", batch.weights * item_f1(counts))
    # An item's tags go wrong together, so intervals take their variance from whole items.
    squared = batch.weights * abs(batch.weights)
    for name in LABEL_SHARE:
        doubled = (2 * counts.mixed(name)).astype(np.int64)
        yield Sum(f"{name}_product", squared * (hits * doubled))
        yield Sum(f"{name}_square", squared * (doubled * doubled))
    yield Sum("hits_square", squared * (hits * hits))


def _given(batch: ChangeBatch) -> SparseProbabilities | None:
    given = batch.columns.get("probabilities")
    return None if given is None else given.sparse()


def _scored(batch: ChangeBatch) -> Iterator[Update]:
    if HAS_SCORES not in batch.columns:
        return
    known, label = batch.columns[HAS_SCORES], batch.columns["label"]
    yield from batch.weigh(where=known)
    yield from _by_tag(batch, "labelled", label, known[label.owners])
    if (given := _given(batch)) is not None and len(given.scores):
        if not batch.model.classes:
            yield from _by_tag(batch, "scored", given.classes)
        positive = among(given.classes, label).view(np.int8)
        yield SparseHistogram(given, batch.weights, positive, "tag:")


def _with_squares(*fields: str) -> list[str]:
    return [*fields, *(f"{field}_squared" for field in fields)]


ITEMS = Accumulator("items", of_decided(_items))
TAGS = Accumulator("tags", of_decided(_tags), by_class=_with_squares(*Counts._fields))
SCORED = Accumulator("tag_scores", _scored, _with_squares("labelled", "scored"), "tag:")


def _weights(totals: Totals, field: str) -> Array:
    return read_matrix(totals, field).hits


@shared
def _counts(tags: Totals) -> Counts:
    return Counts(*(_weights(tags, field) for field in Counts._fields))


def _size(totals: Totals) -> Array:
    """The effective number of items, as a column."""
    return np.asarray(totals.sum("weight") ** 2 / totals.sum("weight_squared"))[:, None]


def _tag_labels(totals: Totals, values: Array) -> Measured:
    names = totals.classes
    return Measured(values[:, : len(names)], labels=[{"class": name} for name in names])


def of_each_tag(name: str, tags: Totals) -> Measured:
    return _tag_labels(tags, _counts(tags).hits / _counts(tags).mixed(name))


def averaged(name: str, tags: Totals, items: Totals) -> Measured:
    """Macro, micro and weighted, with the delta method's variances."""
    counts, share = _counts(tags), LABEL_SHARE[name]
    mixed, seen = counts.mixed(name), counts.labelled + counts.predicted > 0
    inverse = np.where(mixed > 0, 1 / mixed, 0)
    each, micro = counts.hits * inverse, counts.hits.sum(axis=1) / mixed.sum(axis=1)

    # The sum of the squared residuals `hit - score * mixed`, over each tag's decisions.
    hits, labelled, predicted = (_weights(tags, f"{field}_squared") for field in Counts._fields)
    wrong = share**2 * (labelled - hits) + (1 - share) ** 2 * (predicted - hits)

    def residuals(score: Array) -> Array:
        return np.asarray((1 - score) ** 2 * hits + score**2 * wrong)

    together = items.sum("hits_square") - micro * items.sum(f"{name}_product")
    together = (together + micro**2 * items.sum(f"{name}_square") / 4).clip(0)
    # How much the tags' varying together widens the micro average is taken to hold for the others.
    widening = np.fmax(together / residuals(micro[:, None]).sum(axis=1), 1)
    values, variances, slack = [], [], []
    squares = Counts(hits, labelled, predicted).mixed(name)
    for weighted, parts in enumerate((seen * 1.0, counts.labelled)):
        parts = parts / parts.sum(axis=1, keepdims=True)
        values.append((parts * each).sum(axis=1).clip(0, 1))
        variances.append(widening * ((parts * inverse) ** 2 * residuals(each)).sum(axis=1))
        thin = intervals.thin_share(parts, mixed, squares)
        slack.append(thin * (not weighted or name != "recall"))  # weighted recall is the micro one
    slack.insert(1, np.zeros(len(micro)))
    values.insert(1, micro.clip(0, 1))
    variances.insert(1, together / mixed.sum(axis=1) ** 2)
    result = intervals.bounded(np.column_stack(values), np.column_stack(variances), _size(items))
    return intervals.widened(result._replace(labels=_AVERAGES), np.column_stack(slack))


for _name in LABEL_SHARE:
    METRICS.add(_name, TAGS, ITEMS)(partial(averaged, _name))
    METRICS.add(f"class_{_name}", TAGS)(partial(of_each_tag, _name))


@METRICS.add("exact_match", ITEMS)
def exact_match(items: Totals) -> Measured:
    return intervals.proportion(*map(items.sum, ("exact", "weight", "weight_squared")))


@METRICS.add("item_f1", ITEMS)
def mean_item_f1(items: Totals) -> Array:
    return np.asarray(items.sum("f1") / items.sum("weight"))


@METRICS.add("hamming_loss", TAGS, ITEMS, SCORED)
def hamming_loss(tags: Totals, items: Totals, scored: Totals) -> Array:
    hits, labelled, predicted = _counts(tags)
    named = (labelled + predicted + _weights(scored, "scored") > 0).sum(axis=1)
    wrong = (labelled + predicted - 2 * hits).sum(axis=1).clip(0)
    return np.asarray(wrong / items.sum("weight") / (len(tags.model.spec.classes) or named))


class _Ranked(NamedTuple):
    table: Table
    sides: Sides
    swept: Sweep


@shared
def _by_each_tag(scored: Totals) -> _Ranked:
    names = scored.classes or [""]
    weights, squares = _weights(scored, "labelled"), _weights(scored, "labelled_squared")
    named = (weights + _weights(scored, "scored") > 0) | bool(scored.model.classes)
    named &= [name != OTHER for name in names]  # retired tags have no sketch
    whole = [scored.sum(field)[:, None] * named for field in ("weight", "weight_squared")]
    sides = Sides.of(weights * named, squares, *whole)
    table = scored.histograms([f"tag:{name}" for name in names])
    table = scores.with_lowest(table, sides, scored.model.lowest_score)
    return _Ranked(table, sides, scores.sweep(table, sides))


@METRICS.add("class_roc_auc", SCORED)
def roc_auc_of_each_tag(scored: Totals) -> Measured:
    return _tag_labels(scored, _by_each_tag(scored).swept.auc)


@METRICS.add("roc_auc", SCORED)
def roc_auc(scored: Totals) -> Measured:
    table, sides, swept = _by_each_tag(scored)
    averages = scores.averaged_area(swept, sides)
    # The micro average ranks all decisions together. Those of one item are not independent, so
    # its interval counts no more of them than there are items.
    pooled = tables.merge([table.with_keys(table.keys // sides.positives.shape[1])], UNPOOLED)
    items = _size(scored)
    sums = [np.nansum(side, axis=1, keepdims=True) for side in sides]
    whole = Sides(sums[0], sums[1], np.minimum(sums[2], items), np.minimum(sums[3], items))
    micro = scores.area(scores.sweep(pooled, whole), whole)
    value, lower, upper = (
        np.insert(np.asarray(both), 1, np.ravel(np.asarray(own)), axis=1)
        for both, own in zip(averages[:3], micro[:3], strict=True)
    )
    return Measured(where(items > 0, value), lower, upper, _AVERAGES)


def views(totals: Totals) -> WindowViews:
    table, sides, _ = _by_each_tag(totals.of(SCORED))
    return WindowViews({}, *scores.curves_of(table, sides, totals.classes))
