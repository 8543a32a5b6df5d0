"""Plays history from files to an engine that a live run can carry on with."""

import itertools
from collections.abc import Iterable, Iterator

from monitor.config import Config, ModelConfig
from monitor.core.errors import ConfigError
from monitor.core.events import PREDICTIONS, Decoded
from monitor.core.snapshot import ModelSnapshot
from monitor.core.times import wall_clock
from monitor.engine import Engine
from monitor.join import evict
from monitor.join.replayed import Replayed
from monitor.replay import sanity_checks
from monitor.replay.bars import progress_bars
from monitor.replay.inputs import Files, fit_to_files, open_inputs
from monitor.replay.left_out import LeftOut
from monitor.replay.player import Player
from monitor.replay.reference import learn_reference


class _Budgeted(Engine):
    """Keeps ended waits as a live run does: for `allowed_lateness`, within `disk` bytes."""

    def __init__(self, model: ModelConfig, disk: int) -> None:
        super().__init__(model)
        self._disk = disk

    def advance(self, watermark: int, keep: int | None = None) -> None:
        evict(self.runs(), self._disk)
        super().advance(watermark)


class _Spans:
    """Learns where each stream's files end, and whether the join knows its events by id."""

    def __init__(self, model: ModelConfig) -> None:
        self.newest: dict[str, int] = {}
        self._outcomes = model.outcome_names
        by_id = model.repeats == "first" and model.answer_streams
        self._by_time = set() if by_id else {PREDICTIONS}

    def watch(self, batches: Iterable[tuple[str, Decoded]]) -> Iterator[tuple[str, Decoded]]:
        for stream, batch in batches:
            if len(events := batch.events):
                newest = int(events.times.max())
                self.newest[stream] = max(self.newest.get(stream, newest), newest)
                ids = events.columns.get("event_id")
                if stream in self._outcomes and (ids is None or not ids.all()):
                    self._by_time.add(stream)
            yield stream, batch

    def mark(self, engine: Engine, oldest: dict[str, int]) -> None:
        held = engine.join.held
        for stream, newest in self.newest.items():
            own = [held.answers[stream]] if stream in held.answers else held.answers.values()
            forgotten = max((answers.final + answers.horizon for answers in own), default=newest)
            settled = newest if stream in self._by_time else min(forgotten, newest)
            held.replayed[stream] = Replayed(oldest[stream], settled, newest)


def head_start(
    config: Config, configured: ModelConfig, files: Files
) -> tuple[Engine, ModelSnapshot]:
    """Stops the watermark where the first stream's files end, and leaves the open waits open."""
    model = fit_to_files(configured, files).for_live()
    _require_same_streams(configured, model)
    with progress_bars() as add_bar:
        inputs = open_inputs(config, model, files, add_bar)
        for untimed in (source for source in inputs if not source.timed):
            raise ConfigError(
                f"--save-state needs times, and {untimed.paths[0]} has no `timestamp`; "
                "map one under `fields`"
            )
        engine = _Budgeted(model, config.checkpoint.disk)
        learn_reference(config, configured, engine.reporting.evaluator)
        player = Player(engine, config.checkpoint.memory)
        spans, left_out = _Spans(model), LeftOut(model)
        player.add(spans.watch(left_out.watch(itertools.chain(*inputs))))
        left_out.require_both_classes()
        add_bar("counting")
        player.pause_at(min([*spans.newest.values(), wall_clock()]))
    sanity_checks.require_results(model, engine.ledger)
    sanity_checks.warn_of_late_starts(model, engine.ledger, player)
    spans.mark(engine, player.oldest)
    return engine, left_out.noted(engine.snapshot(), engine.ledger)


def _require_same_streams(configured: ModelConfig, fitted: ModelConfig) -> None:
    """An outcome may be left out. `run` then takes it up like one that was added to the config."""
    if len(fitted.feedback) < len(configured.feedback):
        raise ConfigError(
            f"--save-state needs the labels of model {fitted.name!r}: give --feedback"
        )
    for stream in sorted({*fitted.answer_streams} - {*configured.answer_streams}):
        raise ConfigError(
            f"model {fitted.name!r} has no stream {stream!r} for `run` to carry on with; "
            "add it to the config, or leave its file out"
        )
