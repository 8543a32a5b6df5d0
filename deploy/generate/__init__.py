"""The files in `deploy/` that are made from others. `python -m deploy.generate` writes them."""

import json
from pathlib import Path
from textwrap import indent

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from deploy.generate.dashboards import dashboards
from monitor.demo import CONFIG_PATH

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


def generated() -> dict[Path, str]:
    files = {
        DEPLOY / f"grafana/dashboards/{name}.json": (
            json.dumps(board.build(), cls=JSONEncoder, indent=1) + "\n"
        )
        for name, board in dashboards().items()
    }
    files[DEPLOY / "kubernetes/prometheus-operator/prometheusrule.yaml"] = (
        _NOTICE.format("deploy/prometheus/rules.yml")
        + _PROMETHEUS_RULE
        + indent(_body(DEPLOY / "prometheus/rules.yml"), "  ")
    )
    files[DEPLOY / "compose/cluster.yaml"] = (
        _NOTICE.format("the demo's config")
        + "cluster: {shards: 8}\n"
        + _body(CONFIG_PATH).replace("group_id: monitor-demo", "group_id: monitor-demo-cluster")
    )
    return files
