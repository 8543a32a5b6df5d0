"""Id paths are now listed by topic, and take presets into account."""

import re

from monitor.state.migrations import StoredModel


def upgrade(model: StoredModel) -> None:
    meaning = model.records["about"].get("meaning", {})  # a reporter stores none
    streams = model.config.streams if model.config else ()
    plain = {f"{label} in topic {stream.topic}" for label, stream in streams if not stream.preset}
    for setting in list(meaning):
        if old := re.fullmatch(r"the id of (.*? in topic \S+)(?: where (.*))?", setting):
            paths = meaning.pop(setting)
            if paths != ["id"] or old[1] in plain:  # format 1 also wrote "id" for a preset's path
                entry = {"where": old[2] or "{}", "id": paths}
                meaning.setdefault(f"each id of {old[1]}", []).append(entry)
