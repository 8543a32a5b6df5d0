"""Lists and maps as Python and NumPy print them, which is how pandas writes them to CSV."""

import ast
import contextlib
import json
import re
from typing import Any

_LONGEST = 2**18  # Python's parser takes some hundred bytes of memory for each byte of text
# A value, and the spaces after it if another value follows. NumPy prints no commas. A quote that
# is never closed takes the rest of the text, so that nothing is scanned twice.
_VALUE = re.compile(
    r"""(b?'(?:[^'\\]|\\.)*'?|b?"(?:[^"\\]|\\.)*"?|[\w.+-]+|\])(\s+(?=['"\w.+\[-]))?""", re.DOTALL
)
_WRAPPERS = re.compile(r"array|tensor|(np|numpy)\.(str_|bool_?|u?int\d+|float\d+)")


def parse_literal(text: str) -> list[Any] | dict[Any, Any] | None:
    """None for anything else, such as an array that NumPy has shortened with `...`.

    >>> parse_literal("['a' 'b c']"), parse_literal("{'a': np.float32(0.5)}")
    (['a', 'b c'], {'a': 0.5})
    """
    if len(text) <= _LONGEST:
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            parsed = _parse(text)
            return parsed if isinstance(parsed, list | dict) else None
    return None


def _parse(text: str) -> Any:
    if '"' not in text and "\\" not in text:
        with contextlib.suppress(ValueError):  # the usual case, and far quicker
            return json.loads(text.replace("'", '"'))
    separated = _VALUE.sub(lambda found: found[1] + "," * bool(found[2]), text)
    return _value(ast.parse(separated.strip(), mode="eval").body)


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return list(map(_value, items))
        case ast.Dict(keys, contents):
            return dict(zip(map(_value, keys), map(_value, contents), strict=True))
        case ast.Call(function, [argument]) if _WRAPPERS.fullmatch(ast.unparse(function)):
            return _value(argument)
        case ast.Name("nan" | "inf" as name):
            return float(name)
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand)
        case ast.Constant(str() | bytes() | int() | float() | None as value):
            return value
    raise ValueError("not a literal")
