"""The alert rules, routing, runbooks and dashboards that come with the package."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

FOLDER = Path(__file__).parent
RUNBOOK_URL = "http://127.0.0.1:9797/runbooks"  # where a monitor serves them by default
LABELS = ("team",)

# A label's value is looked up when the alert fires, so that no rule has to join it in. The last
# known one stands in for a model that is gone. Prometheus renames a label that the target also has.
# It is never empty, or Prometheus would leave the template itself in the `ALERTS` series.
_LABEL = (
    "{{ with printf `monitor_model_info{model=%[1]q} or on (model) "
    "last_over_time(monitor_model_info{model=%[1]q}[1d])` $labels.model | query }}"
    '{{ or (first . | label "exported_NAME") (first . | label "NAME") "none" }}'
    "{{ else }}none{{ end }}"
)


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, "|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def rules(runbook_url: str = RUNBOOK_URL, labels: Iterable[str] = LABELS) -> str:
    """A Prometheus rule file. Alerts link to their runbooks, and get these of a model's labels."""
    document: dict[str, Any] = yaml.safe_load((FOLDER / "rules.yml").read_bytes())
    for group in document["groups"]:
        for rule in (rule for rule in group["rules"] if "alert" in rule):
            rule["annotations"]["runbook_url"] = f"{runbook_url}#{rule['alert'].lower()}"
            if rule["alert"].startswith("Model"):
                rule["labels"] |= {name: _LABEL.replace("NAME", name) for name in sorted(labels)}
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=1000)


def bundle(runbook_url: str, labels: Iterable[str]) -> dict[str, str]:
    """The text of every file, by its relative path."""
    names = ["alertmanager.yml", "runbooks.html"]
    names += sorted(f"dashboards/{path.name}" for path in FOLDER.glob("dashboards/*.json"))
    copies = {name: (FOLDER / name).read_text("utf-8") for name in names}
    return {"rules.yml": rules(runbook_url, labels), **copies}
