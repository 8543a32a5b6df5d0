"""Late, unordered and future events on a real broker, read by one process and by a cluster.

Each case is a model of its own, so that all of them share the two monitors.
"""

import contextlib
import json
import random
from typing import NamedTuple

import pytest

from monitor.config import parse_config
from monitor.replay import Files, replay
from tests.cluster.support import Cluster
from tests.live.support import Monitor, Series, binary_model, now_ms
from tests.services import Broker, require, wait_until

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
PAIRS = 6000
ORDERS = ("by_region", "backfill", "fast_producer", "shuffled")
BACKLOGS = [f"{order}-{how}" for order in ORDERS for how in ("labels", "clicks")]
DELAYS = ("stalled", "slow", "transaction", "outage")
CLOCK = "monitor_clock_timestamp_seconds"
COMPARED = ("samples", "accuracy", "precision", "recall", "log_loss", "predictions")


class Rig(NamedTuple):
    broker: Broker
    monitors: dict
    models: dict
    expected: dict

    def send(self, model, stream, events):
        topic = self.models[model][stream]["topic"]
        self.broker.produce(topic, events, times_ms=[event["timestamp"] for event in events])

    def until(self, where, condition):
        """The series once they meet the condition, or as they are when the time is up."""
        with contextlib.suppress(TimeoutError):
            return self.monitors[where].until(condition, timeout=90)
        return self.monitors[where].until(lambda series: True)


def history(order, clicks):
    """Ten days of simulated predictions and feedback, each in the order they reach Kafka."""
    dice, end = random.Random(order), now_ms() - 3 * HOUR
    predictions, feedback = [], []
    for id in range(PAIRS):
        at, score = end - 10 * DAY + id * 10 * DAY // PAIRS, dice.randrange(1, 100) / 100
        place = {"by_region": id % 3, "backfill": id < PAIRS / 2, "shuffled": dice.random()}
        skew = 30 * MINUTE * (order == "fast_producer" and id % 2)
        event = {"id": id, "place": place.get(order, 0)}
        predictions.append(event | {"score": score, "timestamp": at + skew})
        if (label := int(dice.random() < score)) or not clicks:
            feedback.append(event | {"label": label, "timestamp": at + dice.randrange(HOUR)})
    streams = {"predictions": predictions, "feedback": feedback}
    return {name: sorted(rows, key=lambda row: row["place"]) for name, rows in streams.items()}


def replayed(folder, model, streams):
    for name, rows in streams.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    config = parse_config({"models": [model]})
    files = Files([folder / "predictions.jsonl"], [folder / "feedback.jsonl"])
    [(_, snapshot)] = replay(config, config.models[0], files, complete=True)
    return numbers(Series.of(snapshot.samples), model["name"])


