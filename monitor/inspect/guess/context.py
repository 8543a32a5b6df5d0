"""The fields around the output: version, weight, unit, segments and features."""

from typing import Any

import numpy as np

from monitor.inspect import names
from monitor.inspect.choices import Undecided, set_flag
from monitor.inspect.evidence import correlation, determines
from monitor.inspect.fields import SeenField
from monitor.inspect.guess.table import Table, narrow, only, which

_VERSION = {"version", "variant", "revision"}
_MODEL = {"model", "algorithm", "classifier"}
_FILLER = {"id", "name", "type", "ml", "header", "x", "ce"}
_MOST_VERSIONS = 20
_MOST_SLICES = 30
_SHORTEST_VECTOR = 16  # unless its name says that it is one
_SEGMENTS = 3
_FEATURES = 10


def find_version(table: Table) -> SeenField | None:
    """`app_version` and the like are not the model's, and are left to be segments."""
    plain = [f for f in table.outputs if f.texts and not f.is_input]
    plain = [f for f in plain if set(f.words) <= _VERSION | _MODEL | _FILLER]
    versions = narrow((f for f in plain if f.says(_VERSION)), lambda f: "model" in f.path.lower())
    models = [f for f in plain if f.says(_MODEL) and f not in versions]
    models = [f for f in models if 1 < len(f.texts) <= _MOST_VERSIONS]
    if table.told("version"):
        version = table.given("version", table.outputs)
    elif versions and models and not determines(versions[0].spelled, models[0].spelled):
        key = f"predictions.where.{models[0].path}"
        readings = {f"only {name!r}": set_flag(key, name) for name in models[0].texts}
        readings["they are versions of one model"] = f"--field version={models[0].path}"
        raise Undecided(f"which of the models in `{models[0].path}` to watch", readings)
    else:
        version = only("version", narrow(versions or models, lambda f: len(f.texts) > 1))
    if version:
        table.group_by(version)
        table.take(version)
    return version


def find_weight(table: Table) -> SeenField | None:
    named = [f for f in table.outputs if f.numbers and f.words[-1:] == ["weight"]]
    if table.told("weight"):
        weight = table.given("weight", table.outputs)
    elif bare := [f for f in named if f.path.lower() == "weight" and len(f.texts) > 1]:
        why = "`weight` may say how much each prediction counts"
        raise which("weight", bare, "it is a feature like any other", why)
    else:
        weight = next((f for f in named if f.words == ["sample", "weight"]), None)
    table.take(weight)
    return weight


def describe_rest(table: Table) -> dict[str, Any]:
    """Segments, features and the unit, from the fields that have no other role."""
    common = [f for f in table.outputs if f.share > 0.5 and len(f.texts) > 1]
    rest = [
        f
        for f in table.free(common)
        if not (f.is_verdict or f.path.lower() in names.OWN or _is_calendar(table, f))
        if not f.says(names.PREDICTED | names.CHANCE | names.TRUTH)
    ]
    rest += [f for f in common if f.is_input and not (f.is_id or f.is_time)]
    few = [f for f in rest if len(f.texts) <= min(_MOST_SLICES, len(f.values) / 2)]
    amounts = [f for f in rest if f.numbers and not (_is_serial(f) or _is_calendar(table, f))]
    settings: dict[str, Any] = {
        "segments": [f.path for f in few if not f.numbers][:_SEGMENTS],
        "features": [f.path for f in (*filter(_is_vector, table.outputs), *amounts)][:_FEATURES],
    }
    return settings


def _is_vector(found: SeenField) -> bool:
    if found.share <= 0.5 or found.is_output or not isinstance(first := found.values[0], list):
        return False
    named = found.says(names.VECTOR | names.INPUT) and len(first) > 1
    alike = sum(len(items) == len(first) for items in found.members) > 0.9 * len(found.values)
    numbers = SeenField.of("", [item for items in found.members[:20] for item in items])
    return alike and numbers.fractional and (named or len(first) >= _SHORTEST_VECTOR)


def _is_serial(found: SeenField) -> bool:
    """Whether numbers name or count rows, and so measure nothing."""
    if found.fractional or len(found.values) < 20:
        return False
    rising = abs(correlation(found.array, np.arange(len(found.array), dtype=float))) > 0.999
    same_width = len({len(text) for text in found.texts}) == 1 and min(found.numbers) >= 10_000
    unique = len(found.texts) == len(found.values) >= 200
    dense = max(found.numbers) - min(found.numbers) < 2 * len(found.texts)
    return rising or same_width or (unique and dense) or found.says(names.CODE)


def _is_calendar(table: Table, found: SeenField) -> bool:
    """By its name, or because the time of the week or the month gives its value away."""
    words = [word for word in found.words if word not in ("of", "the", "sin", "cos", "num", "is")]
    if words and words[-1] in names.CALENDAR and "per" not in words:
        return True
    for time in table.times:
        known = np.isfinite(time)
        hours = (np.where(known, time, 0) // 3_600e6).astype("M8[h]")
        days, months = hours.astype("M8[D]"), hours.astype("M8[M]")
        for part in (hours.astype(int) % 168, (days - months).astype(int), months.astype(int) % 12):
            spelled = np.where(known, part.astype(str), "")
            if known.sum() >= 3 * len(set(spelled)) and determines(spelled, found.spelled):
                return True
    return False
