"""What every section of the config shares."""

import difflib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    ValidationInfo,
    model_validator,
)

from monitor.core.times import parse_duration


def unknown(kind: str, name: object, known: Iterable[str]) -> ValueError:
    """The error for a name that is not one of `known`, with the closest that is."""
    choices = sorted(known)
    close = difflib.get_close_matches(str(name), choices, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(choices)}"
    return ValueError(f"unknown {kind} {name!r}; {hint}")


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        hide_input_in_errors=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _suggest_keys(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key not in known:
                raise unknown("key", key, known)
        return given


class PaddedNumber(float):
    """A number with a trailing zero, such as `1.10`. Used as a name, it keeps that zero."""

    text: str


def as_text(value: object) -> str:
    """The canonical text of an id, class or version: 7, 7.0 and "7" are all "7"."""
    if isinstance(value, PaddedNumber):
        return value.text
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, str | int | float):
        return str(value)
    raise ValueError("expected text or a number")


def as_list(value: object) -> Sequence[object]:
    return value if isinstance(value, list | tuple) else [value]


def beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


Duration = Annotated[int, BeforeValidator(parse_duration, json_schema_input_type=str)]
Size = ByteSize
Name = Annotated[str, BeforeValidator(as_text, json_schema_input_type=str | float | bool)]
# A file that the config refers to. A relative path starts at the config's folder.
File = Annotated[Path, AfterValidator(beside_config)]
