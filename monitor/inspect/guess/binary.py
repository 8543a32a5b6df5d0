"""The outputs of a model with two classes: its score, the class that is for, and its threshold."""

from collections import Counter
from itertools import pairwise

import numpy as np

from monitor.config.model import BINARY_WORDS, DEFAULT_THRESHOLD
from monitor.inspect import names
from monitor.inspect.choices import Undecided, field_flag, set_flag
from monitor.inspect.evidence import SURE, is_banding, is_confidence, separation
from monitor.inspect.fields import SeenField
from monitor.inspect.guess.distributions import Distribution
from monitor.inspect.guess.table import (
    MOST_BANDS,
    Guess,
    Table,
    narrow,
    only,
    twins,
    which,
    which_output,
)

_NEGATIONS = {"not", "non", "no", "negative", "neg"}
_OVERRULED = 0.95  # the least AUC of a score for the served class, where rules overrule a few


def guess_binary(
    table: Table, label: SeenField | None, served: SeenField | None, chances: Distribution | None
) -> Guess:
    guess = Guess("binary", positives_only=label is None and not table.own)
    counts = (label.texts if label else Counter()) + (served.texts if served else Counter())
    if chances and len(counts) < 2 and counts.keys() <= set(chances.names):
        counts.update(dict.fromkeys(chances.names, 0))
    classes = two_classes(table, counts)
    usual = all(name.lower() in BINARY_WORDS for name in classes)
    score = _find_score(table, guess, label, served, chances, classes)
    if not (score or served):
        raise which_output(table, label)
    if score and table.own and not (label or served or chances or table.told("score")):
        _require_not_confidence(table, score)
    if score and not (label or served) and (low := _flags_low_scores(table, score)):
        # A threshold flags high scores, so the detector's own verdict has to be read.
        guess.notes.append(f"`{score.path}` is lower where `{low.path}` is set, so it is left out")
        served, score = low, None
        classes, usual = (["1", "-1"], False) if "-1" in low.texts else (classes, usual)
    if served:
        guess.outputs["prediction"] = served.path
    if score:
        guess.outputs["score"] = score.path
        if not score.is_probability:
            guess.settings["score_type"] = "raw"
        if "classes" in table.choices.settings:
            pass
        elif served and len(served.texts) > 1:
            if separation(score.array, _is_class(served, classes[1])).auc < 0.5:
                classes, usual = classes[::-1], False
        elif _is_named_for(score, classes[0]) and not _is_named_for(score, classes[1]):
            classes, usual = classes[::-1], False
        else:
            guess.unoriented = not _is_named_for(score, classes[1])
        if not served:
            guess.settings |= _threshold(table, score, bool(guess.positives_only or label))
    if not usual:
        guess.settings["classes"] = classes
    table.take(score, served, *(chances.fields if chances else ()))
    return guess


def _flags_low_scores(table: Table, score: SeenField) -> SeenField | None:
    """A verdict that is true, or an isolation forest's -1, where the score is low."""
    for found in table.free(table.outputs):
        flagged = (
            found.spelled == "-1" if found.texts.keys() == {"-1", "1"} else found.classes == "1"
        )
        verdict = len(found.texts) == 2 and (found.is_flag or "-1" in found.texts)
        banded = verdict and is_banding(score.array, found.spelled, table.groups)
        if banded and separation(score.array, flagged).auc < 0.5:
            return found
    return None


def _require_not_confidence(table: Table, score: SeenField) -> None:
    """A score that is never low, beside some classes, may be how sure the model is of its class."""
    high = score.is_probability and min(score.numbers) > 0.1 and np.median(score.numbers) > 0.5
    fields = [f for f in table.free(table.outputs) if 1 < len(f.texts) <= len(f.values) / 2]
    fields = [f for f in fields if not (f.is_amount or table.banded_by(f))]
    if fields and (high or score.says(names.CONFIDENCE)):
        readings = {
            f"it is for the class in `{f.path}`": field_flag("prediction", f.path) for f in fields
        }
        readings["it is always for the same class"] = field_flag("score", score.path)
        raise Undecided(f"which class `{score.path}` is for", readings)


def two_classes(table: Table, counts: Counter[str]) -> list[str]:
    """The negative and the positive. Unless their names say which is which, the rarer is last."""
    if "classes" in table.choices.settings:
        return [str(name) for name in table.choices.settings["classes"]]
    found = [name for name, _ in counts.most_common()]
    if all(name.lower() in BINARY_WORDS for name in found):
        spelled = {BINARY_WORDS[name.lower()]: name for name in found}
        return [spelled.get(0, "0"), spelled.get(1, "1")]
    if len(found) == 1:
        return [f"not {found[0]}", *found]
    if set(found) == {"-1", "1"}:
        return ["-1", "1"]
    return sorted(found, key=lambda name: _NEGATIONS.isdisjoint(names.words_of(name)))


def _is_class(found: SeenField, name: str) -> np.ndarray:
    return np.asarray(found.classes == str(BINARY_WORDS.get(name.lower(), name.casefold())))


def _is_named_for(score: SeenField, name: str) -> bool:
    """Whether a score is named like `prob_fraud` or `p0`."""
    wanted = set(names.words_of(name))
    words = set(score.words)
    return bool(wanted) and wanted <= words and not (words - wanted) & _NEGATIONS