def numbers(series, model):
    values = {name: series(f"model_{name}", model=model) or 0 for name in COMPARED}
    for stream in "predictions", "feedback":
        values[stream, "matched"] = series("monitor_matched_total", model=model, stream=stream)
        values[stream, "late"] = series.events(stream, model).get("late", 0)
    return values


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    """Both monitors start on half of each backlog, and resume on the rest."""
    folder = tmp_path_factory.mktemp("timing")
    with contextlib.ExitStack() as stack:
        broker = stack.enter_context(require(Broker, folder / "kafka"))
        rig, rest = Rig(broker, {}, {}, {}), []

        def add(name, **settings):
            rig.models[name] = binary_model(broker, (2, 2), name=name, windows=[1000], **settings)[
                0
            ]

        for name in BACKLOGS:
            order, how = name.split("-")
            add(name, **({"default_label": 0} if how == "clicks" else {}))
            streams = history(order, how == "clicks")
            rig.expected[name] = replayed(folder, rig.models[name], streams)
            for stream, rows in streams.items():
                rig.send(name, stream, rows[: len(rows) // 2])
                rest.append((name, stream, rows[len(rows) // 2 :]))
        for name in DELAYS:
            add(name, wait="2s", grace="500ms", default_label=0)
        add("forgetful", wait="1s", grace="500ms", allowed_lateness="1s", default_label=0)
        add("ahead")

        models = rig.models.values()
        process = stack.enter_context(Monitor(folder / "process", broker.address, *models))
        cluster = Cluster(folder, broker.address, *models, shards=2, session_timeout="30s")
        stack.enter_context(cluster)
        worker = cluster.add()
        for monitor in process, worker:
            monitor.caught_up()
            monitor.stop()
        for batch in rest:
            rig.send(*batch)
        for monitor in process, worker:
            monitor.start()
        rig.monitors.update(process=process, cluster=worker)
        yield rig


@pytest.fixture(params=["process", "cluster"])
def where(request):
    return request.param


@pytest.mark.parametrize("name", BACKLOGS)
def test_any_order_gives_the_numbers_of_replay(rig, where, name):
    expected = rig.expected[name]
    if where == "process":  # its counters began again with the restart
        expected = {key: value for key, value in expected.items() if "matched" not in key}

    def shown(series):
        return {key: value for key, value in numbers(series, name).items() if key in expected}

    close = pytest.approx(expected, rel=1e-9)
    assert expected["samples"] > 0.9 * PAIRS
    assert shown(rig.until(where, lambda series: shown(series) == close)) == close


def perfect(ids, at):
    """A perfect model's predictions, and the labels of the half that are positive."""
    predictions = [{"id": id, "score": id % 2, "timestamp": at} for id in ids]
    return predictions, [{"id": id, "label": 1, "timestamp": at + 1} for id in ids if id % 2]


def shows(rig, model, samples, accuracy, window="all"):
    def values(series):
        return [series(f"model_{n}", model=model, window=window) for n in ("samples", "accuracy")]

    for where in rig.monitors:
        series = rig.until(where, lambda series: values(series) == [samples, accuracy])
        assert values(series) == [samples, accuracy], where


def test_labels_from_a_stalled_producer_take_back_the_defaults(rig):
    predictions, labels = perfect(range(200), now_ms())
    rig.send("stalled", "predictions", predictions)
    shows(rig, "stalled", 200, 0.5)
    rig.send("stalled", "feedback", labels)
    shows(rig, "stalled", 200, 1)
    shows(rig, "stalled", 200, 1, window="1000")


def test_a_producer_whose_clock_is_slow_loses_nothing(rig):
    for first in range(0, 200, 20):
        predictions, labels = perfect(range(first, first + 20), now_ms() - 30_000)
        rig.send("slow", "predictions", predictions)
        rig.send("slow", "feedback", labels)
    shows(rig, "slow", 200, 1)


def test_labels_behind_an_open_transaction_count(rig):
    other = rig.broker.producer({"transactional.id": "unrelated"})
    other.init_transactions()
    other.begin_transaction()
    for partition in range(2):
        other.produce(rig.models["transaction"]["feedback"]["topic"], b"{}", partition=partition)
    other.flush()
    predictions, labels = perfect(range(200), at := now_ms())
    rig.send("transaction", "predictions", predictions)
    rig.send("transaction", "feedback", labels)
    for where in rig.monitors:  # another model's clock shows that the waits would have ended
        series = rig.until(where, lambda series: series(CLOCK, model="ahead") > at / 1000 + 3)
        assert not series("model_samples", model="transaction")
    other.abort_transaction()
    shows(rig, "transaction", 200, 1)


def test_events_dated_ahead_do_not_pin_a_count_window(rig):
    predictions, _ = perfect(range(1000), now_ms() + 30 * MINUTE)
    rig.send("ahead", "predictions", predictions)
    rig.send("ahead", "feedback", [row | {"label": row["score"]} for row in predictions])
    shows(rig, "ahead", 1000, 1, window="1000")
    predictions, _ = perfect(range(1000, 2000), now_ms())
    rig.send("ahead", "predictions", predictions)
    rig.send("ahead", "feedback", [row | {"label": 1 - row["score"]} for row in predictions])
    shows(rig, "ahead", 2000, 0.5)
    shows(rig, "ahead", 1000, 0, window="1000")


def test_what_is_too_late_is_counted_and_logged_with_its_fix(rig):
    predictions, labels = perfect(range(200), at := now_ms())
    rig.send("forgetful", "predictions", predictions)
    for where in rig.monitors:
        held = {"model": "forgetful", "place": "memory"}
        rig.until(where, lambda series: series("model_samples", model="forgetful") == 200)
        rig.until(where, lambda s, held=held: s("monitor_held_bytes", **held) == 200 * 8)  # ids
    dated = [label | {"timestamp": at + 10 * place} for place, label in enumerate(labels)]
    rig.send("forgetful", "feedback", dated)
    for where, monitor in rig.monitors.items():
        series = rig.until(where, lambda s: s.events("feedback", "forgetful") == {"late": 100})
        assert series.events("feedback", "forgetful") == {"late": 100}
        wait_until(lambda log=monitor.log: "`allowed_lateness` is 1s. Raise it" in log.read_text())


def test_labels_that_a_producer_buffered_through_an_outage_count(rig):
    producer = rig.broker.producer({"reconnect.backoff.max.ms": 1000})
    predictions, labels = perfect(range(200), at := now_ms())
    rig.send("outage", "predictions", predictions)
    rig.broker.stop()
    for label in labels:
        topic = rig.models["outage"]["feedback"]["topic"]
        producer.produce(topic, json.dumps(label), timestamp=label["timestamp"])
    wait_until(lambda: now_ms() > at + 3000)
    rig.broker.start()
    assert producer.flush(60) == 0
    shows(rig, "outage", 200, 1)
