"""Where a stream's events are and how their fields are named."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    ValidationInfo,
    model_validator,
)

from monitor.config.base import Duration, File, Name, PaddedNumber, Section, as_list, beside_config
from monitor.core.columns import LARGEST
from monitor.core.messages import FILES


def _either_spelling(given: object) -> object:
    """`1.10` matches that number, and that text."""
    choices = as_list(given)
    padded = [choice.text for choice in choices if isinstance(choice, PaddedNumber)]
    return [*choices, *padded] if padded else given


def _as_written(given: object) -> object:
    return given.text if isinstance(given, PaddedNumber) else given


def _anchored(pattern: str, info: ValidationInfo) -> str:
    if re.search(r"[^/]\*\*|\*\*(?!/)|/$", pattern):
        raise ValueError("expected a pattern of file names, such as labels/*.csv or labels/**/*")
    if re.match(r"s3://[^/*?]+/.", pattern):
        return pattern
    if "://" in pattern:
        raise ValueError("expected a path, or an address like s3://bucket/labels/*.csv")
    return os.path.normpath(beside_config(Path(pattern), info).absolute())


Scalar = bool | int | float | str | None
Choice = Scalar | Annotated[list[Scalar], Field(min_length=1)]
Where = dict[Name, Annotated[Choice, BeforeValidator(_either_spelling)]]
Preset = Literal[
    "kserve_v1", "open_inference", "seldon", "sagemaker", "ubi", "metarank", "connect", "debezium"
]

SCHEMA_TYPES = {
    ".avsc": "AVRO",
    ".proto": "PROTOBUF",
    ".binpb": "PROTOBUF",
    ".desc": "PROTOBUF",
    ".json": "JSON",
}


class StreamConfig(Section):
    topic: str | None = Field(default=None, pattern=r"^[A-Za-z0-9._-]{1,249}$")
    """The Kafka topic. `replay` needs none."""
    files: Annotated[str, Field(min_length=1), AfterValidator(_anchored)] | None = None
    """In place of `topic`: files to watch, as in `labels/*.parquet` or `s3://bucket/a/*.csv`."""
    preset: Preset | None = None
    """Ready settings for a known logger. The keys beside it override them."""
    root: str | None = None
    """The path of the event inside an envelope. Paths without a `$` start there."""
    where: Where = Field(default_factory=dict)
    """Keeps only events whose fields have these values, or one from a list of them."""
    fields: dict[Name, Name | Annotated[list[Name], Field(min_length=1)] | None] = Field(
        default_factory=dict
    )
    """Where each field is, when not under its own name. With `null` it is not read."""
    constants: dict[Name, Annotated[JsonValue, BeforeValidator(_as_written)]] = Field(
        default_factory=dict
    )
    """Values for fields that the events lack."""
    rows: str | None = None
    """The path of a list that holds one event in each item, which `fields` calls `$row`."""
    schema_file: File | None = None
    """The schema of every message: `.avsc`, `.proto`, a descriptor set (`.binpb`), or `.json`."""
    schema_message: str | None = None
    """The Protobuf message in `schema_file`. The first one by default."""
    schema_prefix: bool = False
    """Whether messages read with `schema_file` start with a registry's schema id, to be skipped."""

    @property
    def has_own_time(self) -> bool:
        """Whether an event's time may be other than that of its Kafka record."""
        return self.preset not in (None, "connect") or "timestamp" in (
            *self.fields,
            *self.constants,
        )

    @model_validator(mode="after")
    def _name_files_as_a_topic(self) -> Self:
        if self.files:
            if self.topic not in (None, FILES + self.files):
                raise ValueError("give either `topic` or `files`")
            self.__dict__["topic"] = FILES + self.files
        return self

    @model_validator(mode="after")
    def _check_schema(self) -> Self:
        if self.schema_file is None:
            if self.schema_message or self.schema_prefix:
                raise ValueError("`schema_message` and `schema_prefix` need `schema_file`")
        elif self.schema_file.suffix not in SCHEMA_TYPES:
            raise ValueError(f"`schema_file` must end in one of {', '.join(SCHEMA_TYPES)}")
        return self


class OutcomeConfig(StreamConfig):
    name: str = Field(min_length=1, pattern=r"^[^/]+$")
    """The `outcome` label."""
    wait: Duration | None = None
    """How long after a prediction this outcome counts. The model's `wait` by default."""
    kind: Literal["event", "rating"] | None = None
    """An `event` happens or not. A `rating` has a value to average; a rated model's default."""
    better: Literal["higher", "lower"] = "higher"
    """Which direction is good, for an event's rate or a rating's mean."""
    values: dict[Name, Annotated[float, Field(ge=-LARGEST, le=LARGEST)]] = Field(
        default_factory=dict
    )
    """The number that each word stands for as a `value`, such as `{up: 1, down: 0}`."""
