"""The join keeps ended waits correctable. Those that had ended in older state are final."""

import re

from monitor.core.times import NEVER
from monitor.state.migrations import StoredModel


def upgrade(model: StoredModel) -> None:
    for name, record in model.records.items():
        if name.startswith("join/names/"):
            model.records[name] = {**record, "retired_until": []}
        elif re.fullmatch(r"join/streams/.+/runs/\d+/about", name) and "rows" in record:
            model.records[name] = {**record, "read_at": NEVER}
        elif name.startswith("join/streams/") and "blind_until" in record:
            about, ended = dict(record), record["ended"]
            until = about.pop("blind_until") - 1
            model.records[name] = about | {
                "wait": None,
                "final": ended,
                "final_cause": "settings",
                "gaps": [(ended, until)] if until > ended else [],
            }
