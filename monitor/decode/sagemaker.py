"""Splits the response in a SageMaker capture into rows, however its container wrote them.

XGBoost's container joins a whole batch with commas on one line, with no line end. scikit-learn's
writes a bare JSON list, or CSV lines that all end. Others write `predictions`, or JSON Lines.
So `0.1,0.9` may be two rows or one. The captured request settles that, where there is one.
"""

import binascii
import csv
import math
from typing import Any

from monitor.decode.json_text import parse_text
from monitor.decode.objects import csv_cells, from_objects, to_objects
from monitor.decode.values import Values


def split_responses(captures: Values) -> Values:
    """A map for each `captureData`, with `rows` if they are clear.

    Otherwise it has `line`, the numbers as one row, and perhaps `batch`, each as its own row.
    """
    sides = map(captures.member, ("endpointOutput", "endpointInput"))
    columns = [to_objects(side.member(name)) for side in sides for name in ("data", "encoding")]
    return from_objects(list(map(_split, *columns)))


def _split(output: Any, encoding: Any, *request: Any) -> dict[str, Any] | None:
    rows, flat = _read(output, encoding)
    if not flat or len(rows) == 1:
        return {"rows": rows}
    inputs, one_input = _read(*request)
    requested = 1 if one_input else len(inputs or ())
    if requested == len(rows):
        return {"rows": rows}
    numbers = list(map(_number, rows))
    if requested == 1 or flat == "ended line":
        return {"rows": [rows]}
    if not any(number % 1 > 0 for number in numbers):  # classes
        return {"rows": rows}
    like_probabilities = len(rows) == 2 and math.isclose(sum(numbers), 1, abs_tol=1e-3)
    if like_probabilities or not all(map(_is_decimal, rows)):  # or a class and then its score
        return {"line": [rows]}
    return {"line": [rows], "batch": rows}


def _read(body: Any, encoding: Any) -> tuple[Any, str]:
    """The body's rows; or, if it is one flat sequence, its values and what kind of sequence."""
    try:
        if encoding == "BASE64":
            body = binascii.a2b_base64(body, strict_mode=True).decode()
        if isinstance(body, str) and body.lstrip()[:1] not in ("{", "["):
            lines = csv_cells(body.encode())
            if len(lines) != 1:
                return lines, ""
            return lines[0], "ended line" if body.endswith("\n") else "line"
    except (ValueError, TypeError, csv.Error):
        return None, ""
    if isinstance(body, str):
        whole = parse_text(body.encode())
        if whole is None:  # JSON Lines, or XGBoost's lists of probabilities joined by commas
            return parse_text(f"[{','.join(filter(str.strip, body.splitlines()))}]".encode()), ""
        body = whole
    if isinstance(body, dict):
        listed = body.get("predictions", body.get("instances", body))
        return listed if isinstance(listed, list) else [listed], ""
    if not isinstance(body, list):
        return None if body is None else [body], ""
    return body, "list" if body and not isinstance(body[0], list | dict) else ""


def _number(cell: Any) -> float:
    try:
        return float(cell)
    except (ValueError, TypeError, OverflowError):
        return math.nan


def _is_decimal(cell: Any) -> bool:
    if isinstance(cell, bytes):
        return not (cell.lstrip(b"-").isdigit() or math.isnan(_number(cell)))
    return isinstance(cell, float)
