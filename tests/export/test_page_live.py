"""The page in Chromium, left open on `monitor run` and a real broker while things go wrong."""

import json
import random
import re
import subprocess
import threading

from playwright.sync_api import expect

from tests.cluster.support import Cluster
from tests.export.test_page import card
from tests.live.support import MONITOR, Monitor, binary_model, now_ms
from tests.services import wait_until

PATIENCE = {"timeout": 120_000}
PAST_MS, GAP_MS = 20 * 60_000, 25


class Traffic(threading.Thread):
    """Simulated pairs, from some time ago up to the present and on."""

    def __init__(self, broker, predictions, feedback, broken_ms=0):
        super().__init__(daemon=True)
        self.labelled, self.broken, self.done = True, False, threading.Event()
        self._producer = broker.producer({"reconnect.backoff.max.ms": 500})
        self._topics, self._time = (predictions, feedback), now_ms() - PAST_MS
        self._dice = random.Random(0)
        self._send_up_to_now(broken_ms)
        self.broken = bool(broken_ms)
        self._send_up_to_now()
        self._producer.flush(60)

    def run(self):
        while not self.done.wait(0.1):
            self._send_up_to_now()

    def _send_up_to_now(self, less_ms=0):
        while self._time < now_ms() - less_ms:
            self._time += GAP_MS
            country, score = self._dice.choice(["DE", "FR", "NO"]), self._dice.choice([0.05, 0.95])
            label = (self._dice.random() < score) != (self.broken and country == "NO")
            events = {"score": score, "country": country}, {"label": label}
            for topic, event in zip(self._topics[: 1 + self.labelled], events, strict=False):
                value = json.dumps({"id": self._time, **event})
                self._producer.produce(topic, value, timestamp=self._time)
        self._producer.poll(0)


def test_an_open_page_tells_the_truth_through_each_kind_of_trouble(page, own_broker, tmp_path):
    settings = {"wait": "5s", "grace": "1s", "windows": ["5m"], "segments": ["country"]}
    model, *topics = binary_model(own_broker, alerts={"step": "1s", "cycle": "4m"}, **settings)
    traffic = Traffic(own_broker, *topics)
    traffic.start()
    badges, problems = page.locator("nav .badge"), page.locator("#problems")
    try:
        with Monitor(tmp_path, own_broker.address, model) as monitor:
            page.goto(f"http://{monitor.address}/")
            expect(badges).to_have_text(["no alerts"], **PATIENCE)

            traffic.labelled = False
            expect(badges).to_have_text(["no labels"], **PATIENCE)
            expect(page).to_have_title(re.compile("^m no labels"))
            traffic.labelled = True
            expect(badges).to_have_text(["no alerts"], **PATIENCE)

            own_broker.kill()
            expect(problems).to_contain_text("Kafka", **PATIENCE)
            expect(badges).to_have_text(["not current"], **PATIENCE)
            own_broker.start()
            expect(badges).to_have_text(["no alerts"], **PATIENCE)
            expect(problems).to_be_empty()

            card(page, "Accuracy").locator(".plot").hover()
            traffic.broken = True
            expect(badges).to_have_text(["degraded"], **PATIENCE)
            expect(page.locator(".lead")).to_have_text(
                re.compile(r"is 0\.\d+, normally 0\.9.*since")
            )
            expect(page.locator(".incident")).to_contain_text(
                "change is where country is NO", **PATIENCE
            )
            lead = page.locator(".lead").inner_text()

            monitor.stop()
            expect(problems).to_contain_text("does not answer")
            expect(badges).to_have_text(["degraded", "not current"])
            monitor.start()
            expect(badges).to_have_text(["degraded"], **PATIENCE)
            expect(page.locator(".lead")).to_have_text(lead)
    finally:
        traffic.done.set()


def test_in_a_cluster_any_worker_leads_to_the_incident_and_its_cause(page, kafka, tmp_path):
    settings = {"wait": "5s", "grace": "1s", "windows": ["5m"], "segments": ["country"]}
    model, *topics = binary_model(kafka, alerts={"step": "5s", "cycle": "4m"}, **settings)
    Traffic(kafka, *topics, broken_ms=120_000)
    stored = {"archive": str(tmp_path / "archive"), "checkpoint": {"every": "300ms"}}
    with Cluster(tmp_path, kafka.address, model, shards=2, **stored) as cluster:
        workers = cluster.add(), cluster.add()
        cluster.until(lambda series: series("monitor_caught_up"))
        reporter = cluster.reporter()
        [other] = set(workers) - {reporter}

        page.goto(f"http://{other.address}/")
        expect(page.locator("#problems")).to_contain_text(reporter.address, **PATIENCE)
        status, body = other.get("/api/v1/incidents")
        assert (status, reporter.address in body) == (503, True)

        def pages(worker):
            found = json.loads(worker.get("/api/v1/incidents")[1]).get("incidents", [])
            return [incident["id"] for incident in found if incident["pages"]]

        incidents = wait_until(lambda: pages(reporter), 60)
        cluster.stop(reporter)
        expect(page.locator(".incident")).to_contain_text("monitor explain", **PATIENCE)
        assert set(pages(other)) >= set(incidents)
        words = ["explain", "-c", other.path, "--incident", incidents[0], "--format", "json"]
        other.until(lambda series: not series("monitor_archive_pending_events"))
        [line] = subprocess.check_output([*MONITOR, *words]).splitlines()
        assert json.loads(line)["where"] == {"country": "NO"}
