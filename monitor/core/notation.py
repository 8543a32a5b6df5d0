"""Numbers and times as people and their tools write them, rewritten in plain notation.

Every format goes through these functions, so a value means the same in all of them.
"""

from __future__ import annotations

from collections.abc import Callable

from monitor.core.lazy import pl

# What R, pandas, databases and spreadsheets write for no value. None of them is over 8 bytes.
NO_VALUE = frozenset(
    [
        *("NA", "N/A", "n/a", "<NA>", "NaN", "nan", "-nan", "NaT", "None"),
        *("NULL", "Null", "null", "(null)", "\\N"),
        *("#N/A", "#NA", "#VALUE!", "#DIV/0!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
    ]
)

_DECORATION = r"^[$€£¥] ?| ?[$€£¥%]$"
_NUMBER = r"^[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?$"  # noqa: E501, RUF001
_LEDGER_NEGATIVE = r"^(?:\([$€£¥]?(.+)\)|(.+)-)$"  # (3.5) or 3.5-
_OTHER_MARK = {".": ",", ",": "."}

COMPACT_DATE = (
    r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-2]\d|3[01])(?:T?([0-2]\d)([0-5]\d)([0-5]\d)Z?)?$"
)
_DATE = r"""(?ix) ^ (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?
    (?<a>\d{4}|\d{1,2}|[a-z]{3,9}) (?:st|nd|rd|th)? (?<mark>[-/.\s]) \s*
    (?<b>\d{1,2}|[a-z]{3,9}) (?:st|nd|rd|th)? [-/.,\s]+
    (?<c>\d{4}|\d{1,2})
    (?: (?:T|:|,?\s+) (?<hour>\d{1,2}) : (?<minute>\d\d) (?: :(?<second>\d\d(?:[.,]\d+)?) )?
        \s* (?:(?<half>[ap])\.?m\.?)?
        \s* (?:z|utc|gmt)? (?:(?<zone>[-+]\d\d) :? (?<zone_minute>\d\d)?)? )? $"""
# Each turns another tool's layout into one that `_DATE` reads.
_REWRITES = (
    (COMPACT_DATE, "$1-$2-$3 $4:$5:$6"),
    (" ::$", ""),
    # A zone's name adds nothing to an offset: Java's [Europe/Paris], JavaScript's (CET), Go's CET.
    (r"(:\d\d(?:\.\d+)? ?(?:GMT)?(?:Z|[-+]\d\d:?\d\d))(?:\[.+\]| \(.+\)| [A-Z]{3,5})$", "$1"),
    (r"^(\w{3} \w{3} +\d+) ([\d:]+(?: \w{3})?) (\d{4})$", "$1 $3 $2"),  # `date` puts the year last
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]


def plain_numbers(cells: pl.Series, mark: str) -> pl.Series:
    """The cells that are numbers with this decimal mark, in plain digits. The rest are null.

    >>> plain_numbers(pl.Series(["$1,234.5", "(25%)", "1,5"]), ".").to_list()
    ['1234.5', '-25e-2', None]
    """
    bare = _bare(cells)
    fits = bare.str.contains(_NUMBER.format(mark=mark, group=_OTHER_MARK[mark]))
    digits = bare.str.replace_all(f"[{_OTHER_MARK[mark]} '’]", "").str.replace(",", ".")  # noqa: RUF001
    digits = (digits + "e-2").zip_with(cells.str.contains("%", literal=True), digits)
    return digits.set(~fits.fill_null(False), None)


def unambiguous_numbers(cells: pl.Series) -> pl.Series:
    """Floats for the cells that have one value, whichever mark is the decimal one."""
    point, comma = (plain_numbers(cells, mark).cast(pl.Float64, strict=False) for mark in ".,")
    return point.fill_null(comma).set((point != comma).fill_null(False), None)


def _bare(cells: pl.Series) -> pl.Series:
    usual = cells.str.replace_many(["\u2212", "\u00a0", "\u202f"], ["-", " ", " "])
    signed = usual.str.replace(_LEDGER_NEGATIVE, "-$1$2") if _in_ledger_style(usual) else usual
    return signed.str.replace_all(_DECORATION, "")


def _in_ledger_style(cells: pl.Series) -> bool:
    return bool((cells.str.ends_with(")") | cells.str.ends_with("-")).any())


class TimeNotation:
    """Reads the dates of one input.

    A file's first date that can be read in only one way, such as 13/02/2024, settles whether the
    day or the month comes first. On a topic nothing settles it, since such dates would be read
    late in a month and then not after a restart early in the next.
    """

    def __init__(self, settles_order: bool = True) -> None:
        self._settles_order = settles_order
        self._day_first: bool | None = None

    def to_iso(
        self, cells: pl.Series, on_doubt: Callable[[int], None] = lambda row: None
    ) -> pl.Series:
        """ISO 8601 text, or null. `on_doubt` is told the first row whose order is not settled.

        >>> TimeNotation().to_iso(pl.Series(["13/2/24 1:30 PM", "soon"])).to_list()
        ['2024-02-13T13:30:00+00:00', None]
        """
        for pattern, replacement in _REWRITES:
            cells = cells.str.replace(pattern, replacement)
        parts = cells.str.extract_groups(_DATE).struct.unnest()
        a, b = (parts[part].cast(pl.Int32, strict=False) for part in "ab")
        two_ways = ((a <= 31) & b.is_not_null()).fill_null(False)
        dotted = parts["mark"] == "."  # nobody writes the month first with dots
        if self._day_first is None and self._settles_order:
            day_first = two_ways & (b <= 12) & ((a > 12) | dotted)
            clear = (day_first | (two_ways & (a <= 12) & b.is_between(13, 31))).arg_true()
            if len(clear):
                self._day_first = day_first[clear[0]]
        iso = parts.select(_iso(self._day_first is not False)).to_series()
        if self._day_first is not None:
            return iso
        if self._settles_order:
            two_ways &= (a != b) & (a <= 12) & (b <= 12)
        in_doubt = (two_ways & ~dotted).fill_null(False)
        if in_doubt.any():
            on_doubt(in_doubt.arg_true()[0])
        return iso.set(in_doubt, None)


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
