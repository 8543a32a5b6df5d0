"""The whole config file."""

from typing import Annotated, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import Field, PlainValidator, model_validator

from monitor.config.base import Section, unknown
from monitor.config.cluster import ClusterConfig
from monitor.config.http import HttpConfig
from monitor.config.kafka import KafkaSettings
from monitor.config.model import ModelConfig
from monitor.config.state import CheckpointConfig
from monitor.config.streams import RegistryConfig
from monitor.core.errors import ConfigError


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(given: object) -> Address:
    parts = urlsplit(f"//{given}")
    if not parts.hostname or parts.port is None:
        raise ValueError("expected HOST:PORT, such as 127.0.0.1:9797")
    return Address(parts.hostname, parts.port)


class Config(Section):
    models: list[ModelConfig] = Field(min_length=1)
    kafka: KafkaSettings = Field(default_factory=dict, repr=False)
    """Any kafka-python consumer setting."""
    listen: Annotated[Address, PlainValidator(parse_address, json_schema_input_type=str)] = Address(
        "127.0.0.1", 9797
    )
    """Where metrics, probes and the status page are served."""
    http: HttpConfig = Field(default_factory=HttpConfig)
    state: str = Field(default="./state", min_length=1)
    """A folder, or `s3://bucket/prefix`."""
    checkpoint: CheckpointConfig = Field(default_factory=CheckpointConfig)
    schema_registry: RegistryConfig | None = None
    dead_letter_topic: str | None = None
    """A topic that gets each rejected message with its reason."""
    cluster: ClusterConfig | None = None

    @property
    def topics(self) -> list[str]:
        return sorted({s.topic for model in self.models for _, s in model.streams if s.topic})

    def model(self, name: str | None) -> ModelConfig:
        """The model of that name, or the only one."""
        by_name = {model.name: model for model in self.models}
        if name is None:
            if len(by_name) > 1:
                raise ConfigError(f"choose a model with --model: {', '.join(by_name)}")
            return self.models[0]
        if name not in by_name:
            raise ConfigError(str(unknown("model", name, by_name)))
        return by_name[name]

    def require_live(self) -> None:
        """Refuse a config that lacks what reading from Kafka needs."""
        if not self.kafka.get("bootstrap_servers"):
            raise ConfigError("`kafka.bootstrap_servers` is required to read from Kafka")
        for model in self.models:
            for label, stream in model.streams:
                if stream.topic is None:
                    raise ConfigError(f"model {model.name!r}: {label} needs a `topic`")
            if model.wait is None and (
                model.feedback or any(outcome.wait is None for outcome in model.outcomes)
            ):
                raise ConfigError(
                    f"model {model.name!r} needs `wait`: how long after a prediction its "
                    "feedback can come, such as 7d"
                )

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [model.name for model in self.models]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two models are named {name!r}")
        if self.dead_letter_topic in self.topics:
            raise ValueError("`dead_letter_topic` is also read as a stream, which would loop")
        return self
