"""Feeds files to the engine, all at once or a step of event time at a time."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from monitor.config import Config, ModelConfig
from monitor.core.errors import ConfigError, MonitorError
from monitor.core.events import FEEDBACK, PREDICTIONS, Decoded
from monitor.core.reject_log import RejectLog
from monitor.core.snapshot import ModelSnapshot
from monitor.core.times import NEVER, format_duration
from monitor.engine import Engine
from monitor.join import Ledger
from monitor.replay.cohorts import Cohorts
from monitor.replay.inputs import Files, Input, fit_to_files, open_inputs, without_time
from monitor.replay.progress import progress_bars
from monitor.replay.reference import learn_reference
from monitor.replay.scratch import spill_to_scratch

log = logging.getLogger(__name__)

_MOST_STEPS = 100_000


def replay(
    config: Config,
    model: ModelConfig,
    files: Files,
    every: int | None = None,
    by_prediction: bool = False,
    complete: bool = False,
) -> Iterator[tuple[int | None, ModelSnapshot]]:
    """The results, with the time of each step if there are steps."""
    configured, model = model, fit_to_files(model, files)
    with progress_bars() as add_bar:
        inputs = open_inputs(config, model, files, add_bar)
        if untimed := [source for source in inputs if not source.timed]:
            if every:
                _refuse_steps(untimed, by_prediction)
            model = without_time(model)
        player = _Player(config, model)
        if every and by_prediction:
            player.engine.counting = cohorts = Cohorts(model, every)
        else:
            learn_reference(config, configured, player.engine.reporting.judge)
        batches = (batch for source in inputs for batch in source)
        if every and not by_prediction:
            pending = [_InOrder(*batch) for batch in batches]
        else:
            for stream, batch in batches:
                player.add(stream, batch)

    if every and not by_prediction:
        yield from player.steps(pending, every)
    player.finish(complete)
    if every and by_prediction:
        yield from cohorts.snapshots()
    else:
        yield player.newest if every else None, player.engine.snapshot()


class _InOrder:
    """A batch sorted by time, which gives up its events a step at a time."""

    def __init__(self, stream: str, batch: Decoded) -> None:
        self.stream = stream
        self.left_out = replace(batch, events=batch.events[:0])
        self.events = batch.events[np.argsort(batch.events.times, kind="stable")]
        self._taken = 0

    def before(self, time: int) -> Decoded:
        start, self._taken = self._taken, int(np.searchsorted(self.events.times, time))
        return Decoded(self.events[start : self._taken], (), 0, self.left_out.position)

    def has_before(self, time: int) -> bool:
        return self._taken < len(self.events) and self.events.times[self._taken] < time


class _Player:
    def __init__(self, config: Config, model: ModelConfig) -> None:
        self.engine = Engine(model)
        self.newest = NEVER
        self._memory = config.checkpoint.memory
        self._rejects = RejectLog()

    def add(self, stream: str, batch: Decoded) -> None:
        rejects = self.engine.add(stream, batch)
        self._rejects.write(self.engine.model.name, stream, rejects, batch.position)
        self.newest = int(batch.events.times.max(initial=self.newest))
        spill_to_scratch(self.engine.counting.join.held, self._memory)

    def steps(self, batches: list[_InOrder], every: int) -> Iterator[tuple[int, ModelSnapshot]]:
        """Report at each multiple of `every`, on the events before it. Then add the rest."""
        for batch in batches:
            self.add(batch.stream, batch.left_out)
        spans = [batch.events.times[[0, -1]].tolist() for batch in batches if len(batch.events)]
        if not spans:
            return
        oldest, newest = min(map(min, spans)), max(map(max, spans))
        times = range((oldest // every + 1) * every, newest, every)
        if len(times) > _MOST_STEPS:
            raise ConfigError(
                f"--every {format_duration(every)} makes {len(times):,} steps from "
                f"{np.datetime64(oldest, 'us').astype('M8[s]')} on; the most is {_MOST_STEPS:,}"
            )
        for time in (*times, newest + 1):
            for batch in batches:
                if batch.has_before(time):
                    self.add(batch.stream, batch.before(time))
            if time <= newest:
                self.engine.advance(time)
                yield time, self.engine.snapshot()

    def finish(self, complete: bool) -> None:
        self._rejects.summarise(final=True)
        _require_results(self.engine.model, self.engine.counting.tally.ledger)
        self.engine.advance(self.newest)
        self.engine.finish(complete)


def _refuse_steps(untimed: list[Input], by_prediction: bool) -> None:
    for source in untimed:
        if PREDICTIONS in source.streams or not by_prediction:
            way_out = "" if PREDICTIONS in source.streams else ", or use --by prediction-time"
            raise ConfigError(
                f"--every needs times, and {source.paths[0]} has no `timestamp`; map one under "
                f"`fields`{way_out}"
            )


def _require_results(model: ModelConfig, ledger: Ledger) -> None:
    for stream, counts in ledger.counts.items():
        read = counts["accepted"] + counts["rejected"] + counts["filtered"]
        if counts["accepted"] or (
            not read and stream != PREDICTIONS and _is_silence(model, stream)
        ):
            continue
        raise MonitorError(
            f"no row of {stream} could be read: {counts['rejected']:,} rejected, "
            f"{counts['filtered']:,} filtered out"
        )
    for stream in model.answer_streams:
        if ledger.counts[stream]["accepted"] and not ledger.counts[stream]["matched"]:
            problem = (
                f"no ids met: none in {stream} belongs to a prediction within `wait`; "
                "`monitor check` shows examples"
            )
            if stream == FEEDBACK or not model.feedback:
                raise MonitorError(problem)
            log.warning("%s", problem)


def _is_silence(model: ModelConfig, stream: str) -> bool:
    """Whether an empty file for this stream is an answer."""
    return stream != FEEDBACK or model.counts_silence
