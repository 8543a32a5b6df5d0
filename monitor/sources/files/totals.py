"""Finds the rows of totals and averages that end a table saved from a spreadsheet."""

from __future__ import annotations

import logging
import math
import re
from collections import defaultdict

from monitor.core.columns import Array, offsets_of
from monitor.core.lazy import pl
from monitor.sources.files.chunks import Chunk

log = logging.getLogger(__name__)

_CAPTION = r"(?:grand |sub-?)?totals?|sum|summe|gesamt|average|avg|mean|median|overall"
_MOST_ROWS = 4  # of totals
_FEWEST_ABOVE = 5  # for a row with no caption; fewer could add up by chance


class Totals:
    """Follows one file. A total is captioned as one, or holds the sum of each column of numbers."""

    def __init__(self, name: str, separator: str) -> None:
        self._name, self._rows = name, 0
        self._sums: dict[str, float] = defaultdict(float)
        gap = re.escape(separator)
        # The caption is the line's first text, and only numbers follow it.
        pattern = rf'[{gap} "]*({_CAPTION}):?[ "]*{gap}(?:[^a-z]|(?<=\d)e|#[a-z/]+)*'
        self._captioned = re.compile(pattern.encode(), re.IGNORECASE)

    def rows_before(self, frame: pl.DataFrame, lines: Array, chunk: Chunk) -> int:
        """How many of the chunk's rows come before the totals. `lines` has each row's number."""
        rows = len(frame)
        if chunk.last:
            rows = self._before_captions(lines, chunk)
        amounts = [column[:rows] for column in frame if column.dtype == pl.Float64]
        self._rows += rows
        for column in amounts:
            self._sums[column.name] += float(column.sum())
        may_be_sums = chunk.last and rows and len(amounts) > 1 and self._rows > _FEWEST_ABOVE
        if may_be_sums and all(map(self._ends_in_sum, amounts)):
            rows -= 1
        for line in lines[rows:]:
            log.warning("%s line %d is a total, and is left out", self._name, line)
        return rows

    def _before_captions(self, lines: Array, chunk: Chunk) -> int:
        rows, lengths = len(lines), chunk.lengths[len(chunk.lengths) - chunk.data.count(b"\n") :]
        offsets = offsets_of(lengths)
        while rows > max(len(lines) - _MOST_ROWS, 0) and lines[rows - 1] >= chunk.first_line:
            start, end = offsets[lines[rows - 1] - chunk.first_line :][:2]
            found = self._captioned.fullmatch(chunk.data, start, end)
            # "average" may be a class, or "total" a series. Then earlier rows have it too.
            if not found or chunk.data.find(found[1], 0, start) >= 0:
                break
            rows -= 1
        return rows

    def _ends_in_sum(self, column: pl.Series) -> bool:
        last = column[-1]
        return bool(last) and math.isclose(2 * last, self._sums[column.name], rel_tol=1e-3)
