"""A sample as one stream's settings read it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from monitor.config import Config, ModelConfig, StreamConfig
from monitor.core.columns import Array, offsets_of
from monitor.core.tables import FileBatch
from monitor.core.times import wall_clock
from monitor.decode import Decoder
from monitor.decode.parsed import Parsed
from monitor.inspect import names
from monitor.inspect.fields import SeenField, survey
from monitor.inspect.samples import Origin

# One path, or those of a composite id.
Source = str | tuple[str, ...]

_SURVEYED = 3000
_OF_A_RARE_CLASS = 20
_SEARCHED_FOR_RARE = 6


class RejectGroup(NamedTuple):
    reason: str
    detail: str
    table: int
    rows: Array  # those in the first table that has any


class SampledStream:
    """Rows are numbered through all of the sample's tables."""

    def __init__(
        self, config: Config, model: ModelConfig, label: str, settings: StreamConfig, origin: Origin
    ) -> None:
        self.config, self.model, self.label = config, model, label
        self.settings, self.origin = settings, origin
        self._decoder = self._decoder_for([settings])
        self._columns: dict[Source, Array] = {}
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
        for parsed in self._parsed:
            yield from filter(None, parsed.spellings(field))

    def cells(self, field: str) -> list[Any]:
        """The field of each event, rejected events too."""
        return [cell for parsed in self._parsed for cell in parsed.objects(field)]

    @cached_property
    def ids(self) -> list[str]:
        """Of the same events. A batch's first row has the id of its request."""
        return [text.removesuffix(", 0") for own in self._parsed for text in own.spellings("id")]

    def has(self, field: str) -> bool:
        if any(self.texts(field)):
            return True
        return any(isinstance(cell, list | dict) for cell in self.cells(field))

    def texts_of(self, group: RejectGroup, field: str) -> list[str]:
        parsed = self._parsed[group.table]
        return list(filter(None, parsed.spellings(field)[np.isin(parsed.rows, group.rows)]))

    def columns_at(self, sources: Sequence[Source]) -> list[Array]:
        """Each row's text at each source, spelled as an id. "" for none, or if it is filtered."""
        if new := [source for source in dict.fromkeys(sources) if source not in self._columns]:
            paths = (source if isinstance(source, str) else list(source) for source in new)
            settings = [self.settings.model_copy(update={"fields": {"id": p}}) for p in paths]
            decoder, starts = self._decoder_for(settings), _starts(self._whole)
            self._columns |= {source: np.full(starts[-1], "", object) for source in new}
            for start, table in zip(starts, self._whole, strict=False):
                for source, parsed in zip(new, decoder.parse(table.rows), strict=True):
                    self._columns[source][start + parsed.rows] = parsed.spellings("id")
        return [self._columns[source] for source in sources]

    @cached_property
    def accepted_rows(self) -> Array:
        """The row of each accepted event."""
        placed = zip(_starts(self.tables), self.batches, strict=False)
        return np.concatenate([np.empty(0, int), *(at + batch.events.rows for at, batch in placed)])

    @cached_property
    def surveyed_rows(self) -> Array:
        return np.union1d(self._some_rows, self.rare_rows)

    @cached_property
    def _some_rows(self) -> Array:
        """Of the rows that `where` keeps, or of all if it keeps none."""
        starts = _starts(self._whole)
        kept = np.zeros(starts[-1], np.bool_)
        for start, table in zip(starts, self._whole, strict=False):
            kept[start + self._decoder.parse(table.rows)[0].rows] = True
        return spread(np.flatnonzero(kept) if kept.any() else np.arange(starts[-1]))

    @cached_property
    def rare_rows(self) -> Array:
        """Some rows of each rare class, which a random choice of rows could miss."""
        rows = self._some_rows
        rare = rows[:0]
        if len(rows) < _SURVEYED:
            return rare
        few = [f for f in self.survey(rows).values() if 0 < len(f.texts) <= _OF_A_RARE_CLASS]
        few.sort(key=lambda f: (not f.says(names.TRUTH | names.LABEL), len(f.texts)))
        for column in self.columns_at([found.path for found in few[:_SEARCHED_FOR_RARE]]):
            counts = Counter(column[rows])
            for text in sorted(set(column) - {""})[: 5 * _OF_A_RARE_CLASS]:
                if counts[text] < _OF_A_RARE_CLASS:
                    rare = np.union1d(rare, np.flatnonzero(column == text)[:_OF_A_RARE_CLASS])
        return rare

    @cached_property
    def fields(self) -> dict[str, SeenField]:
        return self.survey(self.surveyed_rows)

    def survey(self, rows: Array) -> dict[str, SeenField]:
        """The fields of these rows, which must be in rising order."""
        starts = _starts(self._whole)
        pieces = np.split(rows, np.searchsorted(rows, starts[1:-1]))
        placed = zip(self._whole, starts, pieces, strict=False)
        batches = [table.rows[piece - start] for table, start, piece in placed if len(piece)]
        return survey(batches, self.config, self.settings)

    @cached_property
    def _parsed(self) -> list[Parsed]:
        return [self._decoder.parse(table.rows)[0] for table in self.tables]

    @cached_property
    def _whole(self) -> list[FileBatch]:
        return self.origin.sample(None).tables

    def _decoder_for(self, settings: Sequence[StreamConfig]) -> Decoder:
        streams = [(self.model, self.label, one) for one in settings]
        return Decoder(self.config, streams, from_files=self.origin.is_file)


def spread(rows: Array) -> Array:
    """Enough of the rows to survey. Every nth would miss one of two versions that take turns."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:_SURVEYED])


def _starts(tables: Sequence[FileBatch]) -> Array:
    return offsets_of(np.array([len(table.rows) for table in tables], int))
