"""Topics became accumulators and eras epochs, and held pairs have their keys in order."""

import json

from monitor.state.migrations import StoredModel


def upgrade(model: StoredModel) -> None:
    for name, record in model.records.items():
        if name.startswith("stats/") and "eras" in record:
            for track in (own for era in record["eras"] for own in era["tracks"].values()):
                track["accumulators"] = sorted(track.pop("topics"))
            model.records[name] = {"floor": record["floor"], "epochs": record["eras"]}
        elif name.startswith("stats/") and "count.facts" in record.get("fields", ()):
            fields = ["count.rows" if old == "count.facts" else old for old in record["fields"]]
            model.records[name] = {**record, "fields": fields}
        elif name == "newest/pairs":
            pairs = [(at, json.dumps(json.loads(p), sort_keys=True)) for at, p in record["pairs"]]
            model.records[name] = {"pairs": pairs}
