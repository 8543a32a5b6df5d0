"""The files that are made from others. `python -m deploy.generate` writes them."""

import json
from pathlib import Path
from textwrap import indent

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder

from deploy.generate.dashboards import dashboards
from deploy.generate.gates import gates
from deploy.generate.runbooks import runbooks_page
from deploy.generate.versions import versions
from monitor.demo import CONFIG_PATH
from monitor.export import shipped

DEPLOY = Path(__file__).parents[1]

_NOTICE = "# Written by `python -m deploy.generate` from {}. Do not edit.\n"
_PROMETHEUS_RULE = """\
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: model-monitor
spec:
"""


def _body(path: Path) -> str:
    """A YAML file without its opening comment."""
    lines = path.read_text("utf-8").splitlines(keepends=True)
    start = next(index for index, line in enumerate(lines) if not line.startswith("#"))
    return "".join(lines[start:])


def _json(board: Dashboard) -> str:
    """A line for each panel, so that a change shows as the panels that it touches."""
    plain = json.loads(json.dumps(board.build(), cls=JSONEncoder), object_hook=_without_placement)
    panels = ",\n".join(map(json.dumps, plain.pop("panels")))
    return f'{json.dumps(plain)[:-1]}, "panels": [\n{panels}\n]}}\n'


def _without_placement(fields: dict[str, object]) -> dict[str, object]:
    """The SDK puts every link in the controls menu, where Grafana does not draw dashboard links."""
    return {key: value for key, value in fields.items() if value != "inControlsMenu"}


def generated() -> dict[Path, str]:
    files = {
        shipped.FOLDER / f"dashboards/{name}.json": _json(board)
        for name, board in (dashboards() | {"versions": versions()}).items()
    }
    routing = (DEPLOY / "alertmanager/alertmanager.yml").read_text("utf-8")
    runbooks = (DEPLOY.parent / "docs/runbooks.md").read_text("utf-8")
    notice, rules = _NOTICE.format("monitor/export/shipped/rules.yml"), shipped.rules()
    files[shipped.FOLDER / "alertmanager.yml"] = routing
    files[shipped.FOLDER / "runbooks.html"] = runbooks_page(runbooks)
    files[DEPLOY / "prometheus/rules.yml"] = notice + rules
    files[DEPLOY / "kubernetes/prometheus-operator/prometheusrule.yaml"] = (
        notice + _PROMETHEUS_RULE + indent(rules, "  ")
    )
    files[DEPLOY / "compose/cluster.yaml"] = (
        _NOTICE.format("the demo's config")
        + "cluster: {shards: 8}\n"
        + _body(CONFIG_PATH).replace("group_id: monitor-demo", "group_id: monitor-demo-cluster")
    )
    for name, text in gates().items():
        files[DEPLOY / "gates" / name] = _NOTICE.format("deploy/generate/gates.py") + text
    return files
