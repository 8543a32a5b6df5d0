"""The outputs of a model that predicts a number."""

import re
from itertools import pairwise

import numpy as np

from monitor.inspect import names
from monitor.inspect.evidence import correlated, is_error_of
from monitor.inspect.fields import SeenField
from monitor.inspect.guess.table import Guess, Table, narrow, only, which

# p10, q_0.9 or 0.9; or an end of a central interval, such as lo-90.
_LEVEL = re.compile(
    r"(?:^|[\W_])(?:p|q|quantile|percentile)[\W_]?(0?[._]\d+|\d\d?)(?:$|[\W_]\D)|^(0\.\d+)$",
    re.IGNORECASE,
)
_END = re.compile(r"(?:^|[\W_])(lo|hi|lower|upper)[\W_]?(\d\d)$", re.IGNORECASE)


def guess_amounts(table: Table, label: SeenField | None) -> Guess:
    guess = Guess("regression")
    numbers = [f for f in table.free(table.outputs) if f.numbers]
    quantiles = _quantiles(numbers, label)
    if table.told("prediction"):
        prediction = table.given("prediction", table.outputs)
    else:
        points = [f for f in numbers if not (quantiles and _level(f))]
        prediction = _prediction(points, label, optional=0.5 in quantiles) or quantiles.get(0.5)
    if not prediction:
        raise which("prediction", numbers)
    # The bounds of one model's interval are named after it.
    own = [f for f in numbers if f.path.startswith(prediction.path) and f is not prediction]
    quantiles = _quantiles(own, label) or quantiles
    if prediction is not quantiles.get(0.5):
        guess.outputs["prediction"] = prediction.path
    naive = [f for f in numbers if f.says(names.NAIVE) and f is not prediction]
    if naive := [f for f in naive if on_scale(f, label or prediction)][: 1 if label else 0]:
        guess.settings["naive"] = naive[0].path
    if quantiles:
        guess.settings["quantiles"] = {level: found.path for level, found in quantiles.items()}
    errors = [f for f in numbers if label and is_error_of(f.array, label.array, prediction.array)]
    table.take(prediction, *quantiles.values(), *errors, *naive)
    return guess


def _prediction(
    numbers: list[SeenField], label: SeenField | None, optional: bool
) -> SeenField | None:
    numbers = [f for f in numbers if not f.says(names.VERDICT | names.SHADOW)]
    named = narrow(
        (f for f in numbers if f.is_output),
        lambda f: not f.says(names.BOUND),
        lambda f: f.says(names.PREDICTED),
    )
    if label is None:
        return only("prediction", named)
    if fitting := [f for f in named if on_scale(f, label)]:
        return only("prediction", fitting)
    if any(f.says(names.PREDICTED) for f in named):
        why = f"`{named[0].path}` is not on the scale of the label, `{label.path}`"
        raise which("prediction", named, why=why)
    if optional and not any(f.words == ["mean"] for f in numbers):
        return None
    fitting = [f for f in numbers if on_scale(f, label) and correlated(f.array, label.array)]
    if len(fitting) == 1 and tracks(fitting[0], label) and not fitting[0].says(names.BOUND):
        return fitting[0]
    if fitting:
        raise which("prediction", fitting, why="no name says that it is the model's output")
    return None


def on_scale(prediction: SeenField, label: SeenField) -> bool:
    """Whether numbers are of the size of a numeric label, however poorly they predict it."""
    if not (prediction.numbers and label.numbers) or label.is_flag:
        return False
    ours, theirs = (float(np.mean(np.abs(found.numbers))) for found in (prediction, label))
    return tracks(prediction, label) or (ours <= 3 * theirs and theirs <= 3 * ours)


def tracks(prediction: SeenField, label: SeenField) -> bool:
    """Whether numbers are nearer to the label than its own mean is."""
    known = np.isfinite(prediction.array) & np.isfinite(label.array)
    ours, theirs = prediction.array[known], label.array[known]
    return bool(
        known.any() and np.abs(ours - theirs).mean() < np.abs(theirs - theirs.mean()).mean()
    )


def _quantiles(numbers: list[SeenField], label: SeenField | None) -> dict[float, SeenField]:
    """Fields named like `p10` and `q_0.9`, if their values rise with their levels."""
    levels = {level: found for found in numbers if (level := _level(found))}
    levels = dict(sorted(levels.items()))
    columns = [found.array for found in levels.values()]
    crossed = any(np.mean(a > b) > 0.1 for a, b in pairwise(columns))
    named = any(found.says(names.PREDICTED) for found in levels.values())
    if crossed or not columns or (max(levels) < 0.5 and not named):
        return {}
    # Quantiles of a past week are features, and they do not move with the label.
    usable = label is None or all(correlated(column, label.array) for column in columns)
    return levels if usable else {}


def _level(found: SeenField) -> float:
    """The quantile that a field is named for, or 0."""
    name = found.path.strip('[]"') if found.is_amount else ""
    if end := _END.search(name):
        sign = -1 if end[1].lower().startswith("lo") else 1
        return round(0.5 + sign * int(end[2]) / 200, 4)
    if not (named := _LEVEL.search(name)):
        return 0
    digits = (named[1] or named[2]).replace("_", ".")
    return float(digits) if "." in digits else int(digits) / 100
