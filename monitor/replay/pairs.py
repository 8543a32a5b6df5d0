"""Joins a history, and gives back the pairs themselves instead of their metrics."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import IO, NamedTuple

import numpy as np

from monitor.config import Config, ModelConfig
from monitor.core.columns import Array, Columns, concatenate, select
from monitor.core.events import (
    EARLY,
    NUMBER,
    PAIRS,
    PREDICTIONS,
    ROW,
    SEGMENT,
    TEXT,
    Changes,
    Decoded,
)
from monitor.core.records import ALIGNMENT, decode_record, encode_record, flatten, unflatten
from monitor.decode.originals import split_originals
from monitor.engine import Counting
from monitor.replay import sanity_checks
from monitor.replay.bars import progress_bars
from monitor.replay.history import History
from monitor.replay.inputs import Files
from monitor.replay.player import Player
from monitor.replay.scratch import explained
from monitor.replay.selection import Selection

TIME = "time"
_MEMORY = 128 << 20  # for the join, which leaves most to what is done with the pairs


class Originals:
    """Batches of original fields, with TIME, in a temporary file. Rows are numbered from 0."""

    def __init__(self, file: IO[bytes]) -> None:
        self.rows = 0
        self.names: set[str] = set()  # of the columns that any batch has
        self._file = file
        self._batches: list[tuple[int, int, int, int]] = []  # first row, end row, offset, size

    def add(self, times: Array, columns: Columns) -> Array:
        """Returns the numbers of the rows."""
        offset, first = self._file.tell(), self.rows
        with explained():
            self._file.writelines(encode_record(flatten({TIME: times, **columns})))
            self._file.write(bytes(-self._file.tell() % ALIGNMENT))
            self._file.flush()
        self.rows += len(times)
        self.names.update(columns)
        self._batches.append((first, self.rows, offset, self._file.tell() - offset))
        return np.arange(first, self.rows)

    def __iter__(self) -> Iterator[tuple[slice, Columns]]:
        """Each batch is mapped on its own, so that only the columns in use take memory."""
        for first, end, offset, size in self._batches:
            mapped = np.asarray(np.memmap(self._file, mode="r", offset=offset, shape=size))
            yield slice(first, end), unflatten(decode_record(mapped))


class Joined(NamedTuple):
    model: ModelConfig
    predictions: Originals  # every selected one, whether or not it has a pair
    answers: Originals  # the feedback, where labels are hashed items
    rows: Array  # of each pair's prediction, in ascending order
    columns: Columns  # of each pair


class _PairKeeper(Counting):
    def __init__(self, model: ModelConfig, keep: Callable[[Changes], Columns], kind: str) -> None:
        quiet = model.alerts.model_copy(update={"enabled": kind == EARLY})  # made only for alerts
        bare: dict[str, object] = {
            "segments": [],
            "windows": [],
            "ages": [],
            "baseline": None,
            "alerts": quiet,
        }
        super().__init__(model.model_copy(update=bare))
        self._keep, self._kind = keep, kind
        self._changes: list[tuple[Array, Array, Columns]] = []

    def pairs(self, predictions: int) -> tuple[Array, Columns]:
        """What stands after all corrections: each prediction's last change, if that adds a pair."""
        if not self._changes:
            return np.empty(0, np.int64), {}
        last, count = np.full(predictions, -1), 0
        for rows, signs, _ in self._changes:
            last[rows] = np.where(signs > 0, np.arange(count, count := count + len(rows)), -1)
        pieces, self._changes = [dict(kept) for *_, kept in self._changes], []
        if any("weight" in piece for piece in pieces):
            for piece in pieces:
                piece.setdefault("weight", np.ones(len(piece[TIME]), np.float32))
        last = last[paired := np.flatnonzero(last >= 0)]
        # A column at a time, so that no more than one is in memory twice.
        columns = ({n: concatenate([p.pop(n) for p in pieces])} for n in list(pieces[0]))
        return paired, {n: c for one in columns for n, c in select(one, last).items()}

    def _count(self, kind: str, changes: Changes) -> None:
        if kind == self._kind:
            self._changes.append((changes.columns[ROW].copy(), changes.signs, self._keep(changes)))


@contextlib.contextmanager
def join_pairs(
    config: Config,
    model: ModelConfig,
    files: Files,
    selection: Selection,
    keep: Callable[[Changes], Columns],
    complete: bool = False,
    need_pairs: bool = True,
    kind: str = PAIRS,
) -> Iterator[Joined]:
    """`keep` picks what is wanted of some pairs, and must always give the same columns.

    Only `weight` may be left out, and is then 1. Another `kind` of change can stand in for pairs.
    """
    with tempfile.TemporaryFile() as first, tempfile.TemporaryFile() as second:
        predictions, answers = Originals(first), Originals(second)

        def numbered(stream: str, batch: Decoded) -> tuple[str, Decoded]:
            events, originals = split_originals(batch.events)
            unused = (NUMBER, TEXT, SEGMENT)
            columns = {n: c for n, c in events.columns.items() if not n.startswith(unused)}
            if stream == PREDICTIONS and len(events):
                columns[ROW] = predictions.add(events.times, originals)
            elif model.spec.gathered and len(events):
                answers.add(events.times, originals)
            return stream, replace(batch, events=replace(events, columns=columns))

        with progress_bars() as add_bar:
            history = History(config, model, files, selection, add_bar, originals=True)
            keeper = _PairKeeper(history.model, keep, kind)
            player = Player(keeper, min(config.checkpoint.memory, _MEMORY))
            player.add(numbered(*item) for item in history)
            add_bar("joining")
            player.finish(complete, history.end)
        if need_pairs:
            sanity_checks.require_results(history.model, keeper.ledger)
        joined = Joined(history.model, predictions, answers, *keeper.pairs(predictions.rows))
        del player, keeper
        yield joined
