"""The role of one worker: merge the shards' summaries, evaluate alerts and export the result."""

import socket
import time
from collections.abc import Mapping

from monitor.cluster.envelopes import Envelope
from monitor.cluster.layout import Layout
from monitor.cluster.lease import ShardLease
from monitor.cluster.merged_model import MergedModel
from monitor.cluster.summaries import OLDEST_USED, SummaryReplica
from monitor.cluster.transport import Outbox
from monitor.config import Config, ModelConfig
from monitor.core.parts import Parts, SavedParts
from monitor.core.snapshot import ModelProblem
from monitor.core.times import MINUTE, NEVER, wall_clock
from monitor.engine import Counting
from monitor.live import storage
from monitor.live.pace import Pace, Pause
from monitor.live.roster import Roster, by_model
from monitor.replay.reference import learn_reference

_SHOWN_FOR = MINUTE  # the last whole merge stands this long, which covers a handover
_ASK_AGAIN_SECONDS = 1.0


def listen_address(config: Config) -> str:
    """Where this worker's page and API are, as another machine would name it."""
    own = config.listen
    return str(own._replace(host=socket.gethostname()) if own.host in ("0.0.0.0", "::") else own)


class Reporter:
    def __init__(self, config: Config, lease: ShardLease, outbox: Outbox) -> None:
        self.lease, self.checkpoints = lease, lease.checkpoints
        self.number = lease.inbox.number
        self._config, self._layout = config, Layout(config)
        self._outbox = outbox
        self.roster = Roster(self._build, lease.load())
        self._models = self.roster.running
        self._replicas = [SummaryReplica() for _ in range(self._layout.shards)]
        self._asked_at = [0.0] * self._layout.shards
        self._pace = Pace(live=Pause(1, 10, share=0.1), backlog=Pause(10, 10, share=0.1))
        self._whole: set[str] = set()
        self._disputed_since: dict[str, int] = {}
        self._being_saved: dict[str, int] = {}
        self.missing = set(range(self._layout.shards))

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
        newest = max(replica.sent_at for replica in self._replicas)
        self.missing = {n for n, each in enumerate(self._replicas) if each.silent(newest, now)}
        heard = [] if self.missing else [by_model(replica.parts) for replica in self._replicas]
        disputed = {}
        for name, merged in self._models.items() if heard else ():
            own = [models.get(name, {}) for models in heard]
            statuses = [parts["status"].record for parts in own if "status" in parts]
            if [status["fingerprint"] for status in statuses] == [merged.fingerprint] * len(own):
                caught_up[name] = all(status["caught_up"] for status in statuses)
                summaries[name] = own
                merged.evaluate_alerts(own)
            else:
                disputed[name] = self._disputed_since.get(name, now)
        self._whole, self._disputed_since = set(summaries), disputed
        unmerged = any(self._models[name].merged_at == NEVER for name in summaries)
        if summaries and (unmerged or self._pace.due(caught_up)):
            with self._pace.turn(caught_up):
                for name, own in summaries.items():
                    self._models[name].merge(own)
                    self._models[name].merged_at = now

    def shown(self) -> tuple[Mapping[str, MergedModel], Mapping[str, bool]]:
        """The models to export, and whether each is caught up."""
        oldest = wall_clock() - _SHOWN_FOR
        shown = {name: m for name, m in self._models.items() if m.merged_at > oldest}
        return shown, {name: m.caught_up and name in self._whole for name, m in shown.items()}

    def problems(self) -> list[str]:
        if not self.missing:
            return []
        shards = ", ".join(map(str, sorted(self.missing)))
        return [f"no current summary from shard {shards}"]

    def model_problems(self) -> dict[str, ModelProblem]:
        """Of the models that have stood still for longer than a new config takes to spread."""
        text = "the cluster's workers differ in this model's settings; see each one's log"
        return {
            name: ModelProblem("workers", text, self._models[name].model.labels)
            for name, since in self._disputed_since.items()
            if wall_clock() - since > _SHOWN_FOR
        }

    def countings(self) -> list[Counting]:
        return []

    def parts(self) -> Parts:
        self._being_saved = {name: merged.evaluated_until for name, merged in self._models.items()}
        return {**self.roster.parts(), **self.lease.parts()}

    def saved(self) -> None:
        """The last `parts` are stored, so the shards can drop the alert inputs behind them."""
        head = {
            "kind": "evaluated",
            "until": self._being_saved,
            "listen": listen_address(self._config),
        }
        for shard in range(self._layout.shards):
            self._tell(shard, head)

    def _build(self, model: ModelConfig, saved: SavedParts) -> MergedModel:
        merged = MergedModel(model)
        if saved:
            merged.restore(saved)
        learn_reference(self._config, merged.model, merged.reporting.evaluator)
        return merged

    def _tell(self, shard: int, head: Mapping[str, object]) -> None:
        self._outbox.send(self._layout.inbox(shard), Envelope({**head, "sent_at": wall_clock()}))
