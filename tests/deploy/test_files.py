"""The shipped files, checked by their own tools where those can run without a server."""

import json
import re
import subprocess
from datetime import UTC, datetime, timedelta
from urllib.request import Request, urlopen

import kubernetes_validate
import pytest
import yaml

from deploy.generate import DEPLOY, generated
from monitor.catalogue import CATALOGUE
from monitor.config.load import load_config
from tests.live.support import MONITOR
from tests.services import conda_program, require, wait_until

ROOT = DEPLOY.parent
DASHBOARDS = sorted(DEPLOY.glob("grafana/dashboards/*.json"))


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_generated_files_are_current():
    files = generated()
    stale = [path.name for path, text in files.items() if path.read_text("utf-8") != text]
    assert not stale, "run `python -m deploy.generate`"
    assert {path.resolve() for path in DASHBOARDS} <= {path.resolve() for path in files}


@pytest.mark.parametrize(
    "path", [DEPLOY / "prometheus/rules.yml", *DASHBOARDS], ids=lambda p: p.name
)
def test_queries_use_only_exported_names(path):
    names = set(re.findall(r"(?<![\w:])(?:model|monitor)_\w+(?![\w:])", path.read_text("utf-8")))
    assert names
    assert names - set(CATALOGUE) == set()


@pytest.mark.parametrize("path", DASHBOARDS, ids=lambda path: path.name)
def test_panels_are_described_and_do_not_overlap(path):
    taken = set()
    for panel in json.loads(path.read_text("utf-8"))["panels"]:
        assert panel["type"] == "row" or panel["description"]
        x, y, w, h = (panel["gridPos"][key] for key in "xywh")
        cells = {(x + i, y + j) for i in range(w) for j in range(h)}
        assert x + w <= 24 and not cells & taken, panel["title"]
        taken |= cells


def test_dashboard_links_are_drawn_and_the_fleet_links_to_its_models():
    boards = {path.stem: json.loads(path.read_text("utf-8")) for path in DASHBOARDS}
    assert all("placement" not in link for board in boards.values() for link in board["links"])
    for panel in boards["fleet"]["panels"]:
        if panel["type"] != "row":
            [link] = panel["fieldConfig"]["defaults"]["links"]
            target = link["url"].replace("${__field.labels.task}", "binary")
            assert target.startswith(f"/d/{boards['binary']['uid']}?var-model=")
            assert all('team=~"$team"' in query["expr"] for query in panel["targets"])


def test_the_bundle_has_working_rules_with_every_label_and_a_runbook_for_each(promtool, tmp_path):
    config, folder, url = tmp_path / "monitor.yaml", tmp_path / "out", "https://wiki.test/runbooks"
    config.write_text("models: [{name: m, task: binary, labels: {tier: 1}}]")
    command = [*MONITOR, "bundle", folder, "-c", config, "--runbook-url", url]
    output(*command)
    output(promtool, "check", "rules", folder / "rules.yml")
    assert {path.name for path in folder.glob("dashboards/*")} == {p.name for p in DASHBOARDS}
    page = (folder / "runbooks.html").read_text("utf-8")
    groups = yaml.safe_load((folder / "rules.yml").read_text())["groups"]
    for rule in (rule for group in groups for rule in group["rules"] if "alert" in rule):
        base, anchor = rule["annotations"]["runbook_url"].split("#")
        assert base == url and f'id="{anchor}"' in page
        assert ({"team", "tier"} <= rule["labels"].keys()) == rule["alert"].startswith("Model")
    again = subprocess.run(command, capture_output=True, text=True)
    assert again.returncode == 1 and "--force" in again.stderr


def test_prometheus_accepts_its_config(promtool):
    output(promtool, "check", "config", DEPLOY / "prometheus/prometheus.yml")


