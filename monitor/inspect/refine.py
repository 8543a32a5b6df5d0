"""The settings of a draft that only the whole sample, decoded and joined, can show."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from monitor.core.events import FEEDBACK, PREDICTIONS
from monitor.core.times import DAY, NEVER, parse_duration
from monitor.inspect import names
from monitor.inspect.choices import NONE, Choices, Undecided, field_flag, set_flag
from monitor.inspect.evidence import SURE, determines
from monitor.inspect.guess import Guess
from monitor.inspect.guess.table import MANY_PAIRS
from monitor.inspect.joined import Joined, ids_of, times_of, versions_of
from monitor.inspect.pairing import FEEDBACK_ID
from monitor.inspect.streams import SampledStream

Settings = dict[str, Any]
Read = Callable[[], list[SampledStream]]

_WAITS = "1m 5m 15m 1h 6h 1d 3d 7d 14d 30d 45d 60d 90d 120d 180d 365d".split()  # noqa: SIM905
_USUAL_WAIT = "1d"
_AGES = ("7d", "30d")
_FEWEST_UNITS = 50
_REPEATED = 0.01  # up to this share of ids, repeats are taken for retries


def refine(model: Settings, guess: Guess, choices: Choices, read: Read) -> list[str]:
    """Add to `model` what the user has not set. `read` reads the samples with it. Gives notes."""

    def join() -> Joined:
        streams = read()
        return Joined(streams[:1], streams[-1:])

    joined, told = join(), choices.settings
    if not joined.predictions[0].accepted:
        return []
    notes = []
    if joined.model.feedback and "id" not in choices.fields and joined.shows_no_skill:
        _require_real_ids(model, joined)
    if "repeats" not in told:
        model |= _repeats(model, joined, choices)
    if "shadow" not in told:
        model |= _shadows(joined.predictions[0])
    if joined.model.spec.has_positive_class and len(joined.labels) and model.get(FEEDBACK) != NONE:
        if joined.model.feedback and "default_label" not in told:
            model |= _default_label(joined, guess, choices)
            joined = join() if "default_label" in model else joined
        if guess.unoriented and _is_reversed(joined):
            model["classes"] = model["classes"][::-1]
    defaults = joined.model.default_label is not None and "default_label_where" not in told
    if defaults and (found := joined.unanswered):
        wanted = found.answered
        model["default_label_where"] = {found.path: wanted if wanted[1:] else wanted[0]}
    later = joined.model.feedback or not all(rating.own for rating in guess.ratings)
    if later and "wait" not in told:
        model |= _wait(joined)
        notes += _too_short(joined)
    if joined.model.default_label is not None and "wait" in model and "ages" not in told:
        model |= _ages(parse_duration(model["wait"]))
    if "unit" not in told:
        model |= _unit(model, joined.predictions[0])
    return notes


def _require_real_ids(model: Settings, joined: Joined) -> None:
    """Two tables that number their own rows meet on every id, and mean nothing by it."""
    ours, theirs = (model[label]["fields"].get("id") for label in (PREDICTIONS, FEEDBACK))
    if (
        isinstance(ours, str)
        and isinstance(theirs, str)
        and all(map(str.isdecimal, joined.answers[0].ids))
    ):
        both = f"{field_flag('id', ours)} {field_flag(FEEDBACK_ID, theirs)}"
        raise Undecided(
            f"whether `{theirs}` in the feedback is the prediction's `{ours}`: joined so, the "
            "model is no better than chance",
            {"it is": both, "other fields join them": field_flag("id", "PATH+PATH")},
        )


def _repeats(model: Settings, joined: Joined, choices: Choices) -> Settings:
    """What it means that an id is predicted several times by one version."""
    stream = joined.predictions[0]
    paths = model[PREDICTIONS]["fields"]
    outputs = [
        paths[role] for role in stream.model.spec.outputs if isinstance(paths.get(role), str)
    ]
    said = [column[stream.accepted_rows].astype(str) for column in stream.columns_at(outputs)]
    events = pl.DataFrame(
        {"id": ids_of([stream]), "version": versions_of([stream]), "time": times_of([stream])}
        | {f"output {number}": column for number, column in enumerate(said)}
    ).filter(pl.col("id") != 0)
    firsts = events.n_unique(["id", "version"])
    distinct = events.select(pl.exclude("time")).n_unique()
    if distinct - firsts <= _REPEATED * firsts:
        return {}
    if not (stream.model.answer_streams or "id" in choices.fields):
        paths["id"] = None  # each row has its own label, so nothing needs the id
        return {}
    timed = events.n_unique(["id", "version", "time"]) >= (1 - _REPEATED) * distinct
    if not timed:
        raise Undecided(
            f"why ids come {distinct / firsts:.1f} times each, with other outputs at the same time",
            {
                "several models predict each": field_flag("version", "PATH"),
                "another field tells them apart": field_flag("id", "PATH+PATH"),
                "another field says when each was made": field_flag("timestamp", "PATH"),
                "only the first counts": set_flag("repeats", "first"),
            },
        )
    horizon = _horizon(joined)
    if not horizon and stream.model.spec.label_role != "number":
        raise Undecided(
            f"whether every prediction of an id counts: each has {distinct / firsts:.1f}",
            {"each": set_flag("repeats", "all"), "the first": set_flag("repeats", "first")},
        )
    settings: Settings = {"repeats": "all"}
    if horizon and "segments" not in choices.settings:
        name = next((name for name, path in paths.items() if path == horizon), horizon)
        settings["segments"] = list(dict.fromkeys([name, *model.get("segments", ())]))
        _drop_feature(model, name)
    return settings


def _horizon(joined: Joined) -> str | None:
    """A field of a few numbers that tells each id's predictions apart."""
    stream = joined.predictions[0]
    keys = np.char.add(ids_of([stream]).astype(str), versions_of([stream]))
    few = [f.path for f in stream.fields.values() if f.numbers and 1 < len(f.texts) <= 100]
    few = [path for path in few if not stream.fields[path].says(names.CALENDAR - {"day", "hour"})]
    for path, column in zip(few[:10], stream.columns_at(few[:10]), strict=True):
        if len(set(zip(keys, column[stream.accepted_rows], strict=True))) >= 0.99 * len(keys):
            return path
    return None


