"""Recognises the loggers that have a preset, by whether the preset reads their messages."""

from monitor.catalogue.tasks import task_names
from monitor.config import Config, StreamConfig, Task, parse_model
from monitor.core.events import FEEDBACK
from monitor.core.messages import Messages
from monitor.core.tables import FileBatch, Wanted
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
        stride = sum(map(len, batches)) // _MESSAGES + 1
        few = [batch[::stride] for batch in batches if isinstance(batch, Messages)]
        self._tables = [FileBatch(rows, rows.position) for rows in few]

    def sample(self, wanted: Wanted | None) -> Excerpt:
        return Excerpt(self._tables, complete=False)


def find_preset(config: Config, label: str, origin: Origin) -> str | None:
    """The preset that reads the most events, unless as many are read without one."""
    glimpse = _Glimpse(origin)

    def accepted(preset: str | None) -> int:
        settings: dict[str, object] = {"preset": preset}
        return max(
            open_stream(config, task, label, settings, glimpse).accepted for task in task_names()
        )

    return max(
        [None, *(name for name, sides in load_presets().items() if label in sides)], key=accepted
    )


def open_stream(
    config: Config, task: Task, label: str, settings: dict[str, object], origin: Origin
) -> SampledStream:
    model = parse_model({"name": "draft", "task": task, FEEDBACK: {}})
    return SampledStream(config, model, label, StreamConfig.model_validate(settings), origin)
