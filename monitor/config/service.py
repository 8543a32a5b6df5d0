"""The whole config file."""

from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PlainValidator, PrivateAttr

from monitor.config.archive import Archive
from monitor.config.base import Section, unknown
from monitor.config.cluster import ClusterConfig
from monitor.config.defaults import check_defaults
from monitor.config.http import HttpConfig
from monitor.config.kafka import KafkaSettings
from monitor.config.model import ModelConfig
from monitor.config.origin import Origin
from monitor.config.registry import RegistryConfig
from monitor.config.state import CheckpointConfig
from monitor.core.errors import ConfigError
from monitor.core.messages import FILES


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
    models: list[ModelConfig]
    """Models, and patterns of files that each hold one model or a list, as in `teams/*.yaml`."""
    defaults: Annotated[dict[str, Any], AfterValidator(check_defaults)] = Field(
        default_factory=dict, repr=False
    )
    """Settings for every model that does not give its own."""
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
    archive: Archive | None = None
    """A folder or `s3://bucket/prefix` that gets every accepted event, as Parquet."""
    schema_registry: RegistryConfig | None = None
    dead_letter_topic: str | None = None
    """A topic that gets each rejected message with its reason."""
    cluster: ClusterConfig | None = None

    _origin: Origin = PrivateAttr(default_factory=Origin)

    @property
    def origin(self) -> Origin:
        return self._origin

    def with_models(self, models: Iterable[ModelConfig], origin: Origin | None = None) -> Self:
        copy = self.model_copy(update={"models": list(models)})
        copy._origin = origin or self._origin
        return copy

    @property
    def topics(self) -> list[str]:
        return sorted({s.topic for model in self.models for _, s in model.streams if s.topic})

    def model(self, name: str | None) -> ModelConfig:
        """The model of that name, or the only one."""
        by_name = {model.name: model for model in self.models}
        if name in self.origin.refused:
            raise ConfigError(self.origin.refused[name].cause)
        if name is None:
            self.require_none_refused()
            if len(by_name) > 1:
                raise ConfigError(f"choose a model with --model: {', '.join(by_name)}")
            return self.models[0]
        if name not in by_name:
            raise ConfigError(str(unknown("model", name, by_name)))
        return by_name[name]

    def require_none_refused(self) -> None:
        if causes := dict.fromkeys(refusal.cause for refusal in self.origin.refused.values()):
            raise ConfigError("; ".join(causes))

    def require_kafka(self) -> None:
        only_files = bool(self.topics) and all(t.startswith(FILES) for t in self.topics)
        needed = not only_files or self.cluster or self.dead_letter_topic
        if needed and not self.kafka.get("bootstrap_servers"):
            raise ConfigError("`kafka.bootstrap_servers` is required to read from Kafka")

    def require_live(self) -> None:
        """Refuse a config that lacks what `monitor run` needs, for any of its models."""
        self.require_kafka()
        for model in self.models:
            self.require_runnable(model)

    def require_runnable(self, model: ModelConfig) -> None:
        """Refuse a model that lacks what `monitor run` needs."""
        for label, stream in model.streams:
            if stream.topic is None:
                raise ConfigError(f"model {model.name!r}: {label} needs a `topic` or `files`")
            if stream.topic == self.dead_letter_topic:
                raise ConfigError(
                    f"model {model.name!r} reads the `dead_letter_topic`, which would loop"
                )
        if model.wait is None and (
            model.feedback or any(outcome.wait is None for outcome in model.outcomes)
        ):
            raise ConfigError(
                f"model {model.name!r} needs `wait`: how long after a prediction its "
                "feedback can come, such as 7d"
            )
