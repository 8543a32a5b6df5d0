"""Workers as users start them, simulated traffic, and one process to compare with."""

import contextlib
import itertools
import random
import signal
import threading
import uuid

import msgspec
import pytest

from tests.live.support import Monitor
from tests.services import wait_until

# What must equal one process's, beside the `model_` gauges.
COUNTS = ("events_total", "rejected_total", "matched_total", "expired_total", "waiting")
_BURST = 200


class Cluster(contextlib.ExitStack):
    def __init__(self, folder, kafka_address, *models, shards=4, session_timeout="3s", **settings):
        super().__init__()
        self.workers = []  # those that are running
        self.models = list(models)
        self.group = f"group-{uuid.uuid4().hex}"
        self.settings = {
            "kafka": {"bootstrap_servers": kafka_address, "group_id": self.group},
            "state": str(folder / "state"),
            "cluster": {"shards": shards, "session_timeout": session_timeout},
            **settings,
        }
        self._folders = (folder / f"worker-{number}" for number in itertools.count())

    def add(self, **settings):
        worker = Monitor(next(self._folders), None, *self.models, **self.settings | settings)
        self.workers.append(self.enter_context(worker))
        return worker

    def stop(self, worker):
        self.workers.remove(worker)
        worker.stop()
        assert worker.child.returncode == 0, worker.log.read_text()

    def kill(self, worker):
        self.workers.remove(worker)
        worker.kill()

    @contextlib.contextmanager
    def frozen(self, worker):
        self.workers.remove(worker)
        worker.child.send_signal(signal.SIGSTOP)
        yield
        worker.child.send_signal(signal.SIGCONT)
        self.workers.append(worker)

    def whole(self):
        """The scrape of the one worker that reports, if shards are spread and none is missing."""
        scrapes = [worker.scrape() for worker in self.workers]
        owned = [series("monitor_shards_owned") or 0 for series in scrapes]
        reports = [series for series in scrapes if series("monitor_shards_missing") is not None]
        spread = sum(owned) == self.settings["cluster"]["shards"] and max(owned) - min(owned) <= 1
        return (
            spread and len(reports) == 1 and not reports[0]("monitor_shards_missing") and reports[0]
        )

    def until(self, condition=lambda series: True, timeout=120):
        try:
            return wait_until(lambda: (s := self.whole()) and condition(s) and s, timeout, 0.25)
        except TimeoutError as error:
            for worker in self.workers:
                owned = worker.scrape()("monitor_shards_owned")
                error.add_note(f"{worker.log}: {owned} shards, {worker.get('/readyz')}")
            raise

    def reporter(self):
        return next(w for w in self.workers if w.scrape()("monitor_shards_missing") is not None)

    def expect(self, expected):
        """Wait until the cluster shows these numbers."""
        expected = pytest.approx(numbers(expected), rel=1e-9, abs=1e-9)
        with contextlib.suppress(TimeoutError):
            self.until(lambda series: numbers(series) == expected, timeout=60)
        assert numbers(self.until()) == expected


def numbers(series):
    counts = {
        key: value for key, value in series.items() if key[0].removeprefix("monitor_") in COUNTS
    }
    return series.unmoving() | counts


def one_process(folder, kafka_address, *models, settled=lambda series: True):
    """What an undisturbed single process makes of the topics."""
    with Monitor(folder, kafka_address, *models) as monitor:
        monitor.caught_up()
        taken = monitor.until(settled)("monitor_clock_timestamp_seconds", model=models[0]["name"])
        # Slices are refreshed every two seconds.
        return monitor.until(
            lambda s: s("monitor_clock_timestamp_seconds", model=models[0]["name"]) > taken + 4
        )


@contextlib.contextmanager
def traffic(kafka, topics, pause=0.05):
    """Unkeyed predictions, and keyed labels and sales: with repeats, corrections and junk."""
    producer, stop, dice = kafka.producer(), threading.Event(), random.Random(1)

    def send(topic, id, key=None, **event):
        producer.produce(topic, msgspec.json.encode({"id": id, **event}), key)

    def write():
        for first in itertools.count(0, _BURST):
            for id in range(first, first + _BURST):
                score = 2 if id % 97 == 0 else id * 37 % 200 / 200
                env = "test" if id % 11 == 0 else "prod"
                for _ in range(1 + (id % 50 == 0)):
                    send(topics[0], id, score=score, version=id % 2, country=id % 7, env=env)
                earlier = id - 10 * _BURST
                for _ in range(dice.choice([0, 1, 1, 1, 2])):
                    label = dice.random() < earlier * 37 % 200 / 200
                    send(topics[1], earlier, str(earlier), label=label)
                if id % 9 == 0:
                    send(topics[2], earlier, value=dice.random())
            producer.flush()
            if stop.wait(pause):
                return

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        stop.set()
        writer.join()
