"""Recognises the loggers and envelopes that have a preset, by trying each on the sample."""

from monitor.catalogue.tasks import task_names
from monitor.config import Config, StreamConfig, Task, parse_model
from monitor.core.events import FEEDBACK, PREDICTIONS
from monitor.core.messages import Messages
from monitor.core.tables import FileBatch, Wanted
from monitor.decode import read_documents
from monitor.decode.mapping import load_presets
from monitor.inspect.samples import Excerpt, Origin
from monitor.inspect.streams import SampledStream

_MESSAGES = 500


class _Glimpse(Origin):
    """A few hundred of another origin's messages: enough to try a preset on."""

    def __init__(self, origin: Origin) -> None:
        super().__init__(origin.name)
        self.is_file = origin.is_file
        batches = [table.rows for table in origin.sample(None).tables]
        stride = sum(map(len, batches)) // _MESSAGES | 1  # odd, as two kinds may take turns
        self.batches = [batch[::stride] for batch in batches if isinstance(batch, Messages)]

    def sample(self, wanted: Wanted | None) -> Excerpt:
        return Excerpt([FileBatch(rows, rows.position) for rows in self.batches], complete=False)


def find_preset(config: Config, label: str, origin: Origin, other: str | None) -> str | None:
    """An envelope, or the logger that reads the most events unless as many are read without.

    `other` is the other stream's preset, which is taken if it reads anything.
    """
    if envelope := find_envelope(config, origin):
        return envelope
    if not (glimpse := _Glimpse(origin)).batches:
        return None
    sections = {key for sides in load_presets().values() for key in sides[PREDICTIONS]}
    tasks = sections.intersection(task_names())

    def accepted(preset: str | None) -> int:
        settings: dict[str, object] = {"preset": preset}
        return max(open_stream(config, task, label, settings, glimpse).accepted for task in tasks)

    loggers = [name for name, sides in load_presets().items() if label in sides]
    if other in loggers and reads_fields(other) and accepted(other):
        return other
    return max([None, *filter(reads_fields, loggers)], key=accepted)


def find_envelope(config: Config, origin: Origin) -> str | None:
    """The preset that takes the most wrapping off most messages."""
    glimpse = _Glimpse(origin)

    def sizes(preset: str | None) -> list[int]:
        settings = StreamConfig.model_validate({"preset": preset})
        found = (
            row for batch in glimpse.batches for row in read_documents(batch, config, settings)
        )
        return [len(str(row)) if isinstance(row, dict) else 0 for row in found]

    whole, left = sizes(None), {}
    for name in (name for name in load_presets() if not reads_fields(name)):
        inner = [size for size, outer in zip(sizes(name), whole, strict=True) if 0 < size < outer]
        if 3 * len(inner) > sum(map(bool, whole)):
            stream = open_stream(config, "regression", FEEDBACK, {"preset": name}, glimpse)
            if stream.filtered < stream.total:
                left[name] = sum(inner) / len(inner)
    return min(left, key=left.__getitem__, default=None)


def reads_fields(preset: str | None) -> bool:
    """Whether a preset knows where the fields are. An envelope's only unwraps them."""
    return preset is not None and "root" not in load_presets()[preset][PREDICTIONS]


def open_stream(
    config: Config, task: Task, label: str, settings: dict[str, object], origin: Origin
) -> SampledStream:
    """A stream whose fields have yet to be found."""
    model = parse_model({"name": "draft", "task": task, FEEDBACK: {}})
    stream = StreamConfig.model_validate(settings)
    if label == FEEDBACK and stream.preset and not reads_fields(stream.preset):
        # Or the preset would skip every row, for having no `label`.
        stream = stream.model_copy(update={"constants": {"label": 0}})
    return SampledStream(config, model, label, stream, origin)
