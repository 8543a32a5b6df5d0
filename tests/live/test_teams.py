"""Models in files of their own, which change while the monitor runs."""

import contextlib
import itertools
import json
import random
import signal
import subprocess
import threading

import pytest

from monitor.config import load_config
from monitor.live import Service
from monitor.live import service as service_module
from monitor.live.intake import Intake
from monitor.metrics import custom
from monitor.state import Checkpoints
from tests.cluster.support import Cluster, traffic
from tests.live import reloads
from tests.live.support import MONITOR, Monitor, Series, binary_model, labels, scores
from tests.services import wait_until

_VERSIONS = itertools.count()


def swap(folder, **files):
    """Replace a folder's files as Kubernetes does for a ConfigMap: by moving one link."""
    (version := folder / f"..{next(_VERSIONS)}").mkdir(parents=True)
    for name, content in files.items():
        text = content if isinstance(content, str) else json.dumps(content)
        (version / f"{name}.yaml").write_text(text)
    (folder / "..next").symlink_to(version.name)
    (folder / "..next").rename(folder / "..data")
    for link in folder.glob("*.yaml"):
        if link.stem not in files:
            link.unlink()
    for name in files:
        with contextlib.suppress(FileExistsError):
            (folder / f"{name}.yaml").symlink_to(f"..data/{name}.yaml")


def problems(series):
    found = (dict(labels) for name, labels in series if name == "monitor_model_problem")
    return {labels["model"]: labels["cause"] for labels in found}


def pairs(series):
    return {name: count for name in "abcd" if (count := series("model_samples", model=name))}


def test_one_teams_mistakes_stay_its_own(kafka, tmp_path):
    a, predictions, feedback = binary_model(kafka, name="a", labels={"team": "risk"})
    b, c = a | {"name": "b"}, a | {"name": "c", "reference": {"predictions": "normal.csv"}}
    d = a | {"name": "d", "feedback": {"topic": f"{feedback}-later"}}
    teams = tmp_path / "teams"
    swap(teams, risk=[a, b], ads=c, search=d, broken="name: [")

    def produce(ids):
        kafka.produce(predictions, scores(ids))
        kafka.produce(feedback, labels(ids))

    produce(range(10))
    with Monitor(tmp_path, kafka.address, "teams/*.yaml", checkpoint={"every": "1s"}) as monitor:

        def page():
            return monitor.get("/status.json")[1]

        expected = {"c": "start", "d": "topic", "teams/broken.yaml": "start"}
        seen = monitor.until(lambda s: pairs(s) == {"a": 10, "b": 10} and problems(s) == expected)
        assert [seen("monitor_model_up", model=name) for name in "abcd"] == [1, 1, 0, 0]
        assert seen("monitor_model_info", model="c", team="risk") == 1
        assert monitor.get("/readyz")[0] == 200
        for cause in ("normal.csv is not a file", f"{feedback}-later", "broken.yaml: line 1"):
            wait_until(lambda cause=cause: cause in page())
            assert cause in monitor.log.read_text()

        # Only SIGHUP can tell it of a file that it does not watch.
        (teams / "team.txt").write_text("one")
        swap(teams, risk=[a | {"labels": {"team": "${file:team.txt}"}}, b | {"sample": 0.5}], ads=c)
        (teams / "normal.csv").write_text("id,score,label\n1,0.9,1\n2,0.2,0\n")
        produce(range(10, 20))
        seen = monitor.until(lambda s: pairs(s) == {"a": 20, "b": 20, "c": 20})
        assert problems(seen) == {"b": "change"}
        wait_until(lambda: "sample was 1.0 and is now 0.5" in page())
        (teams / "team.txt").write_text("two")
        monitor.child.send_signal(signal.SIGHUP)
        monitor.until(lambda s: s("monitor_model_info", model="a", task="binary", team="two"))
        checked = subprocess.run([*MONITOR, "check", "-c", monitor.path], capture_output=True)
        assert checked.returncode == 2 and b"sample was 1.0 and is now 0.5" in checked.stderr

        monitor.stop()
        monitor.start()
        produce(range(20, 30))
        seen = monitor.until(lambda s: pairs(s) == {"a": 30, "c": 30})
        assert problems(seen) == {"b": "start"}
        kafka.delete_records(predictions, 0, 20)  # so that only its kept state has them
        swap(teams, risk=[a, b])
        assert not problems(monitor.until(lambda s: pairs(s) == {"a": 30, "b": 30}))

        monitor.config["dead_letter_topic"] = "unused"
        monitor.write_config()
        monitor.until(lambda series: series("monitor_config_applied") == 0)
        wait_until(lambda: "`dead_letter_topic` needs a restart" in page())


def test_a_cluster_reloads(kafka, tmp_path):
    a, predictions, feedback = binary_model(kafka, (2, 2), name="a")
    swap(teams := tmp_path / "teams", risk=a, broken={"name": "c", "task": "binray"})
    kafka.produce(predictions, scores(range(200)))
    kafka.produce(feedback, labels(range(100)))
    with Cluster(tmp_path, kafka.address, f"{teams}/*.yaml", shards=2) as cluster:
        cluster.add(), cluster.add()
        cluster.until(lambda s: pairs(s) == {"a": 100} and problems(s) == {"c": "start"})
        swap(teams, risk=[a | {"task": "regression"}, a | {"name": "b"}])
        kafka.produce(feedback, labels(range(100, 150)))
        cluster.until(lambda s: pairs(s) == {"a": 150, "b": 150} and problems(s) == {"a": "change"})
        swap(teams, risk=a | {"windows": ["5m"]})
        kafka.produce(feedback, labels(range(150, 200)))
        seen = cluster.until(lambda s: pairs(s) == {"a": 200} and not problems(s))
        assert seen("model_samples", model="a", window="5m") >= 50
        assert seen.events("feedback", "a") == {"accepted": 200}


