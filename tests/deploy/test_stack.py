"""Real Kafka, two monitors, Prometheus and Alertmanager, with the shipped rules and dashboards."""

import json
import os
import re
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from string import Template

import yaml

from deploy.generate import DEPLOY
from monitor.demo import CONFIG_PATH
from tests.services import Process, free_port, wait_until

MONITOR = [sys.executable, "-m", "monitor"]
NEEDS_DAYS_OF_HISTORY = "model_outcome_correlation|model_vector_distance"
# The demo has no such models. `test_kinds.py` gives these dashboards theirs.
FURTHER_KINDS = ("forecasts", "multilabel", "rated", "unlabelled")
PAGES = {"ModelBroken", "ModelDegraded"}  # for the demo's one fault
OF_FILES = "monitor_files_"  # and it reads files, which the demo does not


@contextmanager
def webhook():
    """Gives its address and the notifications that it gets."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", received
        finally:
            server.shutdown()


def replica(broker, folder):
    port = free_port()
    folder.mkdir()
    environment = os.environ | {
        "KAFKA_BOOTSTRAP_SERVERS": broker.address,
        "MONITOR_LISTEN": f"127.0.0.1:{port}",
        "MONITOR_STATE": str(folder / "state"),
    }
    return Process([*MONITOR, "run", "-c", CONFIG_PATH], folder / "log", port, environment)


def opening_values(prometheus, board):
    """What Grafana would choose for each variable, from the variable's own query."""
    values = {"__rate_interval": "20s"}
    for variable in board["templating"]["list"][1:]:
        name, query = variable["name"], fill(variable["query"], values)
        if name == "team":
            choices = ["All"]
        elif ranked := re.fullmatch(r"query_result\((.*)\)", query):
            choices = [labels[name] for labels, _ in prometheus.query(ranked[1])]
        else:
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", query).groups()
            choices = prometheus.get(f"/api/v1/label/{label}/values", **{"match[]": series})["data"]
        assert choices, query
        values[name] = variable.get("allValue", choices[0])
    return values


def fill(query, values):
    return Template(query).safe_substitute(values)


def queries_without_data(prometheus, board):
    values = opening_values(prometheus, board)
    queries = [target["expr"] for panel in board["panels"] for target in panel.get("targets", ())]
    assert queries
    if values.get("model", "card-fraud") == "card-fraud":
        queries += [annotation["expr"] for annotation in board["annotations"]["list"]]
    return [
        query
        for query in (fill(query, values) for query in queries)
        if not prometheus.query(query) and not re.search(NEEDS_DAYS_OF_HISTORY, query)
    ]


def test_the_model_that_goes_bad_pages_once_and_every_dashboard_has_data(
    own_broker, prometheus, alertmanager, tmp_path
):
    with ExitStack() as running:
        url, received = running.enter_context(webhook())
        routing = yaml.safe_load((DEPLOY / "alertmanager/alertmanager.yml").read_text())
        for receiver in routing["receivers"]:
            receiver["webhook_configs"] = [{"url": url}]
        manager = alertmanager(routing)

        demo = [*MONITOR, "demo", "--kafka", own_broker.address, "--history=45m", "--bad-after=1s"]
        traffic = running.enter_context(subprocess.Popen(demo))
        running.callback(traffic.kill)
        replicas = [running.enter_context(replica(own_broker, tmp_path / name)) for name in "ab"]
        targets = [f"127.0.0.1:{each.port}" for each in replicas]
        server = prometheus(
            config={
                "rule_files": [DEPLOY / "prometheus/rules.yml"],
                "scrape_configs": [
                    {"job_name": "model-monitor", "static_configs": [{"targets": targets}]}
                ],
                "alerting": {
                    "alertmanagers": [{"static_configs": [{"targets": [manager.address]}]}]
                },
            }
        )

        wait_until(lambda: received, timeout=240)
        both = 'count(model_degraded{metric="accuracy", version="", segment=""} == 1)'
        wait_until(lambda: server.query(both) == [({}, 2)], interval=0.5)
        paths = [p for p in DEPLOY.glob("grafana/dashboards/*") if p.stem not in FURTHER_KINDS]
        boards = [json.loads(path.read_bytes()) for path in paths]
        empty = [query for board in boards for query in queries_without_data(server, board)]
        empty = [q for q in empty if not any(f'task="{kind}"' in q for kind in FURTHER_KINDS)]
        empty = [query for query in empty if OF_FILES not in query]
        assert boards and not empty, "\n".join(empty)

        [notification] = received
        assert notification["receiver"] == "pager"
        assert notification["groupLabels"] == {"model": "card-fraud"}
        assert {alert["labels"]["alertname"] for alert in notification["alerts"]} <= PAGES

        def described():
            alerts = server.get("/api/v1/alerts")["data"]["alerts"]
            return {a["labels"]["alertname"]: a["annotations"].get("description") for a in alerts}

        wait_until(lambda: described().keys() >= PAGES, interval=0.5)
        said = described()["ModelDegraded"]
        assert re.match(r"\w+ is 0\.\d+, normally 0\.\d+, since \d{4}-", said), said
        assert described()["ModelBroken"].startswith("The field amount is broken (range), since")
        # The first page can leave before any slice is named.
        wait_until(lambda: "% of it is where country is US." in str(server.get("/api/v1/alerts")))
        # Not even a pending alert was about a healthy model, once the demo had made its topics.
        ever = 'last_over_time(ALERTS{model!~"card-fraud|", %s}[10m])'
        assert server.query(ever % 'cause!="topic"') == []
        assert server.query(ever % 'alertstate="firing"') == []
        groups = server.get("/api/v1/rules")["data"]["groups"]
        rules = {rule["name"]: rule for group in groups for rule in group["rules"]}
        assert not [name for name, rule in rules.items() if rule.get("lastError")]
        # The rules that stayed silent had the real series to judge: three streams of four models.
        assert (
            len(server.query(rules["model_stream:monitor_silence_seconds:allowed"]["query"])) == 12
        )
        assert len(server.query("model_window:samples:enough")) == 4
