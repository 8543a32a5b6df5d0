"""Ids that two versions share are counted from the upgrade on. Held events may include some."""

from monitor.core.times import NEVER
from monitor.state.migrations import StoredModel


def upgrade(model: StoredModel) -> None:
    records = model.records
    if about := records.get("join/about"):
        newest = max(own["newest"] for n, own in records.items() if n.endswith("predictions/about"))
        records["join/about"] = {**about, "shared_until": newest}
    if pairs := records.get("stats/pairs/head"):
        last = pairs["epochs"][-1]
        uncounted = {**last, "tracks": {}}
        records["stats/pairs@shared/head"] = {"floor": NEVER + 1, "epochs": [uncounted]}
