"""Which version each of the others is compared with."""

import re
from collections.abc import Mapping

from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.core.times import FOREVER
from monitor.decode.names import spell

_SAMPLE = 200  # pairs that show who had the traffic when a version began or ended
_CLEARLY_BUSIER = 1.5


def baselines(
    model: ModelConfig, counts: Mapping[str, Array], firsts: Mapping[str, Array]
) -> dict[str, str]:
    """From each version's pairs by pane of prediction time, and (time, count) of its first ones.

    Unless `baseline` is set, it is the version that had most of the traffic when this one began.
    That is history, so it stays the same as traffic moves to the newcomer.
    """
    if model.baseline is not None:
        named = [version for version in counts if spell(version) == spell(model.baseline)]
        return {version: named[0] for version in counts if named and version != named[0]}
    served = _oldest_first({v: firsts[v] for v in counts if v not in model.shadow})
    chosen = {}
    for version, own in counts.items():
        if version in model.shadow:  # it may outlive the version that it began beside
            closing = _newest(own)
            rivals = [rival for rival in served if counts[rival][closing].any()] or served
        else:
            rivals = served[: served.index(version)]
        if rivals:
            opening = _oldest(own)
            chosen[version] = max(rivals, key=lambda rival: counts[rival][opening].sum())
    return chosen


def _oldest_first(firsts: Mapping[str, Array]) -> list[str]:
    """Of versions that were there from the start, one that was clearly busier is the older.

    The rest of those go by name, since the busier side of an even split is down to chance.
    """
    opening = min((own[:, 0].max() for own in firsts.values() if len(own)), default=FOREVER)
    early = {version: own[own[:, 0] <= opening, 1].sum() for version, own in firsts.items()}
    timeless = len({time for own in firsts.values() for time in own[:, 0].tolist()}) == 1

    def seniority(version: str) -> tuple[bool, float, list[str]]:
        name = [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", version)]
        if early[version] * _CLEARLY_BUSIER < max(early.values()):
            return True, firsts[version][:, 0].min(initial=FOREVER), name
        return False, -early[version] * timeless, name

    return sorted(firsts, key=seniority)


def _oldest(counts: Array) -> slice:
    """The panes that hold the first few pairs."""
    end = int(counts.cumsum().searchsorted(min(_SAMPLE, counts.sum()))) + 1
    return slice(int((counts > 0).argmax()), end)


def _newest(counts: Array) -> slice:
    backwards = _oldest(counts[::-1])
    return slice(len(counts) - backwards.stop, len(counts) - backwards.start)
