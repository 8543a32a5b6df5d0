"""Decodes a batch for all the streams that share its topic or file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from monitor.config import Config, Limits, ModelConfig, StreamConfig
from monitor.core.events import Decoded, Events
from monitor.core.lazy import pl
from monitor.core.messages import Messages
from monitor.core.notation import TimeNotation
from monitor.core.tables import Role, Wanted
from monitor.decode.batches import Batch
from monitor.decode.events import read_events
from monitor.decode.fields import Fields
from monitor.decode.frames import FrameBatch
from monitor.decode.json_text import WHOLE_JSON, JsonParser
from monitor.decode.mapping import StreamMapping, root_of
from monitor.decode.objects import to_objects
from monitor.decode.parsed import Parsed
from monitor.decode.paths import PAYLOAD, Alternatives, Path, project
from monitor.decode.payloads import MessageBatch
from monitor.decode.schemas import Schemas
from monitor.decode.selection import select_events

if TYPE_CHECKING:
    from monitor.decode.lookups import Lookups

_LIMITS = ("message_bytes", "depth", "list_items")


class Decoder:
    """Parses each message once, however many streams read it. Results are in `streams` order.

    With `originals`, events also have the columns of `decode.originals`.
    Raises `ConfigError` for a stream whose settings do not fit its model.
    """

    def __init__(
        self,
        config: Config | None,
        streams: Sequence[tuple[ModelConfig, str, StreamConfig]],
        *,
        from_files: bool = False,
        lookups: Lookups | None = None,
        originals: bool = False,
    ) -> None:
        self._mappings = [StreamMapping(*stream) for stream in streams]
        self._from_files, self._originals = from_files, originals
        # Each file has its own order of day and month.
        self._dates: dict[str, TimeNotation] = defaultdict(lambda: TimeNotation(from_files))
        self._no_events: dict[StreamMapping, Events] = {}
        self._tightest, self._loosest = (
            Limits(**{key: pick(getattr(s[0].limits, key) for s in streams) for key in _LIMITS})
            for pick in (min, max)
        )
        projection = project(path for mapping in self._mappings for path in mapping.paths())
        self._json = JsonParser(projection)
        # Files hold JSON, whatever the topic that they stand in for holds.
        registry = None if config is None or from_files else config.schema_registry
        shared: dict[object, Schemas] = {}
        self._schemas = []
        for _, _, given in streams:
            stream = StreamConfig() if from_files else given
            key = (stream.schema_file, stream.schema_message, stream.schema_prefix)
            if key not in shared:
                shared[key] = Schemas(registry, stream, projection, lookups)
            self._schemas.append(shared[key])

    def decode(self, messages: Messages, now: int | None) -> list[Decoded]:
        """`now` is the wall clock, for the limit on future events. Raises `SchemaUnavailable`."""
        return self._decode(messages, now, messages.position)

    def decode_frame(
        self, frame: pl.DataFrame, now: int | None, position: Callable[[int], str]
    ) -> list[Decoded]:
        """As `decode`, for a table. `position` names a row in the messages of rejects."""
        return self._decode(frame, now, position)

    def parse(self, rows: Messages | pl.DataFrame) -> list[Parsed]:
        """For a look at a sample's fields as they were sent."""
        return list(map(Parsed, self._mappings, self._batches(rows)))

    @property
    def columns(self) -> Wanted:
        """The columns of a file that are read. A nested path names its whole text and its root."""
        roles: dict[str, Role] = {}
        required: list[tuple[str, ...]] = []
        for mapping in self._mappings:
            for path in mapping.paths():
                if path.members:
                    roles.setdefault(path.members[0], "text")
            for field in mapping.fields.values():
                for path in (path for part in field.parts for path in part):
                    if path.members and len(path.steps) == 1:
                        roles[path.members[0]] = field.role
            for group in mapping.required():
                fields = [mapping.fields[name] for name in group]
                if mapping.rows is None and all(field.constant is None for field in fields):
                    required.append(_roots(sum((field.parts[0] for field in fields), ())))
        paths = [path for mapping in self._mappings for path in mapping.paths()]
        lists = any(path.reads_list for path in paths)
        return Wanted(roles, [group for group in dict.fromkeys(required) if group], lists)

    @property
    def scalar_columns(self) -> set[str]:
        """The columns that are read whole, for a field that is never a list."""
        return {
            path.members[0]
            for mapping in self._mappings
            for name, field in mapping.fields.items()
            if name not in mapping.model.spec.list_fields
            for part in field.parts
            for path in part
            if len(path.members) == len(path.steps) == 1
        }

    def _batches(self, rows: Messages | pl.DataFrame) -> list[Batch]:
        if not isinstance(rows, Messages):
            return [FrameBatch(rows, self._loosest.depth, self._dates[""])] * len(self._mappings)
        limits, dates = (self._tightest, self._loosest), self._dates[rows.topic]
        batches = {
            schemas: MessageBatch(rows, self._json, schemas, limits, dates)
            for schemas in set(self._schemas)
        }
        return [batches[schemas] for schemas in self._schemas]

    def _decode(
        self, rows: Messages | pl.DataFrame, now: int | None, position: Callable[[int], str]
    ) -> list[Decoded]:
        results = []
        for mapping, batch in zip(self._mappings, self._batches(rows), strict=True):
            view, screen = select_events(batch, mapping)
            # With many models on a topic, most have nothing in a small batch.
            events = None if len(view) else self._no_events.get(mapping)
            if events is None:
                fields = Fields(mapping, view, screen)
                events = read_events(fields, now, self._from_files, self._originals)
                if not len(view):
                    self._no_events[mapping] = events
            left_out, topic = (screen.rejects, screen.filtered), mapping.stream.topic or ""
            results.append(Decoded(events, *left_out, position, screen.filtered_rows, topic))
        return results


def _roots(choice: Alternatives) -> tuple[str, ...]:
    return tuple(dict.fromkeys(p.members[0] for p in choice if p.origin == PAYLOAD and p.members))


def read_documents(
    messages: Messages, config: Config | None = None, stream: StreamConfig | None = None
) -> list[Any]:
    """Messages of any format as Python objects, for a look at a sample. None is unreadable.

    If the stream or its preset has a `root`, they are what is there.
    """
    registry, stream = config.schema_registry if config else None, stream or StreamConfig()
    schemas, limits = Schemas(registry, stream, None), (Limits(), Limits())
    batch = MessageBatch(messages, WHOLE_JSON, schemas, limits, TimeNotation())
    return to_objects(batch.choose(root_of(stream) or (Path(PAYLOAD),)))