def _shadows(stream: SampledStream) -> Settings:
    """The versions that score ids which another version serves."""
    ids, versions = ids_of([stream]), versions_of([stream])
    seen = {str(name): set(ids[versions == name].tolist()) - {0} for name in np.unique(versions)}
    doubled = {
        name: [other for other in seen if other != name and 2 * len(own & seen[other]) > len(own)]
        for name, own in seen.items()
    }
    involved = sorted(
        {name for key, others in doubled.items() if others for name in (key, *others)}
    )
    if not involved:
        return {}
    marked = [name for name in involved if _is_marked_shadow(stream, versions, name)]
    # A shadow starts later than the served version, or scores a part of its traffic.
    partial = [n for n in involved if any(len(seen[n]) < 0.9 * len(seen[o]) for o in doubled[n])]
    for shadows in (marked, partial):
        served = set(involved) - set(shadows)
        if shadows and served and not any(served.intersection(doubled[name]) for name in served):
            return {"shadow": shadows}
    readings = {
        f"{name!r} is served": set_flag("shadow", [other for other in involved if other != name])
        for name in involved
    }
    question = "which version is served, since several predict the same ids"
    raise Undecided(question, readings | {"all count": set_flag("shadow", [])})


def _is_marked_shadow(stream: SampledStream, versions: np.ndarray, name: str) -> bool:
    """By its own name, by a field such as `role: shadow`, or by one such as `is_shadow: true`."""
    if names.SHADOW.intersection(names.words_of(name)):
        return True
    for found in stream.fields.values():
        says = [text for text in found.texts if names.SHADOW.intersection(names.words_of(text))]
        if found.is_flag and found.says(names.SHADOW | {"served"}):
            marks = set(found.spelled[found.classes == ("0" if "served" in found.words else "1")])
        else:
            marks = set(says) if len(found.texts) <= 5 else set()
        if marks:
            column = stream.columns_at([found.path])[0][stream.accepted_rows]
            if determines(versions, column) and set(column[versions == name]) <= marks:
                return True
    return False


