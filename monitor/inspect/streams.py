"""A sample as one stream's settings read it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.config import Config, ModelConfig, StreamConfig
from monitor.core.columns import Array
from monitor.core.tables import FileBatch
from monitor.core.times import NEVER, wall_clock
from monitor.decode import Decoder
from monitor.inspect.fields import SeenField, survey
from monitor.inspect.samples import Origin


class RejectGroup(NamedTuple):
    reason: str
    detail: str
    table: int
    rows: Array  # those in the first table that has any


class SampledStream:
    def __init__(
        self, config: Config, model: ModelConfig, label: str, settings: StreamConfig, origin: Origin
    ) -> None:
        self.config, self.model, self.label = config, model, label
        self.settings, self.origin = settings, origin
        self._decoder = self._decoder_for([settings])
        self.tables, self.complete = origin.sample(self._decoder.columns)
        self.batches = [table.decode(self._decoder, wall_clock())[0] for table in self.tables]
        self.accepted = sum(len(batch.events) for batch in self.batches)
        self.filtered = sum(batch.filtered for batch in self.batches)
        self.rejects: dict[str, RejectGroup] = {}  # by detail, as are the counts
        self.rejected = Counter[str]()
        for table, batch in enumerate(self.batches):
            for reason, detail, rows in batch.rejects:
                self.rejects.setdefault(detail, RejectGroup(reason, detail, table, rows))
                self.rejected[detail] += len(rows)
        self.total = self.accepted + self.filtered + self.rejected.total()

    def texts(self, field: str) -> Iterator[str]:
        """How each event that has the field spells it, rejected events too."""
        for table in self.tables:
            yield from (text for _, text in self._decoder.spellings(table.rows, field)[0] if text)

    def texts_of(self, group: RejectGroup, field: str) -> list[str]:
        rows = set(group.rows.tolist())
        [found] = self._decoder.spellings(self.tables[group.table].rows, field)
        return [text for row, text in found if text and row in rows]

    def ids_at(self, paths: Sequence[str]) -> dict[str, set[str]]:
        """The ids that the stream would have if they were read from each of these paths."""
        found: dict[str, set[str]] = {path: set() for path in paths}
        if paths:
            settings = [self.settings.model_copy(update={"fields": {"id": p}}) for p in paths]
            decoder = self._decoder_for(settings)
            for table in self._whole:
                for path, rows in zip(paths, decoder.spellings(table.rows, "id"), strict=True):
                    found[path].update(text for _, text in rows if text)
        return found

    @cached_property
    def fields(self) -> dict[str, SeenField]:
        """All that is in the messages that `where` keeps, or in every one if it keeps none."""
        batches, kept = [table.rows for table in self._whole], []
        for batch in batches:
            if rows := [row for row, _ in self._decoder.spellings(batch, "id")[0]]:
                kept.append(batch[np.unique(rows)])
        return survey(kept or batches, self.config, self.settings)

    @cached_property
    def _whole(self) -> list[FileBatch]:
        return self.origin.sample(None).tables

    def _decoder_for(self, settings: Sequence[StreamConfig]) -> Decoder:
        streams = [(self.model, self.label, one) for one in settings]
        return Decoder(self.config, streams, from_files=self.origin.is_file)


def gather(streams: Sequence[SampledStream], column: str) -> Array:
    """A numeric column of every accepted event; NaN where a batch lacks it."""
    events = [batch.events for stream in streams for batch in stream.batches]
    return np.concatenate([[], *(e.columns.get(column, np.full(len(e), np.nan)) for e in events)])


class Matches(NamedTuple):
    """The answers whose id is among the predictions'. Rows count accepted events."""

    answers: Array
    predictions: Array  # the first prediction of each
    delays: Array  # of those that have times


def meet(predictions: Sequence[SampledStream], answers: Sequence[SampledStream]) -> Matches:
    (ids, times), (answer_ids, answer_times) = _keys(predictions), _keys(answers)
    distinct, first = np.unique(ids, return_index=True)
    met = np.flatnonzero(np.isin(answer_ids, distinct))
    rows = first[np.searchsorted(distinct, answer_ids[met])]
    timed = (times[rows] > NEVER) & (answer_times[met] > NEVER)
    return Matches(met, rows, (answer_times[met] - times[rows])[timed])


def _keys(streams: Sequence[SampledStream]) -> tuple[Array, Array]:
    events = [batch.events for stream in streams for batch in stream.batches]
    # Half of the hash tells a sample's ids apart.
    ids = np.concatenate([np.empty(0, np.uint64), *(e.ids[:, 0] for e in events)])
    return ids, np.concatenate([np.empty(0, np.int64), *(e.times for e in events)])
