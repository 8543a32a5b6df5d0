"""The outputs of a model that predicts a number."""

import re
from itertools import pairwise

import numpy as np

from monitor.inspect import names
from monitor.inspect.evidence import correlated, is_error_of
from monitor.inspect.fields import SeenField
from monitor.inspect.guess.table import Guess, Table, narrow, only, which

_LEVEL = re.compile(
    r"(?:^|[\W_])(?:p|q|quantile|percentile)[\W_]?(0?[._]\d+|\d\d?)$", re.IGNORECASE
)


def guess_amounts(table: Table, label: SeenField | None) -> Guess:
    guess = Guess("regression")
    numbers = [f for f in table.free(table.outputs) if f.numbers]
    quantiles = _quantiles(numbers, label)
    if table.told("prediction"):
        prediction = table.given("prediction", table.outputs)
    else:
        points = [f for f in numbers if f not in quantiles.values()]
        prediction = _prediction(points, label) or quantiles.get(0.5)
    if not prediction:
        raise which("prediction", numbers)
    guess.outputs["prediction"] = prediction.path
    if quantiles:
        guess.settings["quantiles"] = {level: found.path for level, found in quantiles.items()}
    errors = [f for f in numbers if label and is_error_of(f.array, label.array, prediction.array)]
    table.take(prediction, *quantiles.values(), *errors)
    return guess


def _prediction(numbers: list[SeenField], label: SeenField | None) -> SeenField | None:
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
    levels = {}
    for found in numbers:
        if (named := _LEVEL.search(found.path.strip('[]"'))) and found.is_amount:
            digits = named[1].replace("_", ".")
            levels[float(digits) if "." in digits else int(digits) / 100] = found
    levels = {level: levels[level] for level in sorted(levels) if 0 < level < 1}
    columns = [found.array for found in levels.values()]
    crossed = any(np.mean(a > b) > 0.1 for a, b in pairwise(columns))
    if crossed or not columns or max(levels) < 0.5:
        return {}
    # Quantiles of a past week are features, and they do not move with the label.
    usable = label is None or all(correlated(column, label.array) for column in columns)
    return levels if usable else {}
