"""Which parts a checkpoint writes, and into which files."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from monitor.core.parts import Parts, SavedParts, freeze
from monitor.state.filenames import PACK, SEALED
from monitor.state.manifest import Location

MOST_PACKS = 16


class WritePlan(NamedTuple):
    kept: Mapping[str, Location]  # parts that stay where they are
    files: Sequence[tuple[str, SavedParts]]  # the kind and content of each new file


def plan(parts: Parts, stored: Mapping[str, Location], sizes: Mapping[str, int]) -> WritePlan:
    """Read the parts that must be written. `sizes` lists the stored files that can be reused."""
    unchanged = {
        name: entry
        for name, part in parts.items()
        if (entry := stored.get(name))
        and part.revision is not None
        and part.revision == entry.revision
        and entry.file in sizes
        and (entry.sealed or not part.adopt)
    }
    emptied = _packs_to_empty(unchanged, sizes)
    kept = {name: entry for name, entry in unchanged.items() if entry.file not in emptied}

    # Parts that have stopped changing go apart from the rest, so that their pack stays full.
    changing, settled, sealed = {}, {}, []
    for name, saved in freeze({n: part for n, part in parts.items() if n not in kept}).items():
        if parts[name].adopt:
            sealed.append((SEALED, {name: saved}))
        elif name in unchanged:
            settled[name] = saved
        else:
            changing[name] = saved
    return WritePlan(kept, [*sealed, *((PACK, pack) for pack in (changing, settled) if pack)])


def _packs_to_empty(unchanged: Mapping[str, Location], sizes: Mapping[str, int]) -> set[str]:
    """Packs that are mostly obsolete, and the smallest ones when there are too many."""
    live: Counter[str] = Counter()
    for entry in unchanged.values():
        if not entry.sealed:
            live[entry.file] += entry.size
    sound = [file for file, size in live.most_common() if 2 * size >= sizes[file]]
    return set(live).difference(sound if len(sound) < MOST_PACKS else sound[: MOST_PACKS // 2])
