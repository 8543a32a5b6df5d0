"""Settles how one file writes numbers and times, and rewrites them in plain notation.

A file has one decimal mark and one order of day and month, shown by the cells that can be read in
only one way. A cell that fits no notation is left as it is, for the decoder to reject.
"""

from __future__ import annotations

from collections.abc import Callable

from monitor.core.errors import MonitorError
from monitor.core.lazy import pl
from monitor.core.notation import COMPACT_DATE, NO_VALUE, TimeNotation, plain_numbers
from monitor.core.tables import Wanted

# NaN is left for the decoder, which treats it as it does in JSON.
_NO_NUMBER = sorted({mark.lower() for mark in NO_VALUE} - {"nan"} | {"-"})
_ISO = (
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?(?:Z|[-+][0-9:]{5})?$"
)
_SPREADSHEET_DAYS = (36_526, 54_789)  # the years 2000 to 2049, counted as spreadsheets do
_ISO_FIX = "write times like 2024-02-01T13:30:00Z"

Position = Callable[[int], str]


class Notation:
    """How one file writes numbers and times."""

    def __init__(self, wanted: Wanted | None, point_is_decimal: bool) -> None:
        self._roles = wanted.roles if wanted else {}
        self._point_is_decimal = point_is_decimal
        self._mark: str | None = None
        self._dates = TimeNotation()
        self._first_batch = True
        self._words: set[str] = set()  # columns that are known to hold text

    def standardise(self, frame: pl.DataFrame, position: Position) -> pl.DataFrame:
        texts = [column for column in frame if column.dtype == pl.String]
        roles = {column.name: self._roles.get(column.name, "any") for column in texts}
        numbers = [column for column in texts if roles[column.name] == "number"]
        changed = [_as_floats(column) for column in numbers]
        if not self._reads_points or any(column.dtype == pl.String for column in changed):
            self._mark = self._mark or _find_mark(numbers)
            changed = [_as_floats(self._numbers(column, position)) for column in numbers]
        for column in texts:
            if roles[column.name] == "time":
                changed.append(self._times(column, position))
            elif roles[column.name] == "any" and self._has_numbers(column):
                changed.append(self._numbers(column, position))
        self._first_batch = False
        return frame.with_columns(changed)

    def _has_numbers(self, column: pl.Series) -> bool:
        """The test has a high fixed cost, so a column that fails it is not tested again."""
        if column.name in self._words or not len(first := column.drop_nulls().head(100)):
            return False
        if not (found := _mostly_numbers(first)) and not first.is_in(sorted(NO_VALUE)).any():
            self._words.add(column.name)
        return found

    @property
    def _reads_points(self) -> bool:
        return self._mark == "." or (self._mark is None and self._point_is_decimal)

    def _numbers(self, cells: pl.Series, position: Position) -> pl.Series:
        if self._reads_points and _as_floats(cells).dtype == pl.Float64:
            return cells
        cells = cells.set(cells.str.to_lowercase().is_in(_NO_NUMBER), None)
        mark = self._mark or _find_mark([cells]) or self._assume_mark(cells, position)
        return plain_numbers(cells, mark).fill_null(cells)

    def _assume_mark(self, cells: pl.Series, position: Position) -> str:
        """The point, unless a cell such as 1,234 could have either a fraction or thousands."""
        doubtful = "," if self._point_is_decimal else "[.,]"
        rows = (cells.str.contains(doubtful) & _fits(cells, ",")).arg_true()
        if len(rows):
            doubt = "has either a fraction or a thousands separator"
            fix = "save numbers without thousands separators, with commas between cells"
            raise _ambiguous(cells, rows[0], position, doubt, fix)
        return "."

    def _times(self, cells: pl.Series, position: Position) -> pl.Series:
        first = cells.drop_nulls().head(100)
        if first.str.contains(_ISO).all() and cells.str.contains(_ISO).all():
            return cells
        whole = cells.cast(pl.Int64, strict=False)
        epoch = whole if whole.null_count() == cells.null_count() else _as_floats(cells)
        if epoch.dtype != pl.String and not first.str.contains(COMPACT_DATE).all():
            if self._first_batch and epoch.is_between(*_SPREADSHEET_DAYS).all():
                row = epoch.is_not_null().arg_true()[0]
                doubt = "is either a spreadsheet's day number or seconds since 1970"
                raise _ambiguous(cells, row, position, doubt, _ISO_FIX)
            return whole if epoch is whole else cells  # a float would lose digits

        def stop(row: int) -> None:
            doubt = "has either the day or the month first"
            raise _ambiguous(cells, row, position, doubt, _ISO_FIX)

        iso = self._dates.to_iso(cells, stop)
        return iso.fill_null(cells.str.replace(r"^(\d+),(\d+)$", "$1.$2")).alias(cells.name)


def _ambiguous(
    cells: pl.Series, row: int, position: Position, doubt: str, fix: str
) -> MonitorError:
    return MonitorError(f"{position(row)}: {cells[row]!r} in column {cells.name!r} {doubt}; {fix}")


def _as_floats(cells: pl.Series) -> pl.Series:
    """The numbers, or the cells as they are if any is not a plain number."""
    numbers = cells.cast(pl.Float64, strict=False)
    return numbers if numbers.null_count() == cells.null_count() else cells


def _fits(cells: pl.Series, mark: str) -> pl.Series:
    return plain_numbers(cells, mark).is_not_null()


def _mostly_numbers(cells: pl.Series) -> bool:
    return 2 * (_fits(cells, ".") | _fits(cells, ",")).sum() > len(cells)


def _find_mark(columns: list[pl.Series]) -> str | None:
    """The decimal mark of most of the cells that could have no other."""
    for rows in (1000, None):
        votes = 0
        for column in columns:
            marked = column.filter(column.str.contains_any([".", ","])).slice(0, rows)
            votes += int(_fits(marked, ".").sum()) - int(_fits(marked, ",").sum())
        if votes:
            return "." if votes > 0 else ","
    return None
