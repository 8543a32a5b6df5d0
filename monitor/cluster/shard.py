"""One shard in its owner: events come in, and summaries and checkpoints go out."""

import logging
import time
from collections.abc import Callable, Mapping

from monitor.cluster.envelopes import Envelope
from monitor.cluster.layout import Layout
from monitor.cluster.lease import ShardLease
from monitor.cluster.model_share import ALERT_INPUTS, ModelShare
from monitor.cluster.refetched_letters import RefetchedLetters
from monitor.cluster.shuffle_batch import ShuffleBatch
from monitor.cluster.summaries import SummarySender
from monitor.cluster.transport import Outbox, dropping_damage
from monitor.config import Config, ModelConfig
from monitor.core.messages import Partition
from monitor.core.parts import Parts, Record, SavedParts, nest
from monitor.core.reject_log import RejectLog
from monitor.core.times import wall_clock
from monitor.engine import Counting
from monitor.live import storage
from monitor.live.offsets import Key, Positions, lowest_offsets
from monitor.live.pace import Pace, Pause
from monitor.live.roster import Roster
from monitor.state import model_folder

log = logging.getLogger(__name__)

_BYTES_A_MODEL, _MOST_MODELS = 6 << 20, 8
_ASK_AGAIN_SECONDS = 2.0
_ALERT_INPUTS_SECONDS = 1.5


class Shard:
    def __init__(
        self,
        config: Config,
        lease: ShardLease,
        outbox: Outbox,
        rejects: RejectLog,
        commit: Callable[[Mapping[Partition, int]], None],
        letters: RefetchedLetters | None,
    ) -> None:
        self.lease, self.checkpoints = lease, lease.checkpoints
        self.number = lease.inbox.number
        self._offsets_being_saved: dict[Partition, int] = {}
        self._config, self._layout = config, Layout(config)
        self._outbox, self._rejects, self._commit = outbox, rejects, commit
        self._letters = letters
        self._summaries = SummarySender(self.number)
        self._pace = Pace(live=Pause(1, 10, share=0.02), backlog=Pause(30, 30, share=0.02))
        self._reported_at = 0.0
        self.reporter = 0, ""  # when it was last heard, and where it listens
        self._gathered = 0  # bytes of events
        self._asked_at: dict[str, float] = {}  # by reader
        self._disputed: set[str] = set()
        self.roster = Roster(self._build, lease.load())
        self.shares = self.roster.running

    def reloaded(self) -> None:
        """The models have changed, so the reporter must drop what it has of the old ones."""
        self._summaries.start_over()
        self._disputed.clear()

    def receive(self, envelope: Envelope) -> None:
        head = envelope.head
        if head["kind"] == "events":
            with dropping_damage(self.lease.inbox):
                self._receive_events(envelope)
        elif head["kind"] == "resend":
            self._summaries.start_over()
        elif head["kind"] == "evaluated":
            self.reporter = head["sent_at"], head.get("listen", "")
            for model in head["until"].keys() & self.shares.keys():
                self.shares[model].forget_evaluated(head["until"][model])

    def count(self, at_once: bool) -> None:
        """Unless `at_once`, a backlog gathers enough to be worth the fixed cost of counting."""
        at_once |= self._gathered >= _BYTES_A_MODEL * min(len(self.shares), _MOST_MODELS)
        engines = len(self.shares) * self._layout.shards
        for share in self.shares.values():
            refused = share.count(self._rejects, wall_clock(), at_once, engines)
            if self._letters:
                self._letters.send(refused)
        self.checkpoints.by_cpu_time = not any(share.caught_up for share in self.shares.values())
        if at_once:
            self._gathered = 0

    def report(self) -> None:
        """Send summaries when due. Alert inputs go more often, and show the shard is alive."""
        caught_up = {model: share.caught_up for model, share in self.shares.items()}
        if self._pace.due(caught_up) or not self._summaries.started:
            self.count(at_once=True)
            with self._pace.turn(caught_up):
                self._send({model_folder(m): share.summary() for m, share in self.shares.items()})
        elif time.monotonic() - self._reported_at > _ALERT_INPUTS_SECONDS:
            shares = self.shares.items()
            self._send({f"{model_folder(m)}/{ALERT_INPUTS}": s.alert_inputs() for m, s in shares})

    def positions(self, model: str) -> Positions:
        """How far this shard has counted, in the partitions that its owner reads."""
        counted = self.shares[model].progress.positions
        return {key: at for key, at in counted.items() if self._layout.home(key[1]) == self.number}

    def gaps(self, model: str) -> set[Key]:
        """Deleted records that a single process had met there, and not yet measured."""
        gaps = self.shares[model].progress.gaps
        return {key for key in gaps if self._layout.home(key[1]) == self.number}

    def countings(self) -> list[Counting]:
        return [share.counting for share in self.shares.values()]

    def parts(self) -> Parts:
        self.count(at_once=True)
        if self._letters:  # the next owner will not count their events again
            self._letters.flush()
        self._offsets_being_saved = lowest_offsets(map(self.positions, self.shares))
        return {**self.roster.parts(), **self.lease.parts()}

    def saved(self) -> None:
        self._commit(self._offsets_being_saved)

    def _build(self, model: ModelConfig, saved: SavedParts) -> ModelShare:
        share = ModelShare(model)
        if saved:
            storage.require_fit(self._config, model, saved)
            if "counts" in saved:
                share.restore(saved)
            else:  # a single process stored these
                share.inherit(saved, self.number, self._layout.shards)
        return share

    def _send(self, folders: Mapping[str, Parts]) -> None:
        parts = {n: p for folder, own in folders.items() for n, p in nest(folder, own).items()}
        envelope = self._summaries.envelope(parts, tuple(f"{folder}/" for folder in folders))
        self._outbox.send(self._layout.summaries, envelope)
        self._reported_at = time.monotonic()

    def _receive_events(self, envelope: Envelope) -> None:
        head, wanted = envelope.head, []
        batches: dict[str, list[tuple[str, ShuffleBatch]]] = {}
        for record in envelope.records:
            batch = ShuffleBatch.from_record(record)
            self._gathered += batch.events.size_bytes
            batches.setdefault(record["model"], []).append((record["stream"], batch))
        for model, news in head["models"].items():
            if (share := self.shares.get(model)) and self._agrees(model, news):
                share.expect(head["partition_counts"], wall_clock())
                gaps = share.receive(news, batches.get(model, ()))
                wanted += [(model, *key, position) for key, position in gaps.items()]

        now = time.monotonic()
        self._asked_at = {r: t for r, t in self._asked_at.items() if now - t < _ASK_AGAIN_SECONDS}
        if wanted and head["reader"] not in self._asked_at:
            self._asked_at[head["reader"]] = now
            request = {"kind": "rewind", "reader": head["reader"], "wanted": wanted}
            request["sent_at"] = wall_clock()
            self._outbox.send(self._layout.inbox(head["reply_to"]), Envelope(request))

    def _agrees(self, model: str, news: Record) -> bool:
        agreed: bool = news["fingerprint"] == self.shares[model].fingerprint
        if not agreed and model not in self._disputed:
            self._disputed.add(model)
            log.warning("model %r waits until every worker has the same settings for it", model)
        return agreed
