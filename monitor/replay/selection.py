"""`--from`, `--to` and `--where`: which predictions a replay is about."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from monitor.config import ModelConfig, StreamConfig
from monitor.config.base import as_list
from monitor.core.columns import MISSING
from monitor.core.errors import ConfigError
from monitor.core.events import PREDICTIONS, Decoded
from monitor.core.times import FOREVER, NEVER
from monitor.decode.names import spell
from monitor.decode.paths import ANY


class Selection(NamedTuple):
    """Predictions from `start` and before `end`, and their feedback whenever it came."""

    start: int = NEVER
    end: int = FOREVER
    where: Sequence[tuple[str, str]] = ()  # a field that is given twice may have either value
    sample: float = 1.0  # the share of ids to keep

    @property
    def timed(self) -> bool:
        return self.start > NEVER or self.end < FOREVER

    def narrow(self, model: ModelConfig) -> ModelConfig:
        """The model with `where` added to the filters of its predictions."""
        streams = list(map(self._narrow, model.predictions))
        return model.model_copy(
            update={"predictions": streams, "sample": model.sample * self.sample}
        )

    def span(self, model: ModelConfig, stream: str) -> tuple[int, int]:
        """The times of a stream's events that can bear on the selected predictions."""
        wait = 0 if stream == PREDICTIONS else model.wait_for(stream)
        return self.start - wait, self.end + wait

    def apply(self, model: ModelConfig, stream: str, batch: Decoded) -> Decoded:
        start, end = self.span(model, stream)
        times = batch.events.times
        if (inside := (times == NEVER) | ((times >= start) & (times < end))).all():
            return batch
        rows = np.flatnonzero(inside)
        filtered = batch.filtered + len(times) - len(rows)
        return replace(batch, events=batch.events[rows], filtered=filtered)

    def _narrow(self, stream: StreamConfig) -> StreamConfig:
        where: dict[str, Any] = dict(stream.where)
        for field in dict(self.where):
            wanted = [value for name, value in self.where if name == field]
            if field in stream.constants and spell(stream.constants[field]) in map(spell, wanted):
                continue
            where[field] = [None if value in ("", MISSING) else value for value in wanted]
            own = {v if v is None else spell(v) for v in as_list(stream.where.get(field, ANY))}
            if ANY not in own:  # keep to what the config lets through
                where[field] = [v for v in where[field] if (v and spell(v)) in own]
        if self.where and not all(where.get(field, True) for field, _ in self.where):
            raise ConfigError("--where asks for values that the config's `where` leaves out")
        return stream.model_copy(update={"where": where}) if self.where else stream


EVERYTHING = Selection()
