"""`monitor run` as a user starts it, and what its port shows."""

import json
import sys
import time
import uuid
from urllib.error import HTTPError
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families

from tests.services import Process, free_port, wait_until

MONITOR = [sys.executable, "-m", "monitor"]


def now_ms():
    return time.time_ns() // 1_000_000


class Series(dict):
    """Values by (name, labels). Calling it looks one up, with `model` and window `all` implied."""

    @classmethod
    def of(cls, samples):
        return cls({(name, frozenset(labels.items())): value for name, labels, value in samples})

    def __call__(self, name, **labels):
        if name.startswith("model_") and "metric" not in labels:
            labels = {"window": "all", **labels}
        wanted = frozenset((key, str(value)) for key, value in labels.items())
        return self.get((name, wanted), self.get((name, wanted | {("model", "m")})))

    def events(self, stream, model="m"):
        """The outcomes that are not zero."""
        outcomes = "accepted", "duplicate", "filtered", "late", "rejected"
        labels = {"model": model, "stream": stream}
        counts = {o: self("monitor_events_total", outcome=o, **labels) for o in outcomes}
        return {outcome: count for outcome, count in counts.items() if count}

    def gauges(self):
        return {key: value for key, value in self.items() if key[0].startswith("model_")}

    def unmoving(self):
        """Without what allows for labels still to come, which moves with the clock."""
        moving = ("_lower", "_upper", "_label_completeness")
        return {key: value for key, value in self.gauges().items() if not key[0].endswith(moving)}


class Monitor(Process):
    def __init__(self, folder, kafka_address, *models, **settings):
        folder.mkdir(exist_ok=True)
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        self.group = f"group-{uuid.uuid4().hex}"
        self.path = folder / "monitor.yaml"
        self.config = {
            "kafka": {"bootstrap_servers": kafka_address, "group_id": self.group},
            "listen": self.address,
            "state": str(folder / "state"),
            "models": list(models),
            **settings,
        }
        super().__init__([*MONITOR, "run", "-c", self.path], folder / "monitor.log", port)

    def write_config(self):
        self.path.write_text(json.dumps(self.config))

    def start(self):
        self.write_config()
        super().start()

    def get(self, path):
        """The status and the body."""
        try:
            with urlopen(f"http://{self.address}{path}", timeout=30) as answer:
                return answer.status, answer.read().decode()
        except HTTPError as error:
            return error.code, error.read().decode()

    def scrape(self):
        assert self.child.poll() is None, self.log.read_text()
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return Series.of(sample[:3] for family in families for sample in family.samples)

    def until(self, condition, timeout=120):
        """The first scrape that meets the condition."""
        return wait_until(lambda: condition(series := self.scrape()) and series, timeout, 0.1)

    def caught_up(self):
        def done(series):
            flags = [value for (name, _), value in series.items() if name == "monitor_caught_up"]
            return flags and all(flags)

        return self.until(done)

    def unready(self, cause):
        wait_until(lambda: (answer := self.get("/readyz"))[0] == 503 and cause in answer[1])


def binary_model(kafka, partitions=(1, 1), **settings):
    """A model named `m` on two new topics, and their names."""
    predictions, feedback = (kafka.create_topic(partitions=count) for count in partitions)
    streams = {"predictions": {"topic": predictions}, "feedback": {"topic": feedback}}
    return (
        {"name": "m", "task": "binary", "wait": "1h", **streams, **settings},
        predictions,
        feedback,
    )


def scores(ids):
    return [{"id": id, "score": id % 10 / 10} for id in ids]


def labels(ids):
    return [{"id": id, "label": id % 2} for id in ids]
