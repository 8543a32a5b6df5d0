"""What sampled predictions and their feedback show together. `init` and `check` both ask."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array, Categories
from monitor.core.events import PREDICTIONS, VERSION, without_id
from monitor.core.times import NEVER
from monitor.engine import Counting
from monitor.inspect import names
from monitor.inspect.evidence import SURE, Separation, agreement, correlation, separation
from monitor.inspect.streams import SampledStream
from monitor.replay.inputs import without_time
from monitor.replay.player import Player

Streams = Sequence[SampledStream]

_MOST_DECISIONS = 8
_ENOUGH_TO_JUDGE = 100  # pairs besides those of the commonest label
_EXPECTED = 10  # feedback events that a group must be short of; luck does that once in 20,000


def run_join(streams: Streams) -> Mapping[str, Counter[str]]:
    """Where the monitor's own join puts each stream's events: `duplicate`, `matched` and so on."""
    untimed = {s.label for s in streams if s.accepted and (times_of([s]) == NEVER).any()}
    model = without_time(streams[0].model, untimed)
    quiet = {"alerts": model.alerts.model_copy(update={"enabled": False}), "windows": []}
    counting = Counting(model.model_copy(update=quiet))
    player = Player(counting, memory=sys.maxsize)
    # The decoder's rejects are reported as findings, and need not be logged as well.
    player.add((s.label, replace(batch, rejects=())) for s in streams for batch in s.batches)
    player.finish(complete=True)
    return counting.ledger.counts


def gather(streams: Streams, column: str) -> Array:
    """A column of numbers or names, for every accepted event. NaN where a batch lacks it."""
    pieces: list[Array] = [np.empty(0)]
    for events in (batch.events for stream in streams for batch in stream.batches):
        piece = events.columns.get(column)
        if isinstance(piece, Categories):
            piece = np.array(piece.names, object)[piece.codes]
        pieces.append(piece if isinstance(piece, np.ndarray) else np.full(len(events), np.nan))
    return np.concatenate(pieces)


def versions_of(streams: Streams) -> Array:
    return np.array(
        [name if isinstance(name, str) else "" for name in gather(streams, VERSION)], str
    )


def ids_of(streams: Streams) -> Array:
    """Half of each hash, which is enough to tell a sample's ids apart. 0 is no id."""
    ids = [batch.events.ids for stream in streams for batch in stream.batches]
    return np.concatenate(
        [np.empty(0, np.uint64), *(np.where(without_id(i), 0, i[:, 0]) for i in ids)]
    )


def times_of(streams: Streams) -> Array:
    times = (batch.events.times for stream in streams for batch in stream.batches)
    return np.concatenate([np.empty(0, np.int64), *times])


class Unanswered(NamedTuple):
    """A field whose value decides whether a prediction can get feedback."""

    path: str
    answered: list[str]
    silent: list[str]


