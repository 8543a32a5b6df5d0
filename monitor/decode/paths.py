"""The paths that `fields`, `where` and `rows` are written in."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

from monitor.config.base import unknown
from monitor.core.errors import ConfigError

ELAPSED = "$elapsed"
ANY = "$any"  # in `where`: any value at all
PAYLOAD, KEY, HEADER, ROW, INDEX = "$", "$key", "$header", "$row", "$index"
FUNCTIONS = (
    *("json", "csv", "base64", "tensor", "only", "class", "score", "positive"),
    *("connect", "sagemaker"),
)

_ORIGIN = re.compile(r"\$header\.[^\[]+?(?=$|\[|\.\w+\(\))|\$\w*")
_STEP = re.compile(
    r"""\.(?P<call>\w+)\(\)
      | \.(?P<member>[^.\[\]]+)
      | \[(?: "(?P<quoted>[^"]*)" | (?P<item>-?\d{1,9}) | (?P<each>\*) | (?P<own>\$index)
            | (?P<find>[^=\]]+=[^\]]*) )\]""",
    re.VERBOSE,
)


class Step(NamedTuple):
    action: str  # a group of `_STEP`
    argument: str


_CONNECT = Step("call", "connect")


class Path(NamedTuple):
    origin: str
    steps: tuple[Step, ...] = ()

    @property
    def per_row(self) -> bool:
        """Whether the value differs between the rows of one message."""
        return self.origin in (ROW, INDEX) or any(step.action == "own" for step in self.steps)

    @property
    def reads_list(self) -> bool:
        """Whether it takes the message itself for a list."""
        return self.origin == PAYLOAD and not self.members and _CONNECT not in self.steps[:1]

    @property
    def members(self) -> list[str]:
        """The names that lead into the payload, up to the first step of another kind."""
        names = []
        for step in self.steps if self.origin == PAYLOAD else ():
            if step.action != "member":
                break
            names.append(step.argument)
        return names


# Paths to try in turn: the first that has a value gives it.
Alternatives: TypeAlias = tuple[Path, ...]
# The members to read of a map, each with its own projection. None is everything.
Projection: TypeAlias = dict[str, Any] | None


def parse_alternatives(text: str, root: Alternatives = ()) -> Alternatives:
    """Paths that do not start with `$` start at `root`, if there is one.

    >>> [path.members for path in parse_alternatives("a.b | c[0]")]
    [['a.b'], ['a', 'b'], ['c[0]'], ['c']]
    """
    paths = (
        Path(start.origin, start.steps + path.steps)
        for part in map(str.strip, text.split(" | "))
        for path in _parse(part)
        for start in (root if root and not _ORIGIN.match(part) else [Path(path.origin)])
    )
    return tuple(dict.fromkeys(paths))


def _parse(text: str) -> list[Path]:
    if not (named := _ORIGIN.match(text)):
        # A flat column may be named `a.b` or `price [usd]`, so the text is first taken as it is.
        literal = Path(PAYLOAD, (Step("member", text),))
        steps = _steps(text if text.startswith("[") else f".{text}")
        return [literal] if steps is None else [literal, Path(PAYLOAD, steps)]
    origins = (PAYLOAD, KEY, f"{HEADER}.NAME", ROW, INDEX)
    if named[0] not in origins and not named[0].startswith(f"{HEADER}."):
        raise ConfigError(str(unknown("start of a path", named[0], origins)))
    if (steps := _steps(text[named.end() :])) is None:
        raise ConfigError(f"{text!r} is not a path; write one like $row.scores[0]")
    return [Path(named[0], steps)]


def _steps(text: str) -> tuple[Step, ...] | None:
    steps, at = [], 0
    while at < len(text):
        if not (match := _STEP.match(text, at)) or not (action := match.lastgroup):
            return None
        if action == "call" and match[action] not in FUNCTIONS:
            raise ConfigError(str(unknown("function", match[action], FUNCTIONS)))
        steps.append(Step("member" if action == "quoted" else action, match[action]))
        at = match.end()
    return tuple(steps)


def project(paths: Iterable[Path]) -> Projection:
    """The parts of the payload that these paths can reach."""
    return _tree([path.members for path in paths if path.origin == PAYLOAD])


def _tree(routes: list[list[str]]) -> Projection:
    if not all(routes):
        return None
    onward: dict[str, list[list[str]]] = {}
    for name, *rest in routes:
        onward.setdefault(name, []).append(rest)
    return {name: _tree(rests) for name, rests in onward.items()}
