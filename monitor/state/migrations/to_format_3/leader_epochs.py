"""Positions now end in a leader epoch. Older ones have none that is known."""

from monitor.state.migrations import StoredModel


def upgrade(model: StoredModel) -> None:
    if progress := model.records.get("progress"):
        positions = [[*position, -1] for position in progress["positions"]]
        model.records["progress"] = {**progress, "positions": positions}
