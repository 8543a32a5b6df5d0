"""The role of one worker: merge the shards' summaries, evaluate alerts and export the result."""

import time
from collections.abc import Mapping

from monitor.cluster.envelopes import Envelope
from monitor.cluster.layout import Layout
from monitor.cluster.lease import ShardLease
from monitor.cluster.merged_model import MergedModel
from monitor.cluster.summaries import OLDEST_USED, SummaryReplica
from monitor.cluster.transport import Outbox
from monitor.config import Config
from monitor.core.parts import Parts, SavedParts, nest, unnest
from monitor.core.times import MINUTE, NEVER, wall_clock
from monitor.join import Run
from monitor.live import storage
from monitor.live.pace import Pace, Pause
from monitor.replay.reference import learn_reference
from monitor.state import model_folder

_SHOWN_FOR = MINUTE  # the last whole merge stands this long, which covers a handover
_ASK_AGAIN_SECONDS = 1.0


class Reporter:
    def __init__(self, config: Config, lease: ShardLease, outbox: Outbox) -> None:
        self.lease, self.checkpoints = lease, lease.checkpoints
        self._layout = Layout(config)
        self._outbox = outbox
        self._models = {model.name: MergedModel(model) for model in config.models}
        self._replicas = [SummaryReplica() for _ in range(self._layout.shards)]
        self._asked_at = [0.0] * self._layout.shards
        self._pace = Pace(live=Pause(1, 10, share=0.1), backlog=Pause(10, 10, share=0.1))
        self._whole: list[str] = []
        self._merged_at = dict.fromkeys(self._models, NEVER)
        self._being_saved: dict[str, int] = {}
        self.missing = set(range(self._layout.shards))

        saved, inherited = lease.load()
        for name, merged in self._models.items():
            if parts := unnest(model_folder(name), saved):
                merged.restore(parts)
            learn_reference(config, merged.model, merged.reporting.evaluator)
        self._dormant = {} if inherited else storage.dormant_parts(saved, config.models)

    def receive(self, envelope: Envelope) -> None:
        shard = envelope.head["shard"]
        outdated = wall_clock() - envelope.head["sent_at"] > OLDEST_USED
        if outdated or self._replicas[shard].apply(envelope):
            return
        if time.monotonic() - self._asked_at[shard] > _ASK_AGAIN_SECONDS:
            self._asked_at[shard] = time.monotonic()
            self._tell(shard, {"kind": "resend"})

    def step(self) -> None:
        """Evaluate and merge each model that every shard has just reported on."""
        storage.accept_requests(self.checkpoints, self._models)
        now, caught_up, summaries = wall_clock(), {}, {}
        self.missing, self._whole = set(), []
        newest = max(replica.sent_at for replica in self._replicas)
        heard = [{} if replica.silent(newest, now) else replica.parts for replica in self._replicas]
        for name in self._models:
            statuses = [self._status(parts, name) for parts in heard]
            self.missing |= {shard for shard, status in enumerate(statuses) if status is None}
            if None not in statuses:
                self._whole.append(name)
                caught_up[name] = all(statuses)
                summaries[name] = [unnest(model_folder(name), parts) for parts in heard]
                self._models[name].evaluate_alerts(summaries[name])
        if self._whole and self._pace.due(caught_up):
            with self._pace.turn(caught_up):
                for name in self._whole:
                    self._models[name].merge(summaries[name])
                    self._merged_at[name] = now

    def shown(self) -> tuple[Mapping[str, MergedModel], Mapping[str, bool]]:
        """The models to export, and whether each is caught up."""
        oldest = wall_clock() - _SHOWN_FOR
        shown = {name: m for name, m in self._models.items() if self._merged_at[name] > oldest}
        return shown, {name: m.caught_up and name in self._whole for name, m in shown.items()}

    def problems(self) -> list[str]:
        if not self.missing:
            return []
        shards = ", ".join(map(str, sorted(self.missing)))
        return [f"no current summary, under this worker's settings, from shard {shards}"]

    def runs(self) -> list[Run]:
        return []

    def parts(self) -> Parts:
        parts = {**self._dormant, **self.lease.parts()}
        for name, merged in self._models.items():
            parts |= nest(model_folder(name), merged.parts())
        self._being_saved = {name: merged.evaluated_until for name, merged in self._models.items()}
        return parts

    def saved(self) -> None:
        """The last `parts` are stored, so the shards can drop the alert inputs behind them."""
        for shard in range(self._layout.shards):
            self._tell(shard, {"kind": "evaluated", "until": self._being_saved})

    def _status(self, parts: SavedParts, model: str) -> bool | None:
        """Whether a shard is caught up, or None when it has no summary that can be used."""
        status = parts.get(f"{model_folder(model)}/status")
        if status is None:
            return None
        agreed = status.record["fingerprint"] == self._models[model].fingerprint
        return bool(status.record["caught_up"]) if agreed else None

    def _tell(self, shard: int, head: dict[str, object]) -> None:
        self._outbox.send(self._layout.inbox(shard), Envelope(head | {"sent_at": wall_clock()}))
