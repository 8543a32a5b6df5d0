"""Which schema each message was written with, and a reader for it."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from monitor.config import StreamConfig
from monitor.config.streams import RegistryConfig
from monitor.core.columns import Rows
from monitor.core.messages import Messages
from monitor.decode.paths import Projection
from monitor.decode.rejects import Fault
from monitor.decode.values import Values

Reader: TypeAlias = Callable[[Values], list[Any]]


class Schemas:
    def __init__(
        self, registry: RegistryConfig | None, stream: StreamConfig, projection: Projection
    ) -> None:
        self.has_registry = False

    def split(
        self, messages: Messages, payloads: Values
    ) -> Iterator[tuple[Rows, Reader | Fault | None, Values]]:
        yield slice(None), None, payloads