def test_compose_pins_images_keeps_ports_on_loopback_and_ships_valid_configs(monkeypatch):
    compose = require(conda_program, "docker-compose")
    services = json.loads(output(compose, "--profile", "*", "config", "--format", "json"))[
        "services"
    ]
    for service in services.values():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"])
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        assert "healthcheck" in service or "ports" not in service
        binds = [mount for mount in service.get("volumes", ()) if mount["type"] == "bind"]
        assert all((ROOT / mount["source"]).exists() for mount in binds)
    for name in ("monitor", "workers"):
        for variable, value in services[name]["environment"].items():
            monkeypatch.setenv(variable, value)
        mounts = {mount["target"]: mount["source"] for mount in services[name]["volumes"]}
        config = load_config(ROOT / mounts["/etc/monitor/monitor.yaml"])
        config.require_live()
        assert config.listen == ("0.0.0.0", 9797)
        assert config.state.rpartition("/")[0] in mounts
        assert set(config.kafka["bootstrap_servers"]) < set(services["traffic"]["command"])


@pytest.mark.parametrize("overlay", ["base", "with-operator"])
def test_manifests_fit_the_kubernetes_schema_and_ship_a_valid_config(
    overlay, tmp_path, monkeypatch
):
    built = output(require(conda_program, "kustomize"), "build", DEPLOY / "kubernetes" / overlay)
    manifests = {manifest["kind"]: manifest for manifest in yaml.safe_load_all(built)}
    for kind in ("ConfigMap", "Service", "StatefulSet"):
        kubernetes_validate.validate(manifests[kind], "1.33", strict=True)
    monkeypatch.setenv("POD_NAME", "model-monitor-0")
    (tmp_path / "monitor.yaml").write_text(manifests["ConfigMap"]["data"]["monitor.yaml"])
    config = load_config(tmp_path / "monitor.yaml")
    config.require_live()
    [container] = manifests["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    assert config.listen.port == container["ports"][0]["containerPort"]
    assert config.state.startswith(mounts["state"])
    if overlay == "with-operator":
        rules = yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text())
        assert manifests["PrometheusRule"]["spec"] == rules


def test_alertmanager_pages_once_for_an_incident(alertmanager):
    server = alertmanager(yaml.safe_load((DEPLOY / "alertmanager/alertmanager.yml").read_text()))
    ends = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    firing = [
        {"alertname": "ModelDegraded", "severity": "critical", "model": "a"},
        {"alertname": "ModelBroken", "severity": "critical", "model": "a"},
        {"alertname": "ModelSliceDegraded", "severity": "warning", "model": "a"},
        {"alertname": "ModelDrifted", "severity": "warning", "model": "a"},
        {"alertname": "ModelDrifted", "severity": "warning", "model": "b"},
        {"alertname": "ModelLabelsStopped", "severity": "critical", "model": "c"},
        {"alertname": "ModelDegraded", "severity": "critical", "model": "c"},
        {"alertname": "ModelLabelsStopped", "severity": "critical", "model": "d"},
        {"alertname": "ModelDegraded", "severity": "critical", "model": "e", "team": "risk"},
        {"alertname": "ModelDrifted", "severity": "warning", "model": "f", "team": "risk"},
        {"alertname": "MonitorFallingBehind", "severity": "critical", "job": "j"},
        {"alertname": "MonitorNotReady", "severity": "warning", "job": "j"},
    ]
    body = json.dumps([{"labels": labels, "endsAt": ends} for labels in firing]).encode()
    headers = {"Content-Type": "application/json"}
    urlopen(Request(f"http://{server.address}/api/v2/alerts", body, headers), timeout=20).close()
    expected = [
        ("pager", "ModelLabelsStopped"),
        ("pager", "MonitorFallingBehind"),
        ("pager", "a"),
        ("risk-pager", "e"),
        ("risk-tickets", "ModelDrifted", "f"),
        ("tickets", "ModelDrifted", "b"),
    ]

    def notifications():
        groups = server.get("/api/v2/alerts/groups", inhibited="false")
        return sorted((group["receiver"]["name"], *group["labels"].values()) for group in groups)

    wait_until(lambda: notifications() == expected, timeout=20)
