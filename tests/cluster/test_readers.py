"""What one reader learns of a log must reach the shards even when another takes its place."""

from contextlib import ExitStack

import pytest

from monitor.cluster.layout import Layout
from monitor.cluster.lease import ShardLease
from monitor.cluster.reader_supervisor import ReaderSupervisor
from monitor.cluster.shard import Shard
from monitor.config import parse_config
from monitor.core.messages import Partition
from monitor.core.reject_log import RejectLog
from monitor.live.fleet import Fleet
from monitor.sources.protocol import Position
from tests.cluster.test_exactly_once import posted
from tests.live.support import binary_model, labels, now_ms
from tests.services import wait_until


class Wired(ExitStack):
    """One worker's shards and readers on a real broker. Envelopes to `deaf` shards are lost."""

    def __init__(self, kafka, folder, model):
        super().__init__()
        settings = {"kafka": kafka.settings, "state": str(folder), "cluster": {"shards": 2}}
        config = parse_config({"models": [model], **settings})
        self.layout, self.deaf = Layout(config), set()
        self.readers = ReaderSupervisor(fleet := Fleet(config), self)
        self.shards = []
        for number in range(2):
            lease = ShardLease(config, number, self.layout.inbox(number))
            self.callback(lease.close)
            self.shards.append(Shard(config, lease, self, RejectLog(), print, None))
            fleet.attach(self.shards[-1].roster)
        self.shares = [shard.shares["m"] for shard in self.shards]
        self.callback(self.readers.close)

    def send(self, to, envelope):
        if to.number not in self.deaf:
            self.readers.hear(envelope := posted(envelope))
            self.shards[to.number].receive(envelope)

    def read_until(self, condition):
        def step():
            self.readers.step(0.05, congested=False, swamped=False)
            for shard in self.shards:
                shard.count(at_once=True)
            return condition()

        wait_until(step, 30, interval=0)

    def accepted(self):
        return sum(share.counting.ledger.counts["feedback"]["accepted"] for share in self.shares)


@pytest.mark.parametrize("successor", ["in this worker", "in the shard's next owner"])
def test_a_truncation_reaches_a_shard_that_missed_the_reader_who_met_it(kafka, tmp_path, successor):
    model, _, topic = binary_model(kafka)
    key = "feedback", Partition(topic, 0)
    kafka.produce(topic, labels(range(10)))
    with Wired(kafka, tmp_path, model) as worker:
        for share in worker.shares:  # they have counted 30 records that the log no longer has
            share.progress.positions[key] = Position(40, None)
        home = worker.layout.home(key[1])
        worker.deaf = {1 - home}
        worker.readers.follow(worker.shards)
        worker.read_until(lambda: worker.shares[home].truncations)
        if successor != "in this worker":
            worker.readers.close()
            worker.readers = ReaderSupervisor(worker.readers._fleet, worker)
            worker.callback(worker.readers.close)
        worker.readers.follow(worker.shards)
        worker.deaf = set()
        kafka.produce(topic, labels(range(10, 30)))
        worker.read_until(lambda: worker.accepted() == 20)
        assert [share.progress.positions[key].offset for share in worker.shares] == [30, 30]


def test_a_gap_that_a_single_process_left_is_measured_by_a_later_reader(kafka, tmp_path):
    model, _, topic = binary_model(kafka, default_label=0)
    key, resumed_at = ("feedback", Partition(topic, 0)), now_ms() - 5000
    kafka.produce(topic, labels(range(20)), times_ms=[resumed_at] * 20)
    with Wired(kafka, tmp_path, model) as worker:
        for share in worker.shares:
            share.progress.positions[key] = Position(10, None)
            share.progress.gaps.add(key)
        worker.deaf = {0, 1}
        worker.readers.follow(worker.shards)
        [first] = worker.readers.lanes.all
        worker.read_until(lambda: first.sent["m"][key].offset == 20)
        worker.deaf = set()  # so they ask for the events again, which opens another reader
        worker.read_until(lambda: worker.accepted() == 10)
        assert worker.readers.lanes.all != [first]
        for share in worker.shares:
            [(_, until)] = share.counting.join.held.feedback.gaps
            assert (until, share.progress.gaps) == (resumed_at * 1000 - 1, set())
