"""A list of items, judged by the clicks or grades that come within the wait.

Columns, all Lists: `items` has uint64 item hashes in the order served, `judged` has those of the
feedback, where an item may repeat, and `relevance` has a float64 for each judged item.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from monitor.core.columns import Array, Columns, Lists, offsets_of, spans
from monitor.core.events import FEEDBACK
from monitor.core.losses import Field, Scores, Watched
from monitor.core.tables import Role
from monitor.decode.events import ColumnDraft
from monitor.decode.fields import Fields
from monitor.decode.values import LIST, MAP, NESTED, NULL, Values
from monitor.metrics import ranking, unlabelled
from monitor.stats.ranks import RANK_METRICS, score_lists
from monitor.tasks.base import TaskSpec


class Ranking(TaskSpec):
    keys = ("k",)
    outputs = {"items": "text"}
    list_fields = ("items", "label")
    gathered = {"judged": np.uint64, "relevance": np.float64}
    label_columns = tuple(gathered)
    metric_sets = (ranking.METRICS, unlabelled.NUMBERS)
    lead = "model_ndcg"
    shown = ("model_ndcg", "model_mrr")

    def label_fields(self, stream: str) -> Mapping[str, Role]:
        return {"item": "text", _judged(stream): "text", "relevance": "number"}

    def label_alternatives(self, stream: str) -> list[str]:
        return ["item", _judged(stream)]

    def read_prediction(self, fields: Fields, columns: ColumnDraft) -> None:
        fields.require(items=(values := fields.collection("items")))
        fields.reject(~values.are(LIST), "items", "wrong_type", "is not a list")
        offsets = offsets_of(values.lengths(LIST))
        columns["items"] = Lists(offsets, _item_hashes(fields, "items", values.items(), offsets))

    def read_feedback(self, fields: Fields, columns: ColumnDraft) -> Array:
        name = _judged(fields.mapping.label)
        one, many = fields.get("item"), fields.collection(name)
        if fields.mapping.needs_label:
            fields.require(**{"item": one, name: many})
        if name == "label":  # a prediction's own label may be one item
            scalars = np.flatnonzero(~many.are(NESTED | NULL) & one.are(NULL))
            one = one.put(scalars, many[scalars])
        else:
            fields.reject(~many.are(NESTED | NULL), name, "wrong_type", "is not a list or a map")
        single = ~one.are(NULL)
        lengths = many.lengths(NESTED) + single
        offsets = offsets_of(lengths)
        given = fields.get("relevance")
        relevance = np.repeat(
            np.where(given.are(NULL), 1, fields.numbers("relevance", given, 0)), lengths
        )
        judged = np.empty(offsets[-1], np.uint64)
        judged[offsets[1:][single] - 1] = _item_hashes(fields, "item", one)[single]
        if many.seen & LIST:
            sizes = many.lengths(LIST)
            judged[spans(offsets[:-1], sizes)] = _item_hashes(
                fields, name, many.items(), offsets_of(sizes)
            )
        if many.seen & MAP:
            sizes, (items, grades) = many.lengths(MAP), many.entries()
            places, inner = spans(offsets[:-1], sizes), offsets_of(sizes)
            judged[places] = _item_hashes(fields, name, items, inner)
            relevance[places] = fields.numbers(name, grades, 0, offsets=inner)
        columns["judged"], columns["relevance"] = Lists(offsets, judged), Lists(offsets, relevance)
        labelled: Array = single | many.are(NESTED)
        return labelled

    def output(self, columns: Columns) -> Array:
        lengths: Array = columns["items"].lengths * 1.0
        return lengths

    def watched(self) -> Watched:
        return Watched((Scores("ndcg", self._ndcg),), (Field("items", _list_lengths),))

    def _ndcg(self, columns: Columns) -> Array:
        return score_lists(columns, self.model.k[:1])[0][RANK_METRICS.index("ndcg")]

    def custom_arguments(self, pair: Mapping[str, Any], wants_labels: bool) -> tuple[Any, Any]:
        judged = sorted(zip(pair["judged"], pair["relevance"], strict=True))
        return dict(judged), pair["items"]  # the highest relevance comes last


def _list_lengths(columns: Columns) -> Array:
    """An empty list counts as a missing output."""
    lengths = columns["items"].lengths
    return np.where(lengths > 0, lengths, np.nan)


def _judged(stream: str) -> str:
    """The field that lists relevant items. On a prediction, `items` is the list served."""
    return "items" if stream == FEEDBACK else "label"


def _item_hashes(fields: Fields, name: str, items: Values, offsets: Array | None = None) -> Array:
    return np.ascontiguousarray(fields.hashes(name, items, offsets)[:, 0])


TASK = Ranking