def _default_label(joined: Joined, guess: Guess, choices: Choices) -> Settings:
    """Feedback that is all of one class may mean that no feedback is the other."""
    found = set(joined.labels.tolist())
    if len(found) > 1 or (joined.answered.all() and not guess.positives_only):
        return {}
    negative = 1 - int(found.pop())
    other = joined.model.classes[negative] if joined.model.classes else negative
    confirmed = choices.fields.get("label") == NONE
    # The model should expect what the feedback reports, and most predictions should get none.
    expected = joined.selection.z * (1 if joined.labels[0] == 1 else -1)
    scored = np.isfinite(joined.scores).any() and joined.answered.sum() >= 20
    if confirmed or (joined.answered.mean() < 0.6 and (expected >= SURE or not scored)):
        return {"default_label": other}
    readings = {f"no feedback means {other!r}": set_flag("default_label", other)}
    if guess.positives_only:
        readings["it has a label"] = field_flag("label", "PATH")
    else:
        readings["the sample just lacks the other class"] = set_flag("default_label", None)
    what = "has no label" if guess.positives_only else "is of one class"
    raise Undecided(f"what it means that all feedback {what}", readings)


def _is_reversed(joined: Joined) -> bool:
    """Whether the score is for the first class. Nothing but the labels tells."""
    found, classes = joined.orientation, joined.model.classes
    if not classes and (found is None or found.z > -SURE):
        return False  # a score is for 1 or true, unless the labels plainly say otherwise
    if classes and found and abs(found.z) >= (SURE if len(joined.labels) >= MANY_PAIRS else 2):
        return found.z < 0
    if not np.isfinite(joined.scores).any():
        return False
    negative, positive = classes or dict(sorted(_spellings(joined))).values()
    readings = {
        f"it is higher for {last!r}": set_flag("classes", [first, last])
        for first, last in ((negative, positive), (positive, negative))
    }
    why = "" if classes else f", since it is lower where the label is {positive!r}"
    raise Undecided(f"which class the score is for{why}", readings)


def _spellings(joined: Joined) -> Iterator[tuple[int, str]]:
    words = {"0": 0, "false": 0, "no": 0}
    return ((words.get(text.lower(), 1), text) for text in set(joined.answers[0].texts("label")))


def _wait(joined: Joined) -> Settings:
    if not len(joined.delays):
        return {} if joined.answers[0].origin.is_file else {"wait": _USUAL_WAIT}
    # Where no feedback is an answer, nothing counts until the wait ends, so it has no margin.
    margin = 1 if joined.model.counts_silence else 2
    needed = margin * np.quantile(np.abs(joined.delays), 0.999, method="higher")
    wait = next((w for w in _WAITS if parse_duration(w) >= needed), f"{int(needed // DAY) + 1}d")
    return {"wait": wait}


def _ages(wait: int) -> Settings:
    """Where nothing counts until a long wait ends, these give numbers meanwhile."""
    ages = [age for age in _AGES if 2 * parse_duration(age) <= wait]
    return {"ages": ages} if ages else {}


def _unit(model: Settings, stream: SampledStream) -> Settings:
    """A user or the like who has several predictions. Of a user and a session, the user."""
    named = [f for f in stream.fields.values() if f.texts and f.share > 0.9 and not f.fractional]
    paths = [f.path for f in named if names.is_unit(f.words)]
    ids = len(set(stream.ids) - {""}) or stream.accepted
    counts = {p: len(set(c) - {""}) for p, c in zip(paths, stream.columns_at(paths), strict=True)}
    repeating = [path for path in paths if _FEWEST_UNITS <= counts[path] <= 0.9 * ids]
    if not repeating:
        return {}
    unit = min(repeating, key=counts.__getitem__)
    fields = model[PREDICTIONS]["fields"]
    name = next((n for n in model.get("features", ()) if fields.get(n) == unit), unit)
    _drop_feature(model, name)
    return {"unit": name}


def _drop_feature(model: Settings, name: str) -> None:
    if isinstance(model.get("features"), list) and name in model["features"]:
        model["features"].remove(name)
        if not model["features"]:
            del model["features"]


def _too_short(joined: Joined) -> list[str]:
    times = times_of(joined.predictions)
    if not len(joined.delays) or (times == NEVER).any():
        return []
    history = times_of(joined.answers).max() - times.min()
    if np.abs(joined.delays).max() < 0.8 * history or joined.answered.mean() > 0.9:
        return []
    return ["some feedback took nearly as long as the sample goes back, so `wait` may be too short"]