class InProcess(contextlib.ExitStack):
    """A service that the test steps, so that it sees every snapshot."""

    def __init__(self, folder, kafka, *models):
        super().__init__()
        folder.mkdir(exist_ok=True)
        settings = {"kafka": kafka.settings, "listen": "127.0.0.1:0", "state": f"{folder}/state"}
        settings |= {"checkpoint": {"every": "1s"}, "defaults": reloads.DEFAULTS, "models": models}
        self._path = folder / "monitor.yaml"
        self._path.write_text(json.dumps(settings))
        self.service = Service(config := load_config(self._path, lenient=True))
        self.service.start(self.enter_context(Checkpoints.open(config)))
        self.callback(self.service.close)

    def reload(self):
        self.service.reload(load_config(self._path, lenient=True))

    def step(self):
        self.service.step()
        latest = self.service.latest()
        own = [sample for model in latest.models for sample in (*model.samples, *model.sliced)]
        return Series.of([*own, *latest.health])

    def until(self, condition):
        return wait_until(lambda: condition(series := self.step()) and series, 60, interval=0)


@pytest.fixture
def quick_steps(monkeypatch):
    monkeypatch.setattr(service_module, "_POLL_SECONDS", 0.03)


def test_a_hundred_random_reloads_leave_the_other_models_alone(kafka, tmp_path, quick_steps):
    topics, dice = [kafka.create_topic(partitions=2) for _ in range(3)], random.Random(0)
    models, causes = reloads.untouched(topics), set()

    def calm(series):
        return all(series("monitor_caught_up", model=model["name"]) for model in models)

    with InProcess(tmp_path, kafka, *models, "busy-*.yaml") as monitor:
        with traffic(kafka, topics, pause=0.3):
            monitor.until(calm)
            for _ in range(100):
                reloads.change_a_file(dice, tmp_path, topics)
                monitor.reload()
                for _ in range(dice.choice([1, 1, 4])):
                    causes.update(problems(series := monitor.step()).values())
                    assert calm(series)
        with InProcess(tmp_path / "undisturbed", kafka, *models) as undisturbed:
            expected = reloads.counts(undisturbed.until(calm))
        with contextlib.suppress(TimeoutError):
            monitor.until(lambda series: reloads.counts(series) == expected)
        assert reloads.counts(monitor.step()) == expected
    assert Series(expected)("model_samples", model="sliced") > 100
    assert causes >= {"start", "change"}


GATE = threading.Event()


class Blocking:
    def __init__(self, at_once=False):
        if at_once:
            GATE.wait()

    def update(self, truth, predicted):
        GATE.wait()

    def get(self):
        return 7


def test_a_custom_metric_that_blocks_costs_only_itself(
    kafka, tmp_path, quick_steps, monkeypatch, caplog
):
    monkeypatch.setattr(custom, "HUNG_SECONDS", 1)
    model, predictions, feedback = binary_model(kafka, name="a")
    metric = {"name": "seven", "use": f"{__name__}.Blocking"}
    b = model | {"name": "b", "metrics": {"custom": [metric]}}
    c = model | {"name": "c", "metrics": {"custom": [metric | {"args": {"at_once": True}}]}}
    with InProcess(tmp_path, kafka, model, b, c) as monitor:
        for count in (10, 20):
            kafka.produce(predictions, scores(range(count)))
            kafka.produce(feedback, labels(range(count)))
            seen = monitor.until(lambda s, count=count: pairs(s) == {"a": count, "b": count})
            monitor.until(lambda _: "'seven' has run for over 1 s" in caplog.text)
        assert problems(seen) == {"c": "start"} and "has taken over 1 s" in caplog.text
        assert seen("model_seven", model="b", window=1000) is None
        GATE.set()
        monitor.until(lambda series: series("model_seven", model="b", window=1000) == 7)
        monitor.reload()
        monitor.until(lambda series: series("model_seven", model="c", window=1000) == 7)


def test_what_was_read_ahead_counts_once_across_reloads_and_restarts(
    kafka, tmp_path, quick_steps, monkeypatch
):
    monkeypatch.setattr(service_module, "_BACKLOG_RECORDS", 0)
    monkeypatch.setattr(service_module, "cores", lambda: 2)
    monkeypatch.setattr("monitor.sources.kafka.source.POLL_BYTES", 20_000)
    model, predictions, feedback = binary_model(kafka, (2, 2), name="a")
    kafka.produce(predictions, scores(range(6000)), config={"batch.num.messages": 100})
    kafka.produce(feedback, labels(range(6000)), config={"batch.num.messages": 100})
    (file := tmp_path / "a.yaml").write_text(json.dumps(model))
    ahead, read_ahead = [], Intake.read_ahead
    monkeypatch.setattr(Intake, "read_ahead", lambda *given: ahead.append(read_ahead(*given)))

    def read_on(monitor):
        enough = len(ahead) + 3
        monitor.until(lambda _: len(ahead) >= enough)

    for team in "xy":
        with InProcess(tmp_path, kafka, "a.yaml") as monitor:
            for _ in range(2):
                read_on(monitor)
                file.write_text(json.dumps(model | {"labels": {"team": f"{team}{len(ahead)}"}}))
                monitor.reload()
            read_on(monitor)
            monitor.service.run(lambda: True)
    with InProcess(tmp_path, kafka, "a.yaml") as monitor:
        seen = monitor.until(lambda series: series("monitor_caught_up", model="a"))
    assert pairs(seen) == {"a": 6000}
    assert not seen("monitor_events_total", model="a", stream="predictions", outcome="duplicate")
