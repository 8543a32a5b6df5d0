"""The outputs of a classifier: the class that it served, and a probability for each class."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from monitor.core.errors import MonitorError
from monitor.inspect import names
from monitor.inspect.choices import NONE, Undecided, field_flag, set_flag
from monitor.inspect.evidence import SURE, agreement, determines
from monitor.inspect.fields import SeenField
from monitor.inspect.guess.distributions import Distribution, distributions
from monitor.inspect.guess.table import (
    Guess,
    Table,
    narrow,
    only,
    twins,
    which,
    which_output,
)

_FEWEST_OF_FREE_TEXT = 20


def find_served(table: Table, label: SeenField | None) -> SeenField | None:
    """The class that the model gave, if the predictions hold it in the label's own words."""
    if table.told("prediction"):
        return table.given("prediction", table.outputs)
    fields = [f for f in table.free(table.outputs) if not (f.fractional or f.is_verdict)]
    fields = [f for f in fields if not f.says(names.SHADOW | names.TRUTH) or f.is_output]
    fields = [f for f in fields if not (label and f.is_sibling_of(label))]
    likeliest = [each.likeliest for each in distributions(table)]

    def follows(found: SeenField) -> bool:
        return bool(table.banded_by(found)) or any(twins(found, top) for top in likeliest)

    def fits(found: SeenField) -> bool:
        return label is None or label.shares_classes(found)

    fields = [f for f in fields if not (f.says({"prediction"}) and f.says(names.ABOUT_PREDICTION))]
    named = [f for f in fields if f.says(names.PREDICTED)]
    if fitting := [f for f in named if fits(f)]:
        spelled = label.texts.keys() if label else set()
        left = narrow(fitting, follows, lambda f: f.texts.keys() & spelled, lambda f: not f.numbers)
        left.sort(key=lambda f: -agreement(f.classes, label.classes) if label else 0)
        return only("prediction", left)
    if label and (strays := [f for f in named if not (f.is_amount or follows(f))]):
        raise MonitorError(
            f"the prediction `{strays[0].path}` holds {strays[0].examples}, but the label "
            f"`{label.path}` holds {label.examples}. Have both spell each class the same way, or "
            f"name other fields with {field_flag('prediction', 'PATH')} and "
            f"{field_flag('label', 'PATH')}; {field_flag('prediction', NONE)} judges a score alone"
        )
    if label is None:
        return only("prediction", [f for f in fields if f.says(names.LABEL) and not table.own])
    # A copy of the label would make the model look perfect.
    fitting = [f for f in fields if fits(f) and not (twins(f, label) and not follows(f))]
    if following := [f for f in fitting if follows(f) and (f.says(names.LABEL) or not f.is_flag)]:
        return only("prediction", following)
    if likeliest or (label.is_flag and table.scores()):
        fitting = [f for f in fitting if f.says(names.LABEL)]
    agreeing = [f for f in fitting if agreement(f.classes, label.classes) >= SURE]
    # Features share small numbers and yes or no with a label, but seldom its class names.
    plain = [f for f in fitting if not (f.numbers or f.is_flag) or f.says(names.LABEL)]
    served = only("prediction", plain or agreeing)
    symmetric = table.own and not (label.says(names.TRUTH) or table.told("label"))
    if served and (symmetric or (not plain and len(fitting) > 1)):
        why = f"no name says that it is the model's output, and `{label.path}` the truth"
        raise which("prediction", [*fitting, label] if symmetric else fitting, why=why)
    return served


def find_distribution(table: Table, served: SeenField | None) -> Distribution | None:
    found = distributions(table)
    if served:
        found = [each for each in found if _decides(each, served)] or found
    found = [each for each in found if not each.fields[0].says(names.MARGIN)] or found
    if len(found) > 1:
        raise which("probabilities", [each.fields[0] for each in found], "none of them")
    return found[0] if found else None


def _decides(distribution: Distribution, served: SeenField) -> bool:
    return len(distribution.columns) == 2 or determines(
        distribution.likeliest.spelled, served.spelled
    )


def guess_multiclass(
    table: Table, label: SeenField | None, served: SeenField | None, chances: Distribution | None
) -> Guess:
    guess = Guess("multiclass")
    free_text = served and len(served.texts) > max(_FEWEST_OF_FREE_TEXT, 0.9 * len(served.values))
    if served and free_text and not table.choices.task:
        raise Undecided(
            f"what `{served.path}` holds, since hardly a value comes twice",
            {"free text, to be rated": "--task rated", "classes": "--task multiclass"},
        )
    if served:
        guess.outputs["prediction"] = served.path
    if chances and served and not _decides(chances, served) and not table.told("probabilities"):
        why = f"the likeliest class of `{chances.fields[0].path}` is not always `{served.path}`"
        raise which("probabilities", chances.fields[:1], "judge the served class alone", why)
    if chances:
        guess.outputs["probabilities"] = chances.path
        if chances.fields[0].says(names.MARGIN):
            guess.settings["score_type"] = "raw"
        if isinstance(chances.path, list) or not chances.names:
            guess.settings["classes"] = _column_classes(table, chances, served, label)
        table.take(*chances.fields)
    elif not served:
        raise which_output(table, label)
    table.take(served)
    return guess


def _column_classes(
    table: Table, chances: Distribution, served: SeenField | None, label: SeenField | None
) -> list[str]:
    """The class of each column, from the first source that the data does not contradict."""
    if "classes" in table.choices.settings:
        return list(table.choices.settings["classes"])
    width, top = len(chances.columns), chances.likeliest.spelled
    seen = [*(label.texts if label else ()), *(served.texts if served else ())]
    by_words = {tuple(names.words_of(name)): name for name in seen}
    shown = served or label
    commonest = [
        Counter(shown.spelled[(top == str(column)) & (shown.spelled != "")]).most_common(1)
        for column in range(width)
        if shown
    ]
    learned = [counts[0][0] for counts in commonest if counts]
    orders = [
        [by_words.get(tuple(names.words_of(name)), name) for name in chances.names],
        *(list(map(str, f.values[0])) for f in table.outputs if _lists_classes(f)),
        learned if served else [],
        [str(number) for number in range(width)],
        in_class_order(set(seen)),
    ]
    orders = [order for order in orders if len(set(order)) == width and set(seen) <= set(order)]

    def hits(order: list[str]) -> int:
        chosen = np.array([*order, ""])[np.where(top == "", "-1", top).astype(int)]
        return int(np.sum((chosen == shown.spelled) & (chosen != ""))) if shown else 0

    most = sum(counts[0][1] for counts in commonest if counts)
    luck = 0 if served else SURE * np.sqrt(most)
    if orders and hits(orders[0]) >= most - luck:
        return orders[0]
    if served and (exact := [order for order in orders if hits(order) == most]):
        return exact[0]
    readings = {"the usual order, which the data does not bear out": orders[0]} if orders else {}
    if len(set(learned)) == width:
        readings["the order that fits the data best"] = learned
    flags = {reading: set_flag("classes", order) for reading, order in readings.items()}
    raise Undecided(
        f"which class each of the {width} probabilities is for",
        flags or {"the classes in the model's order": set_flag("classes", ["A", "B", "C"])},
    )


def _lists_classes(found: SeenField) -> bool:
    first = found.values[0]
    return isinstance(first, list) and all(value == first for value in found.values)


def in_class_order(classes: Iterable[str]) -> list[str]:
    """As a model most likely lists them: 2 comes before 10."""
    return sorted(classes, key=lambda name: (len(name) if name.isdecimal() else 0, name))
