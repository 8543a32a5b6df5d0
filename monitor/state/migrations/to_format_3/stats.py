"""Topics became accumulators and eras epochs, and held pairs have their keys in order."""

import json

from monitor.state.migrations import StoredModel


def upgrade(model: StoredModel) -> None:
    for name, record in model.records.items():
        if name.startswith("stats/") and "eras" in record:
            epochs = [
                era
                | {
                    "tracks": {
                        own: {"columns": track["columns"], "accumulators": sorted(track["topics"])}
                        for own, track in era["tracks"].items()
                    }
                }
                for era in record["eras"]
            ]
            model.records[name] = {"floor": record["floor"], "epochs": epochs}
        elif name.startswith("stats/") and "count.facts" in record.get("fields", ()):
            fields = ["count.rows" if old == "count.facts" else old for old in record["fields"]]
            model.records[name] = {**record, "fields": fields}
        elif name == "newest/pairs":
            pairs = [(at, json.dumps(json.loads(p), sort_keys=True)) for at, p in record["pairs"]]
            model.records[name] = {"pairs": pairs}
