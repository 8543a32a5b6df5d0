"""An incident in one sentence. None quotes an id or the value of a feature."""

import math
from collections.abc import Mapping

from monitor.catalogue import CATALOGUE
from monitor.catalogue.entry import MODEL_PREFIX
from monitor.core.times import format_instant

_CAUSES = {
    "missing": "has been missing",
    "stuck": "has been stuck at one value",
    "range": "has been far outside its usual range, as after a change of unit,",
    "replaced": "has had values that it never had before",
    "vector zeros": "has had vectors that are all zeros, or not finite,",
    "vector size": "has had vectors with another number of dimensions",
    "vector range": "has had vectors far longer or shorter than usual",
    "vector stuck": "has been stuck at one vector",
    "vector replaced": "has pointed in a wholly new direction, as from another encoder,",
}


def subject(labels: Mapping[str, str], weighted: bool = False) -> str:
    """A metric's title, with the series of it that the labels name."""
    entry = CATALOGUE.get(MODEL_PREFIX + labels["metric"])
    words = (entry.title if entry else labels["metric"]) + " by weight" * weighted
    if "quantile" in labels:
        words += f" at {labels['quantile']}"
    if "outcome" in labels:
        words += f" of {labels['outcome']}"
    if "age" in labels:
        words += f" at a label age of {labels['age']}"
    if "version" in labels:
        words += f" for version {labels['version']}"
    if "segment" in labels:
        words += f" where {labels['segment']} is {labels['slice']}"
    return words


def degraded(
    labels: Mapping[str, str], value: float, normal: float, began: int, weighted: bool = False
) -> str:
    """With `against`, `normal` is that version's value."""
    what = subject(labels, weighted)
    if not math.isfinite(value + normal):
        return f"{what} has been worse than normal {_since(began)}"
    digits = next((n for n in range(2, 8) if f"{value:.{n}g}" != f"{normal:.{n}g}"), 8)
    shown, usual = (f"{float(f'{number:.{digits}g}'):.12g}" for number in (value, normal))
    usual = (
        f"against {usual} for {labels['against']}" if "against" in labels else f"normally {usual}"
    )
    return f"{what} is {shown}, {usual}, {_since(began)}"


def broken(field: str, cause: str, began: int) -> str:
    return f"The field {field} {_CAUSES[cause]} {_since(began)}"


def drifted(field: str, psi: float, began: int) -> str:
    return f"The field {field} has drifted, with a PSI of {psi:.2f}, {_since(began)}"


def moved(field: str, began: int) -> str:
    return f"The vectors of the field {field} have drifted {_since(began)}"


def _since(began: int) -> str:
    return f"since {format_instant(began)[:-3]} UTC."
