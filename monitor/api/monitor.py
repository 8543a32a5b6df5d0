"""Arrays or data frames in, results out."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from monitor.api.results import Results
from monitor.api.tables import plain, to_frame
from monitor.config import Task, parse_model
from monitor.core.errors import MonitorError
from monitor.core.events import FEEDBACK, PREDICTIONS, Decoded
from monitor.core.reject_log import RejectLog
from monitor.core.times import NEVER, wall_clock
from monitor.decode import Decoder
from monitor.engine import Counting, Engine
from monitor.replay.inputs import has_times, timed_alike, without_time
from monitor.replay.left_out import LeftOut
from monitor.replay.player import Player

_ROWS_AT_ONCE = 1 << 17  # few enough to stay in the CPU's cache


class Monitor:
    """One model's metrics over the rows that it is given, in any order.

    `settings` are a model's keys in the config. With `feedback=True`, or a stream's settings,
    labels come through `add_feedback`. Otherwise each prediction carries its own.

    >>> monitor = Monitor("binary")
    >>> monitor.add_predictions(score=[0.1, 0.4, 0.35, 0.8], label=[0, 0, 1, 1])
    >>> monitor.results().value("roc_auc")
    0.75
    """

    def __init__(self, task: Task, *, name: str = "model", **settings: Any) -> None:
        if isinstance(feedback := settings.get("feedback"), bool):
            settings["feedback"] = [{}] * feedback
        settings = plain(settings)
        model = parse_model({"name": name, "task": task, **settings, "alerts": {"enabled": False}})
        self._model = model
        self._decoders = {
            label: Decoder(
                None,
                [(model, *stream) for stream in model.streams if stream[0] == label],
                from_files=True,
            )
            for label in (PREDICTIONS, *model.answer_streams)
        }
        # Rows without ids are only counted. The rest are kept, since later rows can change them.
        self._counted = Counting(model)
        self._batches: list[tuple[str, Decoded]] = []
        self._newest = NEVER
        self._left_out = LeftOut(model)
        self._timed: dict[str, bool] = {}  # by stream, once it has rows

    def add_predictions(self, data: Any = None, /, **columns: Any) -> None:
        """Add a Polars or pandas frame, a dict of columns, or columns by name.

        A bad row is logged and left out. If every row is bad, MonitorError says why.
        """
        self._add(PREDICTIONS, data, columns)

    def add_feedback(self, data: Any = None, /, **columns: Any) -> None:
        """Add labels, which join predictions by `id`."""
        self._add(FEEDBACK, data, columns)

    def add_outcome(self, name: str, data: Any = None, /, **columns: Any) -> None:
        """Add events of one of the `outcomes`."""
        self._add(name, data, columns)

    def merge(self, other: "Monitor") -> None:
        """Add every row that `other` was given. `other` is unchanged; settings must be equal."""
        if dict(other._model) != dict(self._model):
            raise MonitorError("only monitors with the same settings can merge")
        if other is self:
            raise MonitorError("a monitor cannot merge with itself")
        for stream, timed in other._timed.items():
            if self._timed.get(stream, timed) != timed:
                raise MonitorError(f"only one of the monitors has a `timestamp` on its {stream}")
        self._counted.aggregates.merge(other._counted.aggregates)
        self._batches += other._batches
        self._newest = max(self._newest, other._newest)
        self._timed |= other._timed
        self._left_out.merge(other._left_out)

    def results(self, complete: bool = False) -> Results:
        """The metrics as of the newest row. `complete` ends the waits that are still open.

        Each call joins the rows that have ids again. More can be added afterwards.
        """
        self._left_out.require_both_classes()
        model = without_time(self._model, [s for s, timed in self._timed.items() if not timed])
        player = Player(engine := Engine(model), memory=sys.maxsize)
        player.add(self._batches)
        player.finish(complete, self._newest)
        engine.aggregates.merge(self._counted.aggregates)
        snapshot = engine.snapshot()
        return Results([*snapshot.samples, *snapshot.sliced], self._model)

    def _add(self, stream: str, data: Any, columns: Mapping[str, Any]) -> None:
        if stream not in self._decoders:
            setting = (
                "feedback=True" if stream == FEEDBACK else f"outcomes=[{{'name': {stream!r}}}]"
            )
            raise MonitorError(f"this monitor has no {stream}; create it with {setting}")
        frame = to_frame(data, columns, self._decoders[stream].scalar_columns)
        log, read, details = RejectLog(), 0, []
        for first in range(0, frame.height, _ROWS_AT_ONCE):
            rows, position = frame.slice(first, _ROWS_AT_ONCE), partial(_position, first)
            for batch in self._decoders[stream].decode_frame(rows, wall_clock(), position):
                if len(batch.events):
                    timed = self._timed.setdefault(stream, has_times(batch.events))
                    batch = timed_alike(batch, timed)
                log.write(self._model.name, stream, batch.rejects, position)
                read += len(batch.events) + batch.filtered
                details += [reject.detail for reject in batch.rejects]
                self._left_out.add(stream, batch)
                self._keep(stream, batch)
        log.summarise(final=True)
        if details and not read:
            raise MonitorError(f"no row of {stream} could be read: {details[0]}")

    def _keep(self, stream: str, batch: Decoded) -> None:
        events = batch.events
        self._newest = int(events.times.max(initial=self._newest))
        if self._model.answer_streams or events.ids.any():
            self._batches.append((stream, Decoded(events, (), 0, batch.position)))
            batch = replace(batch, events=events[:0])
        self._counted.add(stream, batch)


def _position(first: int, row: int) -> str:
    return f"row {first + row}"
