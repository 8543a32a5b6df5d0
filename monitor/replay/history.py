"""The events that a replay reads: those of its files or, with none, of the archive."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from monitor.config import Config, ModelConfig
from monitor.config.base import unknown
from monitor.core.errors import ConfigError, MonitorError
from monitor.core.events import PREDICTIONS, Decoded
from monitor.core.times import DAY, FOREVER, NEVER, format_instant
from monitor.replay.inputs import (
    Files,
    Input,
    ShowProgress,
    fit_to_files,
    open_inputs,
    without_time,
)
from monitor.replay.selection import Selection

if TYPE_CHECKING:
    from monitor.archive.reader import ArchiveReader


class History:
    """Iterate over it once, for each stream's selected events. `model` is fitted to the input."""

    def __init__(
        self,
        config: Config,
        model: ModelConfig,
        files: Files,
        selection: Selection,
        progress: Callable[[str], ShowProgress],
        originals: bool = False,
    ) -> None:
        self._selection = selection
        self._newest = NEVER  # of the whole input, selected or not
        if files.predictions:
            model = selection.narrow(fit_to_files(model, files))
            self._inputs = open_inputs(config, model, files, progress, originals)
        else:
            from monitor.archive.reader import ArchiveReader  # it loads Polars

            model = selection.narrow(_archived(config, model, files, selection))
            archive = ArchiveReader(config, model.name)
            self._inputs = [
                Input(config, model, [stream], names, progress(stream[0]), originals, archive.read)
                for stream in model.streams
                if (names := self._archived_files(archive, model, stream[0]))
            ]
        self.untimed = [source for source in self._inputs if not source.timed]
        for source in self.untimed:
            if selection.timed and PREDICTIONS in source.streams:
                cause = f"{source.paths[0]} has no `timestamp`"
                raise ConfigError(
                    f"--from and --to need times, and {cause}; map one under `fields`"
                )
        self.model = without_time(model, [s for source in self.untimed for s in source.streams])

    def __iter__(self) -> Iterator[tuple[str, Decoded]]:
        for source in self._inputs:
            for stream, batch in source:
                self._newest = max(self._newest, int(batch.events.times.max(initial=NEVER)))
                yield stream, self._selection.apply(self.model, stream, batch)

    @property
    def end(self) -> int:
        """How far the watermark may go, so that waits end as they would with nothing left out."""
        limit = self._last_deadline(self.model)
        return min(self._newest, limit) if limit < FOREVER else NEVER

    def _last_deadline(self, model: ModelConfig) -> int:
        waits = (model.wait_for(s) + model.grace_for(s) for s in model.answer_streams)
        return self._selection.end + max(waits, default=0)

    def _archived_files(
        self, archive: "ArchiveReader", model: ModelConfig, stream: str
    ) -> list[str]:
        start, end = self._selection.span(model, stream)
        files = archive.files(stream)
        days = {file.day for file in files if start // DAY <= file.day <= (end - 1) // DAY}
        if stream == PREDICTIONS and not days:
            held = " to ".join(format_instant(f.day * DAY)[:10] for f in files[:1] + files[-1:])
            problem = f"for that time; it has {held}" if files else "yet"
            raise MonitorError(f"the archive in {archive.store} has no predictions {problem}")
        if files:  # its last day shows how far the stream had come
            self._newest = max(self._newest, files[-1].day * DAY)
            if files[-1].day * DAY < self._last_deadline(model):
                days.add(files[-1].day)
        return [file.name for file in files if file.day in days]


def _archived(
    config: Config, model: ModelConfig, files: Files, selection: Selection
) -> ModelConfig:
    from monitor.archive.reader import as_archived

    if files.feedback or files.outcomes:
        raise ConfigError("give --predictions too, or no files at all to read the archive")
    if config.archive is None:
        raise ConfigError("give --predictions FILE, or a config that has an `archive`")
    model = as_archived(model)
    for field, _ in selection.where:
        if field not in (archived := model.predictions[0].fields):
            raise ConfigError(f"--where: {unknown('archived field', field, archived)}")
    return model
