"""Everything that one model's join remembers."""

import numpy as np

from monitor.config import ModelConfig
from monitor.config.kinds import pair_kinds
from monitor.core.columns import Array
from monitor.core.events import FEEDBACK, PREDICTIONS
from monitor.core.parts import Part, Parts, SavedParts, nest, unnest
from monitor.core.times import FOREVER, NEVER
from monitor.join.ages import Age
from monitor.join.buffer import EventBuffer
from monitor.join.dropped import DroppedIds
from monitor.join.feedback import NOT_ENDED, SETTINGS, FeedbackBuffer, wait_of
from monitor.join.ledger import Ledger
from monitor.join.replayed import Replayed
from monitor.join.run import Run

_AGES_SAMPLED = 2000


class JoinState:
    def __init__(self, model: ModelConfig) -> None:
        self.watermark = NEVER
        self.replayed: dict[str, Replayed] = {}  # by stream
        self.answers: dict[str, FeedbackBuffer] = {}
        for name in model.answer_streams:
            wait, grace = wait_of(model, name), model.grace_for(name)
            events = EventBuffer(model.name, wait + grace, model.allowed_lateness)
            self.answers[name] = FeedbackBuffer(name, wait, grace, events)
        self.ledger = Ledger([PREDICTIONS, *self.answers])
        longest = max(self.answers.values(), key=lambda answers: answers.horizon, default=None)
        self.feedback = self.answers.get(FEEDBACK)
        self.ages = [
            Age(kind, kind.age.length, self.feedback)
            for kind in pair_kinds(model)
            if kind.age and kind.age.length and self.feedback
        ]
        self.shared_until = NEVER - 1  # the newest prediction of an id that two versions have
        # The stream that decides whether a prediction waits, expires or is late.
        self.awaited = self.feedback or longest
        # The feedback, when it makes a pair on arrival and not at the end of the wait.
        self.immediate = None if model.counts_silence else self.feedback
        # How long a prediction waits. With nothing to wait for, that is to spot duplicates.
        self.horizon = (
            longest.horizon if longest else wait_of(model, FEEDBACK) + model.grace_for(FEEDBACK)
        )
        self.predictions = EventBuffer(model.name, self.horizon, model.allowed_lateness)
        self.dropped = DroppedIds()

    @property
    def oldest_held(self) -> int:
        """No held row has an earlier time. A correction may emit any held row again."""
        return min((run.earliest for run in self.runs()), default=FOREVER)

    def runs(self) -> list[Run]:
        return [run for buffer in self._buffers().values() for run in buffer.runs.values()]

    def survey(self) -> None:
        """Refresh the ledger's figures that take a look at what is held."""
        self.ledger.waiting_times = self._waiting_times()
        sizes = [(run.size_bytes, run.mapped) for run in self.runs()]
        sizes += [(left.hashes.nbytes, left.mapped) for left in self.dropped.tombstones.values()]
        self.ledger.held_bytes = {
            "memory": sum(size for size, mapped in sizes if not mapped),
            "disk": sum(size for size, mapped in sizes if mapped),
        }

    def keep_shard(self, shard: int, shards: int) -> None:
        """Forget the events that belong to other shards."""
        ended = [answers.ended for answers in self.answers.values()]
        self.predictions.keep_shard(
            shard, shards, min(ended, default=self.watermark - self.horizon)
        )
        for answers in self.answers.values():
            answers.events.keep_shard(shard, shards, answers.ended)
        self._recount_waiting()

    def parts(self) -> Parts:
        awaited = self.awaited and self.awaited.name
        about = {"clock": self.watermark, "awaited": awaited, "shared_until": self.shared_until}
        parts = {"about": Part(None, about.copy), **nest("dropped", self.dropped.parts())}
        parts |= {f"ages/{age.length}": Part(None, dict(age.record()).copy) for age in self.ages}
        for name, buffer in self._buffers().items():
            record = {"waiting": self.ledger.waiting[name], **self.ledger.activity[name].record()}
            if answers := self.answers.get(name):
                record |= answers.record()
            parts[f"streams/{name}/about"] = Part(None, record.copy)
            parts |= nest(f"streams/{name}/runs", buffer.parts())
            if replayed := self.replayed.get(name):
                parts[f"streams/{name}/replayed"] = Part(None, replayed._asdict)
        return parts

    def restore(self, saved: SavedParts) -> None:
        self.watermark = saved["about"].record["clock"]
        self.shared_until = saved["about"].record["shared_until"]
        self.dropped.restore(unnest("dropped", saved))
        for age in self.ages:
            stored = saved.get(f"ages/{age.length}")
            age.restore(stored.record if stored else None, self.watermark)
        for name, buffer in self._buffers().items():
            buffer.restore(unnest(f"streams/{name}/runs", saved))
            if replayed := saved.get(f"streams/{name}/replayed"):
                self.replayed[name] = Replayed(**replayed.record)
            about, answers = saved.get(f"streams/{name}/about"), self.answers.get(name)
            if about:
                self.ledger.waiting[name] = about.record["waiting"]
                self.ledger.activity[name].absorb(about.record)
            if answers and about:
                answers.restore(about.record)
            elif answers:  # new in the config
                answers.ended = max(self.watermark - answers.horizon, NOT_ENDED)
                answers.make_final(answers.ended, SETTINGS)
        if saved["about"].record["awaited"] != (self.awaited and self.awaited.name):
            self._recount_waiting()

    def _buffers(self) -> dict[str, EventBuffer]:
        return {PREDICTIONS: self.predictions} | {n: a.events for n, a in self.answers.items()}

    def _recount_waiting(self) -> None:
        for name, buffer in self._buffers().items():
            answers = self.answers.get(name, self.awaited)
            held = buffer.between(answers.ended, FOREVER) if answers else ()
            self.ledger.waiting[name] = sum(int((rows.flags == 0).sum()) for rows in held)

    def _waiting_times(self) -> Array:
        """The times of an even sample of the predictions that wait."""
        if self.awaited is None or not (waiting := self.ledger.waiting[PREDICTIONS]):
            return np.empty(0, np.int64)
        stride = waiting // _AGES_SAMPLED | 1
        ended, samples = max(self.awaited.ended, NEVER), [np.empty(0, np.int64)]
        for run in self.predictions.runs.values():
            if run.latest > ended:
                rows = slice(run.first_after(ended), None, stride)
                times = run.columns["time"][rows]
                samples.append(times[(run.flags[rows] == 0) & (times > ended)])
        return np.concatenate(samples)
