"""Rewrites numbers and times from local notations into the plain ones that the decoder reads.

A file settles on one decimal mark and one order of day and month, by the first cell that can be
read in only one way. A cell that fits no notation is left as it is, for the decoder to reject.
"""

from collections.abc import Callable

import polars as pl

from monitor.core.errors import MonitorError
from monitor.core.tables import Wanted

_NO_VALUE = ["na", "n/a", "#n/a", "null", "none", "\\n", "-"]
_DECORATION = r"^[$€£¥] ?| ?[$€£¥%]$"
_NUMBER = r"^[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?$"  # noqa: E501, RUF001
_LEDGER_NEGATIVE = r"^(?:\([$€£¥]?(.+)\)|(.+)-)$"  # (3.5) or 3.5-
_OTHER_MARK = {".": ",", ",": "."}

_ISO = (
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?(?:Z|[-+][0-9:]{5})?$"
)
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-2]\d|3[01])(?:T?([0-2]\d)([0-5]\d)([0-5]\d)Z?)?$"
_DATE = r"""(?ix) ^ (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?
    (?<a>\d{4}|\d{1,2}|[a-z]{3,9}) (?:st|nd|rd|th)? (?<mark>[-/.\s]) \s*
    (?<b>\d{1,2}|[a-z]{3,9}) (?:st|nd|rd|th)? [-/.,\s]+
    (?<c>\d{4}|\d{1,2})
    (?: (?:T|,?\s+) (?<hour>\d{1,2}) : (?<minute>\d\d) (?: :(?<second>\d\d(?:[.,]\d+)?) )?
        \s* (?:(?<half>[ap])\.?m\.?)?
        \s* (?:z|utc|gmt)? (?:(?<zone>[-+]\d\d) :? (?<zone_minute>\d\d)?)? (?:\s+utc)? )? $"""
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_SPREADSHEET_DAYS = (36_526, 54_789)  # the years 2000 to 2049, counted as spreadsheets do
_ISO_FIX = "write times like 2024-02-01T13:30:00Z"

Position = Callable[[int], str]


class Notation:
    """How one file writes numbers and times."""

    def __init__(self, wanted: Wanted | None, point_is_decimal: bool) -> None:
        self._roles = wanted.roles if wanted else {}
        self._point_is_decimal = point_is_decimal
        self._mark: str | None = None
        self._day_first: bool | None = None
        self._first_batch = True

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
            elif roles[column.name] == "any" and _mostly_numbers(column.drop_nulls().head(100)):
                changed.append(self._numbers(column, position))
        self._first_batch = False
        return frame.with_columns(changed)

    @property
    def _reads_points(self) -> bool:
        return self._mark == "." or (self._mark is None and self._point_is_decimal)

    def _numbers(self, cells: pl.Series, position: Position) -> pl.Series:
        if self._reads_points and _as_floats(cells).dtype == pl.Float64:
            return cells
        cells = cells.set(cells.str.to_lowercase().is_in(_NO_VALUE), None)
        bare = _bare(cells)
        mark = self._mark or _find_mark([cells]) or self._assume_mark(cells, position)
        digits = bare.str.replace_all(f"[{_OTHER_MARK[mark]} '’]", "").str.replace(",", ".")  # noqa: RUF001
        digits = (digits + "e-2").zip_with(cells.str.contains("%", literal=True), digits)
        return digits.zip_with(_fits(bare, mark), cells)

    def _assume_mark(self, cells: pl.Series, position: Position) -> str:
        """The point, unless a cell such as 1,234 could have either a fraction or thousands."""
        doubtful = "," if self._point_is_decimal else "[.,]"
        bare = _bare(cells)
        rows = (bare.str.contains(doubtful) & _fits(bare, ",")).arg_true()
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
        if epoch.dtype != pl.String and not first.str.contains(_COMPACT).all():
            if self._first_batch and epoch.is_between(*_SPREADSHEET_DAYS).all():
                row = epoch.is_not_null().arg_true()[0]
                doubt = "is either a spreadsheet's day number or seconds since 1970"
                raise _ambiguous(cells, row, position, doubt, _ISO_FIX)
            return whole if epoch is whole else cells  # a float would lose digits
        spaced = cells.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6").str.strip_suffix(" ::")
        parts = spaced.str.extract_groups(_DATE).struct.unnest()
        iso = parts.select(_iso(self._order(parts, cells, position))).to_series()
        return iso.fill_null(cells.str.replace(r"^(\d+),(\d+)$", "$1.$2")).alias(cells.name)

    def _order(self, parts: pl.DataFrame, cells: pl.Series, position: Position) -> bool:
        """Whether the day comes first in a date such as 01/02/2024."""
        if self._day_first is None:
            a, b = (parts[part].cast(pl.Int32, strict=False) for part in "ab")
            in_doubt = (a <= 31) & b.is_not_null()
            # Nobody writes the month first with dots.
            day_first = in_doubt & (b <= 12) & ((a > 12) | (parts["mark"] == "."))
            clear = (day_first | (in_doubt & (a <= 12) & b.is_between(13, 31))).arg_true()
            if len(clear):
                self._day_first = day_first[clear[0]]
            elif len(rows := (in_doubt & (a != b) & (a <= 12) & (b <= 12)).arg_true()):
                doubt = "has either the day or the month first"
                raise _ambiguous(cells, rows[0], position, doubt, _ISO_FIX)
        return bool(self._day_first)