def _find_score(
    table: Table,
    guess: Guess,
    label: SeenField | None,
    served: SeenField | None,
    chances: Distribution | None,
    classes: list[str],
) -> SeenField | None:
    if table.told("score"):
        return table.given("score", [*table.outputs, *(chances.columns if chances else ())])
    if chances and not chances.fields[0].says(names.MARGIN):
        column = _positive_column(chances, served, classes)
        return next(iter(_agreeing(table, guess, [column], served)), None) if served else column
    scores = [f for f in table.scores() if f is not served]
    if not (scores or served):
        scores = [f for f in table.free(table.outputs) if f.is_probability]
        scores = [f for f in scores if not label or abs(_separates(f, label)) >= SURE]
        return only("score", scores)
    if served:
        scores = _agreeing(table, guess, scores, served)
    elif sure := [
        f for f in scores if is_confidence(f.array, np.full(len(f.cells), ""), table.groups)
    ]:
        scores = [f for f in scores if f not in sure]
        if not any(f.is_probability for f in scores) and sure[0].is_probability:
            why = f"`{sure[0].path}` is never below a half, like a confidence in the served class"
            raise which("score", sure, "name that class with --field prediction=PATH as well", why)
        scores = scores or sure
    scores = narrow(scores, lambda f: f.is_probability, lambda f: not _is_named_for(f, classes[0]))
    return only("score", scores)


def _separates(score: SeenField, label: SeenField) -> float:
    known = label.spelled != ""
    return separation(score.array[known], label.spelled[known] == next(iter(label.texts))).z


def _positive_column(
    chances: Distribution, served: SeenField | None, classes: list[str]
) -> SeenField:
    first, second = chances.columns
    if served and len(served.texts) > 1:
        return first if separation(first.array, _is_class(served, classes[1])).auc > 0.5 else second
    named = _is_named_for(first, classes[1]) or _is_named_for(second, classes[0])
    return first if named else second


def _agreeing(
    table: Table, guess: Guess, scores: list[SeenField], served: SeenField
) -> list[SeenField]:
    """The scores that the served class follows from. Any other is about something else."""
    if banding := [f for f in scores if is_banding(f.array, served.spelled, table.groups)]:
        return banding
    flags = served.spelled == next(iter(served.texts))
    unsure = [f for f in scores if not is_confidence(f.array, served.spelled, table.groups)]
    if len(served.texts) == 1:
        return unsure
    if near := [f for f in unsure if abs(separation(f.array, flags).auc - 0.5) > _OVERRULED - 0.5]:
        return near
    for found in (f for f in scores if f not in unsure and f.is_probability):
        guess.notes.append(
            f"`{found.path}` is the confidence in the served class, not the probability of one "
            "class, so it is left out. Log that probability to get AUC and calibration"
        )
    if strays := [f for f in unsure if f.is_probability and not names.subject(f.words)]:
        why = f"`{strays[0].path}` disagrees with the served class, `{served.path}`"
        raise which("score", strays, "judge the served class alone", why)
    return []


def _threshold(table: Table, score: SeenField, labelled: bool) -> dict[str, object]:
    """Where the model cuts its score, from a field that says so or from its own decisions."""
    if "threshold" in table.choices.settings:
        return {}
    stated = [f for f in table.outputs if "threshold" in f.words and f.numbers]
    bands = [
        f for f in table.free(table.outputs) if len(f.texts) <= MOST_BANDS and not f.fractional
    ]
    bands = [f for f in bands if is_banding(score.array, f.spelled, table.groups)]
    if stated:
        cuts = sorted({cut for found in stated for cut in found.numbers})
    else:
        # A risk band is not a decision, but a field with two values is.
        used = [f for f in bands if len(f.texts) == 2 or not score.is_probability]
        used = [f for i, f in enumerate(used) if not any(twins(f, other) for other in used[:i])]
        cuts = sorted({cut for found in used for cut in _cuts(table, score, found)})
    table.take(*bands)
    if len(cuts) == 1:
        return (
            {} if cuts[0] == DEFAULT_THRESHOLD and score.is_probability else {"threshold": cuts[0]}
        )
    if not cuts and score.is_probability:
        return {}
    if not cuts and score.says(names.MARGIN):
        return {"threshold": 0}
    readings = {f"{cut} and above is positive": set_flag("threshold", cut) for cut in cuts}
    readings = readings or {"the lowest positive score": "--set threshold=NUMBER"}
    if not labelled:
        readings["it predicts an amount, and has no threshold"] = "--task regression"
    raise Undecided(f"at which value of `{score.path}` the model says yes", readings)


def _cuts(table: Table, score: SeenField, bands: SeenField) -> list[float]:
    """The roundest number between each band and the next."""
    cuts = []
    for group in np.unique(table.groups):
        rows = (table.groups == group) & np.isfinite(score.array)
        ranges = (score.array[rows & (bands.spelled == name)] for name in bands.texts)
        ends = sorted((float(each.min()), float(each.max())) for each in ranges if len(each))
        for (_, below), (above, _) in pairwise(ends):
            rounded = (round((below + above) / 2, digits) for digits in range(-2, 16))
            cuts.append(next((cut for cut in rounded if below <= cut <= above), above))
    return cuts
