"""What happens when events arrive: duplicates, first matches and corrections."""

from typing import NamedTuple

import numpy as np

from monitor.config import ModelConfig
from monitor.core.columns import Array, Columns, select
from monitor.core.events import FEEDBACK, PREDICTIONS, without_id
from monitor.core.times import FOREVER
from monitor.join.admission import Admitted, admit
from monitor.join.ages import Age
from monitor.join.buffer import HeldRows, Near
from monitor.join.changes import ChangeWriter, Pairing
from monitor.join.codes import without_features
from monitor.join.deadlines import settle, settle_age
from monitor.join.feedback import SETTINGS, FeedbackBuffer, wait_of
from monitor.join.join_state import JoinState
from monitor.join.matching import Groups, Matches, group, meet
from monitor.join.run import MATCHED
from monitor.join.shared import Couples, SharedPairs


class Admission(NamedTuple):
    accepted: Array  # a mask: the others were duplicates, late or crowded
    crowded: Array  # the rows whose id has too many events


class Arrivals:
    """Both methods take packed columns.

    Where an event changes a wait that has ended, that wait is taken back and counted again.
    """

    def __init__(
        self, model: ModelConfig, held: JoinState, write: ChangeWriter, shared: SharedPairs
    ) -> None:
        self._shared = shared
        self._held = held
        self._write = write
        self._count = held.ledger.count
        self._limit = model.limits.events_per_id
        self._wait = wait_of(model, FEEDBACK)
        self._only_first = model.repeats == "first"
        self._shows_early = model.alerts.enabled and model.spec.has_positive_class

    def add_predictions(self, packed: Columns) -> Admission:
        rows = np.arange(len(packed["time"]))
        accepts = np.ones(len(rows), np.bool_)
        if not self._held.answers:
            nameless = without_id(packed["id"])
            if nameless.any():
                self._accept(packed if nameless.all() else select(packed, nameless), 1)
                packed, rows = select(packed, ~nameless), rows[~nameless]

        groups = group(packed["id"])
        span = self._wait if self._only_first else 0
        self._shared.recount(self._shared.couples(groups, packed["time"]), -1)
        new = admit(self._held.predictions, packed, groups, self._limit, self._wait, span)
        if new.before or len(groups.distinct) < len(rows):
            self._shared.notice(new.before + new.added)
        refused = new.crowded & (not self._only_first)
        duplicates = len(rows) - new.original.sum() - refused.sum() + len(new.displaced)
        self._count(PREDICTIONS, "duplicate", duplicates)
        self._accept_originals(packed, groups, new)

        accepted = new.added.where(new.original[~new.crowded])
        oldest = packed["time"].min(initial=FOREVER)
        for answers in self._held.answers.values():
            near = Near(groups.owners, packed["time"], answers.wait)
            if early := answers.events.find(groups.distinct, near).originals():
                self._meet_early(answers, early, accepted, new.displaced)
            if oldest <= answers.ended:
                self._settle(answers, answers.correctable(new.displaced), -1)
                self._settle(answers, answers.correctable(accepted), 1)
        for age in (age for age in self._held.ages if oldest <= age.ended):
            for some, sign in ((new.displaced, -1), (accepted, 1)):
                settle_age(age, some.where(age.correctable(some.times)), self._write, sign)
        self._shared.recount(self._shared.couples(groups, packed["time"]), 1)
        accepts[rows[~new.original]] = False
        return Admission(accepts, rows[refused])

    def add_answers(self, answers: FeedbackBuffer, packed: Columns) -> Admission:
        rows, times = np.arange(len(packed["time"])), packed["time"]
        accepts = np.ones(len(rows), np.bool_)
        groups = group(packed["id"])
        near = Near(groups.owners, times, answers.wait)
        predictions = self._held.predictions.find(groups.distinct, near).originals()
        late = self._held.dropped.within(answers.wait, packed["id"], times)
        if (final := predictions.times <= answers.final).any():
            late |= _meet(predictions.where(final), near).used
            predictions = predictions.where(~final)
        if late.any():
            late &= ~_meet(predictions, near).used
            self._count(answers.name, "late", late.sum())
            packed, rows, accepts = select(packed, ~late), rows[~late], ~late
            groups = groups._replace(owners=groups.owners[~late], ranks=groups.ranks[~late])

        span = answers.wait if "event_id" in packed else None
        if reopened := answers.correctable(predictions):
            # The duplicate that an event displaces can be one more `wait` away.
            reach = near._replace(wait=max(answers.wait, min(2 * (span or 0), FOREVER)))
            reopened = reopened.where(_meet(reopened, reach).answered)
            self._settle(answers, reopened, -1)
        labels = answers is self._held.feedback
        aged = [(age, _overtaken(age, predictions, near)) for age in self._held.ages if labels]
        couples = self._shared.couples(groups, packed["time"]) if labels else None
        self._recount(aged, couples, -1)
        new = admit(answers.events, packed, groups, self._limit, answers.wait, span)
        self._count_answers(answers, new, times.min() <= answers.ended)

        everything = (new.before + new.added).originals()
        met = answers.meet(predictions, everything)
        self._mark_used(answers, everything, met)
        if answers.final_cause == SETTINGS:  # earlier settings may have left no tombstones
            unmet = new.added.where(new.added.flags == 0)
            answers.doubtful += int((unmet.times <= answers.final + answers.wait).sum())
        if answers is self._held.immediate:
            first = met.answered & (predictions.flags & MATCHED == 0)
            was = answers.meet(predictions, new.before)
            changed = was.answered & ~first
            if changed.any():
                changed &= (was.latest != met.latest) | (was.first_times != met.first_times)
            self._write.pairs(
                Pairing(predictions, new.before, was, changed),
                Pairing(predictions, everything, met, first | changed),
            )
            predictions.where(first).mark(MATCHED)
            self._count(PREDICTIONS, "matched", first.sum())
        elif answers is self._held.feedback and self._shows_early:
            first = met.answered & ~answers.meet(predictions, new.before).answered
            self._write.early(Pairing(predictions, everything, met, first))
        self._settle(answers, reopened, 1)
        self._recount(aged, couples, 1)
        accepts[rows[~new.original]] = False
        return Admission(accepts, rows[new.crowded])

    def _meet_early(
        self, answers: FeedbackBuffer, early: HeldRows, accepted: HeldRows, displaced: HeldRows
    ) -> None:
        """New predictions meet the events that were read before them."""
        met = answers.meet(accepted, early)
        self._mark_used(answers, early, met)
        if answers is self._held.immediate:
            undone = answers.meet(displaced, early)
            counted = undone.answered & (displaced.flags & MATCHED != 0)
            self._write.pairs(
                Pairing(displaced, early, undone, counted),
                Pairing(accepted, early, met, met.answered),
            )
            accepted.where(met.answered).mark(MATCHED)
            self._count(PREDICTIONS, "matched", met.answered.sum() - counted.sum())
        elif answers is self._held.feedback and self._shows_early:
            first = met.answered & ~np.isin(accepted.owners, displaced.owners)
            self._write.early(Pairing(accepted, early, met, first))

    def _count_answers(self, answers: FeedbackBuffer, new: Admitted, any_ended: bool) -> None:
        accepted = new.original.sum() - len(new.displaced)
        was_used = new.displaced.flags & MATCHED != 0
        self._count(answers.name, "accepted", accepted)
        self._count(answers.name, "duplicate", len(new.added) - accepted)
        self._count(answers.name, "matched", -was_used.sum())
        if any_ended:  # these count as expired until they meet a prediction
            added = new.added.originals().times <= answers.ended
            displaced = new.displaced.times[~was_used] <= answers.ended
            self._count(answers.name, "expired", added.sum() - displaced.sum())

    def _settle(self, answers: FeedbackBuffer, predictions: HeldRows, sign: int) -> None:
        settle(self._held, answers, predictions, self._write, sign)

    def _recount(
        self, aged: list[tuple[Age, HeldRows]], couples: Couples | None, sign: int
    ) -> None:
        for age, predictions in aged:
            settle_age(age, predictions, self._write, sign)
        self._shared.recount(couples, sign)

    def _accept_originals(self, packed: Columns, groups: Groups, new: Admitted) -> None:
        unseen = new.original
        if new.displaced:
            self._accept(new.displaced.columns(self._write.prediction_columns), -1)
            # Features are not held, so those of the copy that gave way stay in its place.
            replacing = unseen & np.isin(groups.owners, new.displaced.owners)
            self._accept(select(without_features(packed), replacing), 1)
            unseen = unseen & ~replacing
        self._accept(packed if unseen.all() else select(packed, unseen), 1)

    def _accept(self, packed: Columns, sign: int) -> None:
        if not (count := len(packed["time"])):
            return
        self._count(PREDICTIONS, "accepted", sign * count)
        self._write.predictions(packed, sign)
        if self._held.feedback is None:
            pairs = self._write.own_pairs(packed, sign)
            if self._held.awaited is None:
                self._count(PREDICTIONS, "matched", sign * pairs)
                self._count(PREDICTIONS, "expired", sign * (count - pairs))

    def _mark_used(self, answers: FeedbackBuffer, events: HeldRows, met: Matches) -> None:
        events.keep_for(met.partner_times)
        first_use = events.where(met.used & (events.flags == 0))
        first_use.mark(MATCHED)
        self._count(answers.name, "matched", len(first_use))
        self._count(answers.name, "expired", -(first_use.times <= answers.ended).sum())


def _overtaken(age: Age, predictions: HeldRows, labels: Near) -> HeldRows:
    """Those that were counted at this age, before a label from within it was read."""
    if counted := predictions.where(age.correctable(predictions.times)):
        middles, reach = age.span(counted.times)
        return counted.where(meet(counted.owners, middles, *labels[:2], reach).answered)
    return counted


def _meet(predictions: HeldRows, events: Near) -> Matches:
    """How predictions meet events that are not held yet."""
    return meet(predictions.owners, predictions.times, *events)
