"""A shard now stores the log truncations it has handled, and when its alert inputs begin."""

from monitor.core.times import NEVER
from monitor.state.migrations import StoredModel


def upgrade(model: StoredModel) -> None:
    if model.role == "shard":
        model.records.setdefault("cuts", {"cuts": []})
        for name, record in model.records.items():
            if name.startswith("unjudged/") and "opened_at" not in record:
                model.records[name] = {**record, "opened_at": NEVER}
