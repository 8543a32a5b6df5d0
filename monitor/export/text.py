"""Escapes users' text and formats numbers for display."""

import math
import re

from monitor.catalogue.entry import Unit

_DURATIONS = (("d", 86_400), ("h", 3_600), ("min", 60))
# Text that a spreadsheet would run as a formula. Signed numbers are harmless.
_FORMULA = re.compile(r"(?![-+]?\d+(\.\d+)?\Z)(\s*[-+=@]|[\t\r\n])")
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")  # all but tabs and line ends


def encodable(text: str) -> str:
    """Escape lone surrogates, which JSON can carry and UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def printable(text: str) -> str:
    """Escape characters that could control a terminal, break a line or hide text."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def inert_cell(text: str) -> str:
    r"""A CSV cell that neither a spreadsheet nor a terminal acts on. JSON in it stays valid.

    >>> inert_cell("=1+1"), inert_cell("\x1b[2J")
    ("'=1+1", '\\u001b[2J')
    """
    text = _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    return f"'{text}" if _FORMULA.match(text) else text


def format_value(value: float, unit: Unit = "number", more_digits: int = 0) -> str:
    """About four significant digits, without ever rounding a value to 0 or up to 1.

    >>> format_value(0.91234, "ratio"), format_value(1234567.8), format_value(5400, "seconds")
    ('0.912', '1,234,568', '1.5 h')
    >>> format_value(0.9998), format_value(0.999996), format_value(1.0)
    ('0.9998', '0.999996', '1.000')
    """
    size = abs(value)
    if unit == "seconds":
        name, length = next((pair for pair in _DURATIONS if size >= pair[1]), ("s", 1))
        return f"{round(value / length, 1 + more_digits):g} {name}"
    if size >= 1e12 or 0 < size < 1e-4:
        return f"{value:.{3 + more_digits}g}"
    if unit in ("count", "flag") and value == int(value):
        return f"{value:,.0f}"
    magnitude = math.floor(math.log10(float(f"{size:.3g}"))) if size else -1
    decimals = max(0, (2 if size < 1 and magnitude else 3) - magnitude)
    if 1e-9 < 1 - size < 1e-3:
        decimals = -math.floor(math.log10(1 - size) + 1e-6)
    return f"{value:,.{decimals + more_digits}f}"
