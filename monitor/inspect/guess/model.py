"""Tells the task from the label and the outputs, and has that task's fields found."""

import numpy as np

from monitor.inspect import names
from monitor.inspect.choices import NONE, Undecided
from monitor.inspect.evidence import correlated, correlation
from monitor.inspect.fields import SeenField
from monitor.inspect.guess.amounts import guess_amounts, on_scale
from monitor.inspect.guess.binary import guess_binary
from monitor.inspect.guess.classes import (
    find_distribution,
    find_served,
    guess_multiclass,
)
from monitor.inspect.guess.context import describe_rest, find_version, find_weight
from monitor.inspect.guess.distributions import distributions
from monitor.inspect.guess.labels import find_label
from monitor.inspect.guess.lists import guess_lists
from monitor.inspect.guess.ratings import guess_rated
from monitor.inspect.guess.strays import drop_strays, require_one_spelling
from monitor.inspect.guess.table import MANY_PAIRS, Guess, Table, twins

_MOST_NUMBERED_CLASSES = 20
_FEWEST_TO_COUNT_CLASSES = 10
_MOST_GRADES = 5  # up to so many steps of a scale are usually treated as classes


def guess_model(table: Table) -> Guess:
    """For predictions whose outputs no preset reads."""
    context = {"version": find_version(table), "weight": find_weight(table)}
    guess = guess_lists(table) or guess_rated(table) or _guess_single(table)
    guess.outputs = {role: found.path for role, found in context.items() if found} | guess.outputs
    guess.settings |= describe_rest(table)
    return guess


def _guess_single(table: Table) -> Guess:
    drop_strays(table)
    label = find_label(table)
    table.take(label)
    if label and not label.is_amount:  # the same label in other words
        varied = (f for f in table.free(table.answers) if len(f.texts) > 1 and not f.is_output)
        table.take(*[f for f in varied if twins(f, label)])
    if _predicts_amount(table, label):
        guess = guess_amounts(table, label)
    else:
        served = find_served(table, label)
        if table.choices.task != "multiclass":
            require_one_spelling(label, served)
        chances = find_distribution(table, served)
        classes = {name for found in (label, served) if found for name in found.classes if name}
        most = max(
            len(classes), len(label.texts if label else ()), len(chances.columns if chances else ())
        )
        if label and label.is_flag and not chances and (served is None or served.is_flag):
            most = 2  # `True` and `true` are one class
        if most == 1 and served and not (served.is_flag or table.scores()):
            most = 3  # nothing says that there is just one more
        elif most == 2 and served and served.numbers and not (chances or table.scores()):
            _require_enough_to_count(table, served)
        many = table.choices.task == "multiclass" or (most > 2 and not table.choices.task)
        guess = (guess_multiclass if many else guess_binary)(table, label, served, chances)
    if label:
        guess.labels["label"] = label.path
    elif table.own:
        guess.settings["feedback"] = NONE
    return guess


def _require_enough_to_count(table: Table, served: SeenField) -> None:
    if not table.choices.task and len(served.values) < _FEWEST_TO_COUNT_CLASSES:
        raise Undecided(
            f"from {len(served.values)} predictions how many classes there are",
            {"two": "--task binary", "more": "--task multiclass"},
        )


def _predicts_amount(table: Table, label: SeenField | None) -> bool:
    if table.choices.task:
        return table.choices.task == "regression"
    told = table.given("prediction", table.outputs)
    outputs = [told] if told else [f for f in table.free(table.outputs) if f.says(names.PREDICTED)]
    if distributions(table) and not (label and label.fractional):
        return False
    if label is None:
        return (
            table.own
            and bool(outputs)
            and all(f.is_amount and not f.is_probability for f in outputs)
        )
    if not label.numbers or (len(label.texts) <= 2 and not label.fractional):
        return False
    whole = [f for f in outputs if f.numbers and not f.fractional and on_scale(f, label)]
    if label.fractional or not whole:
        amounts = (f for f in outputs or table.scores() if f.fractional and not f.is_probability)
        return label.is_amount or any(on_scale(f, label) for f in amounts)
    return _counts_amounts(label, whole[0])


def _counts_amounts(label: SeenField, prediction: SeenField) -> bool:
    """For whole numbers on both sides. A wrong amount is still near; a wrong class is not."""
    distinct = len(label.texts.keys() | prediction.texts.keys())
    known = np.isfinite(label.array) & np.isfinite(prediction.array)
    wrong = known & (label.array != prediction.array)
    truth, guessed = label.array[wrong], prediction.array[wrong]
    near = correlated(truth, guessed) and correlation(truth, guessed) > 0.5
    unsure = near or (len(truth) < MANY_PAIRS and correlation(truth, guessed) > 0.3)
    dense = max(label.numbers) - min(label.numbers) < 2 * distinct
    few = distinct <= (_MOST_GRADES if unsure else _MOST_NUMBERED_CLASSES / 2)
    if few and (dense or wrong.sum() < 0.8 * known.sum()):
        return False
    if not unsure and wrong.sum() < 0.7 * known.sum():
        return False
    if (distinct > _MOST_NUMBERED_CLASSES and near) or (
        not dense and wrong.sum() > 0.8 * known.sum()
    ):
        return True
    raise Undecided(
        f"whether the numbers in `{label.path}` are amounts or classes",
        {"amounts": "--task regression", "classes": "--task multiclass"},
    )
