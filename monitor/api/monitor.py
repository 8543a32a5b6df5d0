"""Arrays or data frames in, results out."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from monitor.api.results import Results
from monitor.config import Task, parse_model
from monitor.core.errors import MonitorError
from monitor.core.events import FEEDBACK, PREDICTIONS, Decoded
from monitor.core.reject_log import RejectLog
from monitor.core.times import NEVER, wall_clock
from monitor.decode import Decoder
from monitor.engine import Counting, Engine
from monitor.replay.inputs import without_time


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
        self._nameless = Counting(model)
        self._batches: list[tuple[str, Decoded]] = []
        self._newest = NEVER
        self._untimed = False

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
        """Take in all that `other` was given, as if it had been added here."""
        if dict(other._model) != dict(self._model):
            raise MonitorError("only monitors with the same settings can merge")
        if other is self:
            raise MonitorError("a monitor cannot merge with itself")
        self._nameless.tally.merge(other._nameless.tally)
        self._batches += other._batches
        self._newest = max(self._newest, other._newest)
        self._untimed |= other._untimed

    def results(self, complete: bool = False) -> Results:
        """The metrics as of the newest row. With `complete`, waits still open end there.

        Each call joins the rows that have ids again. More can be added afterwards.
        """
        model = self._model
        if self._untimed:
            model = without_time(model).model_copy(update={"windows": model.windows})
        engine = Engine(model)
        for stream, batch in self._batches:
            engine.add(stream, batch)
        engine.counting.tally.merge(self._nameless.tally)
        engine.advance(self._newest)
        engine.finish(complete)
        snapshot = engine.snapshot()
        custom = [metric.name for metric in model.metrics.custom]
        return Results([*snapshot.samples, *snapshot.sliced], custom)

    def _add(self, stream: str, data: Any, columns: Mapping[str, Any]) -> None:
        if stream not in self._decoders:
            setting = (
                "feedback=True" if stream == FEEDBACK else f"outcomes=[{{'name': {stream!r}}}]"
            )
            raise MonitorError(f"this monitor has no {stream}; create it with {setting}")
        frame, log = _frame(data, columns), RejectLog()
        for batch in self._decoders[stream].decode_frame(frame, wall_clock(), "row {}".format):
            events = batch.events
            if batch.rejects and not len(events) and not batch.filtered:
                raise MonitorError(f"no row of {stream} could be read: {batch.rejects[0].detail}")
            log.write(self._model.name, stream, batch.rejects, batch.position)
            self._newest = int(events.times.max(initial=self._newest))
            self._untimed |= bool(len(events) and events.times.min() == NEVER)
            if self._model.answer_streams or events.ids.any():
                self._batches.append((stream, batch))
            else:
                self._nameless.add(stream, batch)
        log.summarise(final=True)


def _frame(data: Any, columns: Mapping[str, Any]) -> pl.DataFrame:
    """A frame given as one column, such as a column for each class, becomes a struct."""
    try:
        named = {
            name: pl.DataFrame(column).to_struct() if hasattr(column, "columns") else column
            for name, column in columns.items()
        }
        given = {} if data is None else pl.DataFrame(data, strict=False).to_dict()
        return pl.DataFrame({**given, **named}, strict=False)
    except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
        raise MonitorError(f"the columns do not make a table: {error}") from None