class Joined:
    """Predictions and one kind of answer. Rows count accepted events."""

    def __init__(self, predictions: Streams, answers: Streams) -> None:
        """`answers` are the predictions themselves where they carry their own labels."""
        self.predictions, self.answers = predictions, answers
        self.model = predictions[0].model
        ids, times = ids_of(predictions), times_of(predictions)
        if all(stream.label == PREDICTIONS for stream in answers):
            self.answer_rows = self.prediction_rows = np.arange(len(ids))
            self.answered, self.delays = np.ones(len(ids), bool), times[:0]
            return
        asked, answer_times = ids_of(answers), times_of(answers)
        oldest_first = np.argsort(times, kind="stable")
        distinct, first = np.unique(ids[oldest_first], return_index=True)
        self.answer_rows = np.flatnonzero(np.isin(asked, distinct))
        # Each answer's earliest prediction.
        self.prediction_rows = oldest_first[
            first[np.searchsorted(distinct, asked[self.answer_rows])]
        ]
        self.answered = np.isin(ids, asked)
        ours, theirs = times[self.prediction_rows], answer_times[self.answer_rows]
        self.delays = (theirs - ours)[(ours > NEVER) & (theirs > NEVER)]

    @cached_property
    def scores(self) -> Array:
        return gather(self.predictions, "score")

    @cached_property
    def labels(self) -> Array:
        """Of each pair."""
        return np.asarray(gather(self.answers, "label")[self.answer_rows])

    @cached_property
    def selection(self) -> Separation:
        """How much higher the predictions that got feedback scored than those that got none."""
        return separation(self.scores, self.answered)

    @cached_property
    def orientation(self) -> Separation | None:
        """How much higher positives score. None if the labelled are too biased a sample to say.

        Reviewers see the high scores, and customers report the positives that scored low. Among
        those alone, a good model's scores look reversed.
        """
        if self.model.default_label is not None:
            positive = np.full(len(self.scores), self.model.default_value() == 1)
            positive[self.prediction_rows] = self.labels == 1
            return separation(self.scores, positive)
        scores, positive = self.scores[self.prediction_rows], self.labels == 1
        whole = separation(scores, positive)
        if self.is_biased or not len(scores):
            return None
        # A file may hold only the labelled. Then the highest scores, all reviewed, give it away.
        top = np.argsort(-scores)[: len(scores) // 3]
        against = separation(scores[top], positive[top]).z
        return None if whole.z <= -SURE and against > 0 else whole

    @cached_property
    def shows_no_skill(self) -> bool:
        """Whether there are pairs enough to see that labels have nothing to do with the output."""
        labels, served = self.labels, gather(self.predictions, "prediction")[self.prediction_rows]
        counts = Counter(label for label in labels.tolist() if label == label)
        if counts.total() - max(counts.values(), default=0) < _ENOUGH_TO_JUDGE or self.is_biased:
            return False
        if self.model.spec.label_role == "number":
            z = correlation(served, labels) * len(labels) ** 0.5
            return bool(np.isfinite(served).all() and abs(z) < 2)
        scores = self.scores[self.prediction_rows]
        found = separation(scores, labels == 1).z, agreement(served.astype(str), labels.astype(str))
        return max(map(abs, found)) < 2

    @property
    def is_biased(self) -> bool:
        """Whether getting a label depends on the score."""
        return abs(self.selection.z) >= SURE and abs(self.selection.auc - 0.5) > 0.05

    @cached_property
    def unanswered(self) -> Unanswered | None:
        """Predictions that never get feedback, such as declined payments, if a field marks them.

        Low scores and young predictions get little feedback anyway, so neither counts.
        """
        stream, times = self.predictions[0], times_of(self.predictions)
        if len(self.predictions) > 1 or self.answered.sum() < _EXPECTED:
            return None
        old = times <= np.quantile(times[self.answered], 0.75)
        fields = [f for f in stream.fields.values() if 1 < len(f.texts) <= _MOST_DECISIONS]
        fields = [f for f in fields if f.share > 0.9 and not (f.is_time or f.says(names.CALENDAR))]
        fields.sort(key=lambda found: (found.is_output, bool(found.numbers)))
        paths = [found.path for found in fields[:20]]
        for path, column in zip(paths, stream.columns_at(paths), strict=True):
            values = column[stream.accepted_rows]
            found = sorted(set(values) - {""})
            if silent := [v for v in found if self._is_silent(values[old] == v, old)]:
                return Unanswered(path, [value for value in found if value not in silent], silent)
        return None

    def _is_silent(self, group: Array, among: Array) -> bool:
        answered, scores = self.answered[among], self.scores[among]
        if group.all() or separation(scores, group).auc < 0.45:
            return False
        expected = group.sum() * answered[~group].mean()
        # A good model's high scores would get more feedback than the rest, not as much.
        if separation(scores, group).auc > 0.9 and (rest := np.flatnonzero(~group)).size:
            top = rest[np.argsort(scores[rest])[-max(len(rest) // 10, 1) :]]
            expected = max(expected, group.sum() * answered[top].mean())
        return bool(expected >= _EXPECTED and answered[group].sum() <= 0.02 * expected)
