"""`monitor replay`: files or the archive in, snapshots out."""

import logging
from collections.abc import Iterator

from monitor.config import Config, ModelConfig
from monitor.core.errors import ConfigError
from monitor.core.events import PREDICTIONS
from monitor.core.snapshot import ModelSnapshot
from monitor.engine import Engine
from monitor.replay import sanity_checks
from monitor.replay.bars import progress_bars
from monitor.replay.cohorts import CohortEngine
from monitor.replay.history import History
from monitor.replay.inputs import Files, Input
from monitor.replay.left_out import LeftOut
from monitor.replay.overlap import OverlappedEngine, has_spare_core
from monitor.replay.player import Player
from monitor.replay.reference import learn_reference
from monitor.replay.selection import EVERYTHING, Selection

log = logging.getLogger(__name__)


def replay(
    config: Config,
    configured: ModelConfig,
    files: Files,
    every: int | None = None,
    by_prediction: bool = False,
    complete: bool = False,
    selection: Selection = EVERYTHING,
) -> Iterator[tuple[int | None, ModelSnapshot]]:
    """The results, with the time of each step if there are steps."""
    with progress_bars() as add_bar:
        history = History(config, configured, files, selection, add_bar)
        _explain_untimed(configured, history.untimed, every, by_prediction)
        model = history.model
        cohorts = CohortEngine(model, every) if every and by_prediction else None
        engine = cohorts or (Engine if every or not has_spare_core() else OverlappedEngine)(model)
        if not cohorts:
            learn_reference(config, configured, engine.reporting.evaluator)
        player = Player(engine, config.checkpoint.memory, None if cohorts else every)
        left_out = LeftOut(model, selected=selection != EVERYTHING)
        player.add(left_out.watch(history))
        left_out.require_both_classes()
        add_bar("counting")
        steps = player.steps() if every and not cohorts else list(player.steps())

    for time in steps:
        yield time, left_out.noted(engine.snapshot(), engine.ledger)
    player.finish(complete, history.end)
    sanity_checks.require_results(model, engine.ledger)
    if complete:
        sanity_checks.warn_of_young_predictions(model, engine.ledger)
    sanity_checks.warn_of_late_starts(model, engine.ledger, player)
    if cohorts:
        for start, snapshot in cohorts.snapshots():
            yield start, left_out.noted(snapshot, engine.ledger)
    else:
        sanity_checks.warn_of_empty_segments(model, snapshot := engine.snapshot())
        yield player.newest if every else None, left_out.noted(snapshot, engine.ledger)


def _explain_untimed(
    model: ModelConfig, untimed: list[Input], every: int | None, by_prediction: bool
) -> None:
    for source in untimed:
        cause = f"{source.paths[0]} has no `timestamp`"
        if every and (PREDICTIONS in source.streams or not by_prediction):
            way_out = "" if PREDICTIONS in source.streams else ", or use --by prediction-time"
            raise ConfigError(f"--every needs times, and {cause}; map one under `fields`{way_out}")
        if model.wait is not None:
            log.warning("%s, so `wait` does not apply to it and only `all` is reported", cause)
