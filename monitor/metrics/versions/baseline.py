"""Which version each of the others is compared with."""

import logging
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np

from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.decode.names import spell
from monitor.stats.summary import LATEST_KEPT

log = logging.getLogger(__name__)

_SAMPLE = 200  # pairs that show who had the traffic when a version began or ended
_OPENING = 2000  # the model's first predictions, which show who had the traffic at the start
_HEAD_START = 30  # predictions by other versions, after which one was not there from the start
_CLEARLY_BUSIER, _CHANCE = 1.2, 2.5  # a ratio, and standard errors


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
            traffic = {rival: counts[rival][_oldest(own)].sum() for rival in rivals}
            most = max(traffic.values())
            chosen[version] = next(r for r in rivals if not _quieter(traffic[r], most))
    return chosen


def warn_of_missing_baseline(model: ModelConfig, versions: Iterable[str]) -> None:
    if model.baseline is not None and spell(model.baseline) not in map(spell, versions):
        _warn_once(model.name, model.baseline)


@lru_cache(1024)
def _warn_once(model: str, baseline: str) -> None:
    message = "model %r compares no versions: `baseline` is %r, which is not among them"
    log.warning(message, model, baseline)


def _quieter(own: float, most: float) -> bool:
    """Whether a version clearly had less traffic than the busiest."""
    return bool(most > _CLEARLY_BUSIER * own and most - own > _CHANCE * np.sqrt(most + own))


def _oldest_first(firsts: Mapping[str, Array]) -> list[str]:
    """Of versions that were there from the start, one that was clearly busier is the older.

    The rest of those go by name, since the busier side of an even split is down to chance.
    """
    if not firsts:
        return []
    times, counts = np.concatenate(list(firsts.values())).T
    order = times.argsort()
    enough = times[order].take(counts[order].cumsum().searchsorted(_OPENING), mode="clip")
    # Only so many minutes are kept, so the opening ends where one version's are used up.
    end = min([enough, *(own[:, 0].max() for own in firsts.values() if len(own) >= LATEST_KEPT)])
    early = {version: own[own[:, 0] <= end, 1].sum() for version, own in firsts.items()}
    most, timeless = max(early.values()), times.min() == times.max()

    def seniority(version: str) -> tuple[bool, float, list[str]]:
        name = [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", version)]
        first, own = firsts[version][:, 0].min(), early[version]
        if _quieter(own, most) or counts[times < first].sum() >= _HEAD_START:
            return True, first, name
        return False, -own * timeless, name

    return sorted(firsts, key=seniority)


def _oldest(counts: Array) -> slice:
    """The panes that hold the first few pairs."""
    end = int(counts.cumsum().searchsorted(min(_SAMPLE, counts.sum()))) + 1
    return slice(int((counts > 0).argmax()), end)


def _newest(counts: Array) -> slice:
    backwards = _oldest(counts[::-1])
    return slice(len(counts) - backwards.stop, len(counts) - backwards.start)
