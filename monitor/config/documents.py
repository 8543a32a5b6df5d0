"""From a YAML file to validated settings, with errors that give the location and no values."""

import functools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from monitor.config.base import PaddedNumber, Section
from monitor.core.errors import ConfigError

_Section = TypeVar("_Section", bound=Section)
_REFERENCE = re.compile(r"\$(\$?)\{(?:file:([^}]+)|(\w+)(?::-([^}]*))?)\}")
_YAML_1_2 = {
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "padded": r"\d+\.\d*[1-9]0+",
    "float": r"[-+]?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+)",
    "null": r"~|null|Null|NULL|",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    """Leaves `no`, `007` and dates as the text they are, and refuses a key given twice."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                line = key.start_mark.line + 1
                raise ConfigError(f"line {line}: the key {key.value!r} is given twice")
            seen.add(str(key.value))
        return node


def _padded(loader: _Loader, node: yaml.ScalarNode) -> PaddedNumber:
    number = PaddedNumber(node.value)
    number.text = node.value
    return number


_Loader.add_constructor("tag:yaml.org,2002:padded", _padded)
for _tag, _pattern in _YAML_1_2.items():
    _Loader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), None
    )


def read_yaml(path: Path) -> object:
    """The file's content, which the caller must not change."""
    try:
        return _parse_yaml(path.read_bytes())
    except OSError as error:
        raise ConfigError(f"cannot read {error.filename}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:  # its own text quotes the line, which may hold a secret
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = re.sub(r" '[^'<]{3,}'", "", error.problem or "")
        raise ConfigError(f"{path}: line {line}: {problem}") from None
    except RecursionError:
        raise ConfigError(f"{path}: an alias contains itself, or the nesting is too deep") from None
    except (yaml.YAMLError, UnicodeError, ConfigError) as error:
        raise ConfigError(f"{path}: {error}") from None


def parse_value(text: str) -> Any:
    """One setting from the command line, written as it would be in the file."""
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError:
        raise ConfigError(f"{text!r} is not a YAML value; put quotes around text") from None


@functools.lru_cache(maxsize=4096)
def _parse_yaml(content: bytes) -> object:
    """Cached, so that a reload of hundreds of files parses only those that changed."""
    document = yaml.load(content, _Loader)
    _map_texts(document, str)  # raises RecursionError if it contains itself
    return document


def validate(
    section: type[_Section], document: object, folder: Path, place: tuple[int | str, ...] = ()
) -> _Section:
    """Relative paths start at `folder`. Errors give their location, starting with `place`."""
    try:
        return section.model_validate(document, context={"folder": folder})
    except ValidationError as error:
        problems = (_describe((*place, *item["loc"]), item["msg"]) for item in error.errors())
        raise ConfigError("; ".join(problems)) from None


def _describe(location: tuple[int | str, ...], message: str) -> str:
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location)
    message = message.removeprefix("Value error, ")
    message = re.sub(r"a valid dictionary( or instance of \w+)?", "a map of settings", message)
    return f"{place.lstrip('.')}: {message}" if place else message


def expand(node: Any, folder: Path) -> Any:
    """Replace `${VAR}`, `${VAR:-default}` and `${file:PATH}` after parsing, so they stay text."""

    def resolve(match: re.Match[str]) -> str:
        escaped, file, variable, default = match.groups()
        if escaped:
            return match[0][1:]
        if file:
            return (folder / file).read_text("utf-8-sig").rstrip("\r\n")
        value = os.environ.get(variable) if default is None else os.environ.get(variable) or default
        if value is None:
            raise ConfigError(f"the environment variable {variable} is not set")
        return value

    try:
        return _map_texts(node, lambda text: _REFERENCE.sub(resolve, text))
    except OSError as error:
        raise ConfigError(f"cannot read {error.filename}: {error.strerror}") from None
    except UnicodeError as error:
        raise ConfigError(str(error)) from None


def _map_texts(node: Any, change: Callable[[str], str]) -> Any:
    if isinstance(node, dict):
        return {_map_texts(key, change): _map_texts(value, change) for key, value in node.items()}
    if isinstance(node, list):
        return [_map_texts(item, change) for item in node]
    return change(node) if isinstance(node, str) else node
