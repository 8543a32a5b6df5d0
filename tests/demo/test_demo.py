import json
import re
import signal
import subprocess
import sys
import urllib.request
from contextlib import closing

import numpy as np

from monitor.config import load_config
from monitor.core.times import HOUR, MINUTE, wall_clock
from monitor.demo import CONFIG_PATH, diagnosis
from monitor.demo.local import ScriptSource, write_config
from monitor.demo.script import Script
from monitor.inspect import samples
from monitor.live.service import Service
from monitor.sources.kafka import sample_topic
from monitor.sources.simulated import Traffic
from monitor.state import Checkpoints
from tests.inspect.support import run
from tests.services import wait_until

START = 1_700_000_000_000_000
DEMO = [sys.executable, "-m", "monitor", "demo"]


def read(traffic, times):
    events = {}
    for messages in (batch for time in times for batch in traffic.until(time)):
        text = messages.buffer.tobytes()
        for (start, size), time in zip(messages.values, messages.times, strict=True):
            events.setdefault(messages.topic, []).append((time, json.loads(text[start:][:size])))
    return events


def test_the_seed_fixes_the_traffic_however_it_is_read():
    end = START + MINUTE
    at_once = read(Traffic(START, end, seed=1), [end])
    assert at_once == read(Traffic(START, end, seed=1), np.linspace(START, end, 7, dtype=int))
    assert at_once != read(Traffic(START, end, seed=2), [end])


def test_only_the_model_that_goes_bad_raises_alerts():
    now, config = wall_clock(), load_config(CONFIG_PATH)
    start, trouble_at = now - HOUR, now - 3 * MINUTE
    script = Script(Traffic(start, trouble_at, 0), trouble_at, now + HOUR, played_until=start)
    service = Service(config, ScriptSource(script, config.topics))
    service.start()

    def found(name):
        every = (sample for model in service.latest().models for sample in model.samples)
        return [sample.labels for sample in every if sample.name == name and sample.value]

    while len(found("monitor_caught_up")) < len(config.models):
        service.step()
    assert {labels["model"] for labels in found("model_degraded")} == {"card-fraud"}
    broken = {(labels["model"], labels["field"]) for labels in found("model_broken")}
    assert broken == {("card-fraud", "amount")}
    assert {labels["model"] for labels in found("model_drifted")} <= {"card-fraud"}
    assert {labels["outcome"] for labels in found("monitor_events_total")} == {"accepted"}


def test_a_page_is_followed_by_its_cause_from_the_archive(tmp_path, monkeypatch):
    monkeypatch.setattr(diagnosis, "_PAUSE_SECONDS", 2)
    now, config = wall_clock(), load_config(path := write_config(tmp_path))
    start, trouble_at = now - HOUR, now - 2 * MINUTE
    script = Script(Traffic(start, trouble_at, 0), trouble_at, now + HOUR, played_until=start)
    service = Service(config, ScriptSource(script, config.topics))
    with (
        Checkpoints.open(config) as checkpoints,
        closing(service),
        closing(diagnosis.Diagnosis(path)) as explaining,
    ):
        service.start(checkpoints)
        text = wait_until(lambda: service.step() or explaining.step(service.latest()), 240)
        newest = subprocess.run([*DEMO[:-1], "explain", "-c", path], capture_output=True, text=True)
    for output in text, newest.stdout:
        assert "1. country is US and device is phone" in output
        assert re.search(r"amount is [\d.]+ to [\d.]+ in \d\d+% of it", output)
        assert "payment-" in output


def test_it_serves_metrics_prints_numbers_and_keeps_no_state(tmp_path):
    command = [*DEMO, "--history", "2m", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as demo:
        try:
            url = re.search(r"Metrics: (\S+)", demo.stdout.readline())[1]
            assert re.match(r"card-fraud: [\d,]+ pairs", demo.stdout.readline())
            wait_until(lambda: b"model_ndcg{" in urllib.request.urlopen(url).read())
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.wait() == 0
    assert not list(tmp_path.iterdir())


def test_traffic_written_to_kafka_passes_a_check_and_its_past_is_written_once(
    own_broker, capsys, monkeypatch
):
    command = [*DEMO, "--kafka", own_broker.address, "--history", "1m", "--duration", "1s"]
    counts = []
    for _ in range(2):
        subprocess.run(command, check=True)
        batches = sample_topic(own_broker.settings, "fraud.scores", 10_000, newest=False)
        counts.append(sum(map(len, batches)))
    assert 1000 < counts[0] <= counts[1] < 1.5 * counts[0]
    monkeypatch.setenv("KAFKA_BOOTSTRAP_SERVERS", own_broker.address)
    monkeypatch.setattr(samples, "_PROBE_EVENTS", 10_000)
    status, out, _ = run(capsys, monkeypatch, "check", "-c", CONFIG_PATH)
    assert (status, "No problems found" in out) == (0, True), out