def _ambiguous(
    cells: pl.Series, row: int, position: Position, doubt: str, fix: str
) -> MonitorError:
    return MonitorError(f"{position(row)}: {cells[row]!r} in column {cells.name!r} {doubt}; {fix}")


def _as_floats(cells: pl.Series) -> pl.Series:
    """The numbers, or the cells as they are if any is not a plain number."""
    numbers = cells.cast(pl.Float64, strict=False)
    return numbers if numbers.null_count() == cells.null_count() else cells


def _bare(cells: pl.Series) -> pl.Series:
    usual = cells.str.replace_many(["\u2212", "\u00a0", "\u202f"], ["-", " ", " "])
    signed = usual.str.replace(_LEDGER_NEGATIVE, "-$1$2") if _in_ledger_style(usual) else usual
    return signed.str.replace_all(_DECORATION, "")


def _in_ledger_style(cells: pl.Series) -> bool:
    return bool((cells.str.ends_with(")") | cells.str.ends_with("-")).any())


def _fits(bare: pl.Series, mark: str) -> pl.Series:
    return bare.str.contains(_NUMBER.format(mark=mark, group=_OTHER_MARK[mark]))


def _mostly_numbers(cells: pl.Series) -> bool:
    bare = _bare(cells)
    return 2 * (_fits(bare, ".") | _fits(bare, ",")).sum() > len(cells)


def _find_mark(columns: list[pl.Series]) -> str | None:
    """The decimal mark of most of the cells that could have no other."""
    for rows in (1000, None):
        votes = 0
        for column in columns:
            bare = _bare(column.filter(column.str.contains_any([".", ","])).slice(0, rows))
            votes += int(_fits(bare, ".").sum()) - int(_fits(bare, ",").sum())
        if votes:
            return "." if votes > 0 else ","
    return None


def _iso(day_first: bool) -> pl.Expr:
    """ISO 8601 text from the groups of `_DATE`, or null where they make no date."""

    def month(part: pl.Expr) -> pl.Expr:
        numbers = {name: str(number) for number, name in enumerate(_MONTHS, 1)}
        return part.str.to_lowercase().str.head(3).replace(numbers).str.zfill(2)

    a, b, c = map(pl.col, "abc")
    year_first = a.str.contains(r"^\d{4}$")
    month_second = b.str.contains(r"^\D") | (a.str.contains(r"^\d") & day_first)
    year = pl.when(c.str.len_bytes() == 2).then("20" + c).otherwise(c)
    date = (
        pl.when(year_first)
        .then(pl.format("{}-{}-{}", a, month(b), c.str.zfill(2)))
        .when((pl.col("mark") == "-") & (c.str.len_bytes() < 4) & b.str.contains(r"^\d"))
        .then(None)  # 24-01-02 could start with the year too
        .when(month_second)
        .then(pl.format("{}-{}-{}", year, month(b), a.str.zfill(2)))
        .otherwise(pl.format("{}-{}-{}", year, month(a), b.str.zfill(2)))
    )
    hour, half = pl.col("hour").cast(pl.Int32, strict=False), pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    return pl.format(
        "{}T{}:{}:{}{}:{}",
        date,
        hour.fill_null(0).cast(pl.String).str.zfill(2),
        pl.col("minute").fill_null("00"),
        pl.col("second").fill_null("00").str.replace(",", "."),
        pl.col("zone").fill_null("+00"),
        pl.col("zone_minute").fill_null("00"),
    )
