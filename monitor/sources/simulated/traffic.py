"""The simulated models' events as JSON messages, released in order of event time."""

from collections import Counter

import numpy as np
import polars as pl

from monitor.core.columns import offsets_of
from monitor.core.messages import Messages
from monitor.core.times import MILLISECOND, MINUTE, SECOND
from monitor.sources.simulated.models import MODELS, TIME, Requests

# Requests are drawn a period at a time, so the traffic does not depend on how it is read.
_PERIOD = 5 * MINUTE


class Traffic:
    """Traffic from `start` on, in which the fraud model goes bad at `trouble_at`."""

    def __init__(self, start: int, trouble_at: int, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self._trouble_at = trouble_at
        self._drawn_until = start
        self._coming: dict[str, pl.DataFrame] = {}
        self._sent = Counter[str]()

    def until(self, time: int) -> list[Messages]:
        """The events before `time` that no earlier call returned, one batch for each topic."""
        while self._drawn_until < time:
            self._draw_period()
        batches = []
        for topic, events in self._coming.items():
            if due := events[TIME].search_sorted(time, "left"):
                batches.append(_as_messages(topic, events.head(due), self._sent[topic]))
                self._coming[topic] = events.slice(due)
                self._sent[topic] += due
        return batches

    def _draw_period(self) -> None:
        for model in MODELS:
            count = self._random.poisson(model.per_second * _PERIOD / SECOND)
            times = self._drawn_until + np.sort(self._random.integers(0, _PERIOD, count))
            # The time in an id keeps a second run on the same topics from repeating the first's.
            prefix = f"{model.id_prefix}-{self._drawn_until // MILLISECOND:x}-"
            ids = prefix + pl.Series(np.arange(count)).cast(pl.String)
            requests = Requests(self._random, ids, times, self._trouble_at)
            for topic, events in model.events(requests).items():
                encoded = events.select(TIME, json=pl.struct(pl.exclude(TIME)).struct.json_encode())
                earlier = self._coming.get(topic, encoded.clear())
                self._coming[topic] = pl.concat([earlier, encoded]).sort(TIME, maintain_order=True)
        self._drawn_until += _PERIOD


def _as_messages(topic: str, events: pl.DataFrame, first_offset: int) -> Messages:
    lengths = events["json"].str.len_bytes().to_numpy().astype(np.int64)
    return Messages.of_values(
        topic,
        buffer=np.frombuffer(bytearray(events["json"].str.join().item(), "utf-8"), np.uint8),
        values=np.column_stack([offsets_of(lengths)[:-1], lengths]),
        times=events[TIME].to_numpy(writable=True),
        offsets=first_offset + np.arange(len(events)),
    )
