"""Many teams in one process: hundreds of quiet models, and files that keep changing."""

import contextlib
import json
import random
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from confluent_kafka.admin import NewTopic

from benchmarks.harness import product
from benchmarks.harness.bench import Bench, Row
from benchmarks.harness.process import MIB, WORK, BenchmarkError
from tests.cluster.support import traffic
from tests.live import reloads
from tests.live.support import Monitor

_PAIRS_A_SECOND = 5  # so ten events
_RELOADS = "monitor_config_reloads_total"
_SECONDS, _SCRAPE_SECONDS = 30, 15


@contextlib.contextmanager
def _topics(bench: Bench, count: int) -> Iterator[list[tuple[str, str]]]:
    prefix, admin = f"fleet-{uuid.uuid4().hex[:8]}", bench.kafka.admin
    pairs = [(f"{prefix}-{n}-predictions", f"{prefix}-{n}-labels") for n in range(count)]
    names = [name for pair in pairs for name in pair]
    for creation in admin.create_topics([NewTopic(name, 1, 1) for name in names]).values():
        creation.result()
    yield pairs
    for deletion in admin.delete_topics(names).values():
        deletion.result()


@contextlib.contextmanager
def _traffic(
    bench: Bench, topics: list[tuple[str, str]], versions: int, first: int = 0
) -> Iterator[None]:
    producer, stop = bench.kafka.producer({"linger.ms": 100}), threading.Event()

    def write() -> None:
        dice, began, id = random.Random(0), time.monotonic(), 0
        while not stop.wait(began + (id := id + 1) / _PAIRS_A_SECOND - time.monotonic()):
            for predictions, labels in topics:
                score, version, country = dice.random(), id % versions, dice.randrange(10)
                event = {"id": id, "score": score, "version": version, "country": country}
                producer.produce(predictions, json.dumps(event))
                producer.produce(labels, json.dumps({"id": id, "label": dice.random() < score}))
        producer.flush()

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        stop.set()
        writer.join()


def _fleet(versions: int, segments: list[str], bench: Bench) -> list[Row]:
    count = round(500 * bench.scale)
    with _topics(bench, count) as topics, tempfile.TemporaryDirectory(dir=WORK) as folder:
        for number, (predictions, labels) in enumerate(topics):
            streams = {"predictions": {"topic": predictions}, "feedback": {"topic": labels}}
            Path(folder, f"{number}.yaml").write_text(json.dumps({"name": number, **streams}))
        defaults = {"task": "binary", "wait": "1h", "segments": segments}
        models = {"models": [f"{folder}/*.yaml"], "defaults": defaults}
        with product.service({"kafka": bench.kafka.settings, **models}) as service, service:
            child = service.child
            with _traffic(bench, topics, versions):
                child.watch(lambda: service.scrape().total("monitor_caught_up") == count, 3)
                began, cpu, service.scrape_seconds = child.age, child.cpu(), []
                for turn in range(1, _SECONDS // _SCRAPE_SECONDS + 1):
                    child.watch(lambda at=turn * _SCRAPE_SECONDS: child.age - began > at, 0.1)
                    scrape = service.scrape()
                share, slowest = (
                    (child.cpu() - cpu) / (child.age - began),
                    max(service.scrape_seconds),
                )
                age = scrape.total("monitor_snapshot_age_seconds")
                if scrape.total("monitor_caught_up") != count:
                    raise BenchmarkError("some models fell behind")
                changed = Path(folder, "0.yaml")
                model = json.loads(changed.read_text()) | {"labels": {"team": "new"}}
                changed.write_text(json.dumps(model))
                written = child.age
                child.watch(lambda: service.scrape().total("monitor_model_info", team="new"), 0.5)
                reload = child.age - written
            usage = service.stop()
    return [
        {
            "models": count,
            "series": scrape.size,
            "% of a core": 100 * share,
            "peak MiB": usage.peak / MIB,
            "slowest scrape s": slowest,
            "oldest numbers s": age,
            "reload s": reload,
        }
    ]


def _reloads(bench: Bench) -> list[Row]:
    """Only the changed files tell the monitor to reload. No signal is sent."""
    topics, dice = [bench.kafka.create_topic(partitions=2) for _ in range(3)], random.Random(1)
    models, count, delays, behind = reloads.untouched(topics), round(100 * bench.scale), [], 0
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        folder, address, settings = Path(name), bench.kafka.address, {"defaults": reloads.DEFAULTS}
        with Monitor(folder, address, *models, "busy-*.yaml", **settings) as monitor:
            with traffic(bench.kafka, topics):
                seen = monitor.caught_up()
                while len(delays) < count:
                    before, began = seen(_RELOADS), time.monotonic()
                    if reloads.change_a_file(dice, folder, topics):
                        seen = monitor.until(lambda series, at=before: series(_RELOADS) > at)
                        delays.append(time.monotonic() - began)
                        behind += not all(
                            seen("monitor_caught_up", model=m["name"]) for m in models
                        )
            with Monitor(folder / "undisturbed", address, *models, **settings) as undisturbed:
                expected = reloads.counts(undisturbed.caught_up())
            try:
                monitor.until(lambda series: reloads.counts(series) == expected)
            except TimeoutError:
                raise BenchmarkError("the untouched models' counts differ") from None
    for topic in topics:
        bench.kafka.delete_topic(topic)
    return [
        {
            "reloads": count,
            "equal values": len(expected),
            "times not caught up": behind,
            "slowest reload s": max(delays),
        }
    ]


CASES = {
    "500-models": partial(_fleet, 1, []),
    "500-sliced-models": partial(_fleet, 2, ["country"]),
    "100-reloads": _reloads,
}
