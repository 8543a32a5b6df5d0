"""Finds the label, and tells it from fields that only look like one."""

import numpy as np

from monitor.inspect import names
from monitor.inspect.choices import NONE, Undecided, field_flag
from monitor.inspect.evidence import (
    SURE,
    agreement,
    correlated,
    is_calibrated,
    is_confidence,
    is_rightness,
    separation,
)
from monitor.inspect.fields import SeenField
from monitor.inspect.guess.amounts import on_scale
from monitor.inspect.guess.distributions import distributions
from monitor.inspect.guess.table import MANY_PAIRS, Table, narrow, only, twins, which, which_output
from monitor.inspect.names import Naming

_FEWEST_OF_A_CLASS = 10  # fewer may all fall on one side of a threshold by luck


def find_label(table: Table) -> SeenField | None:
    """None if the predictions have no labels, or if their feedback holds none."""
    if table.told("label"):
        return table.given("label", table.answers)
    fields = [f for f in table.free(table.answers) if not _is_output(table, f)]
    constants = [f for f in fields if _is_constant(table, f)]
    fields = [f for f in fields if f not in constants]
    fitting = [f for f in fields if _fits(table, f)]
    verdicts = [f for f in fields if f.is_verdict or _is_derived(table, f, fitting)]
    fitting = [f for f in fitting if f not in verdicts]
    echoes = [f for f in fitting if not _is_trusted(table, f) and _echoes(table, f)]
    fitting = [f for f in fitting if f not in echoes]

    claimed = [f for f in fields if f not in (*verdicts, *echoes) and _naming(table, f)]
    best = max((_naming(table, f) for f in claimed), default=Naming.NONE)
    if best:
        top = [f for f in claimed if _naming(table, f) == best]
        # A text label may stand beside its number, and only one of them suits the output.
        usable = [f for f in fitting if f in top or any(twins(f, other) for other in top)]
        if usable:
            return _borne_out(table, _named(table, usable), fitting)
        if best == Naming.TRUTH or not table.own:
            why = "no output has the same classes or scale"
            raise which(
                "label", [*top, *narrow(fitting, claimed.__contains__)], _unlabelled(table), why
            )
        if not _outputs(table):
            raise _output_or_label(top[0], "no other field could be the output")
    if label := _unnamed(table, fitting):
        return label
    if best and (unexplained := [f for f in top if f.says(names.LABEL)]):
        raise _output_or_label(unexplained[0], "no output has the same classes or scale")
    if doubtful := [f for f in echoes if _could_be_label(table, f)]:
        why = f"`{doubtful[0].path}` follows from the output, as the model's own verdict would"
        raise which("label", doubtful, _unlabelled(table), why)
    for found in constants:
        if found.says(names.TRUTH) or (found.says(names.LABEL) and not names.subject(found.words)):
            why = f"`{found.path}` is the same in every row, as a placeholder would be"
            raise which("label", [found], _unlabelled(table), why)
    if verdicts:
        why = f"`{verdicts[0].path}` seems to say whether the model was right, not what was true"
        raise _only_a_verdict(table, verdicts[0], why)
    return None


def _only_a_verdict(table: Table, verdict: SeenField, why: str) -> Undecided:
    readings = {
        "it does, so watch the share that is right": "--task rated",
        f"it is the true class, and holds {verdict.examples}": field_flag("label", verdict.path),
        _unlabelled(table): field_flag("label", NONE),
    }
    return Undecided(f"which field is the label: {why}", readings)


def _unlabelled(table: Table) -> str:
    return "there are no labels" if table.own else "each feedback event stands for a positive"


def _is_constant(table: Table, found: SeenField) -> bool:
    """Whether a field beside the output is the same for all, as `positive_class` is."""
    if not table.own or len(found.texts) > 1 or len(found.values) < _FEWEST_OF_A_CLASS:
        return False
    return not (found.says(names.TRUTH) and any(map(found.shares_classes, _served(table))))


def _is_output(table: Table, found: SeenField) -> bool:
    if found.says(names.PREDICTED):
        return True
    if not table.own:  # feedback may repeat the output, but a `score` of its own can be the label
        alike = (f for f in table.scores() if f.words == found.words)
        return any(twins(f, found) or (f.is_probability and found.is_probability) for f in alike)
    predicted = (f for f in table.outputs if f.says(names.PREDICTED) and f.is_amount)
    return found.is_output and not any(set(found.words) < set(f.words) for f in predicted)


def _outputs(table: Table) -> list[SeenField]:
    told = [table.given(role, table.outputs) for role in ("prediction", "score")]
    return [f for f in told if f] + [f for f in table.free(table.outputs) if f.is_output]


def _served(table: Table) -> list[SeenField]:
    likeliest = [each.likeliest for each in distributions(table)]
    return [f for f in _outputs(table) if not f.is_amount] or likeliest


def _naming(table: Table, found: SeenField) -> Naming:
    if names.ABOUT_LABEL.intersection(found.words[-1:]) and not found.is_amount:
        return Naming.NONE
    if found.says(names.TRUTH) or (found.says(names.VERDICT) and found.says(names.LABEL)):
        return Naming.TRUTH
    about = names.subject(found.words)
    same = any(
        (about and about == names.subject(f.words))
        or set(f.words) - names.PREDICTED == {*found.words}
        for f in _outputs(table)
        if f is not found
    )
    return Naming.LABEL if same or found.says(names.LABEL) else Naming.NONE


def _fits(table: Table, label: SeenField) -> bool:
    """Whether some output could be a prediction of this field."""
    outputs = [f for f in table.free(table.outputs) if f is not label]
    worded = not (table.own or label.numbers or label.is_flag)
    if not (_naming(table, label) or worded):
        outputs = _outputs(table) or outputs
    outputs += _outputs(table)
    widths = [len(each.columns) for each in distributions(table)]
    return (
        any(label.shares_classes(f) or on_scale(f, label) for f in outputs if f is not label)
        or (len(label.texts) <= 2 and any(f.is_amount for f in outputs))
        or (not label.is_amount and len(label.texts) <= max(widths, default=0))
    )


def _is_derived(table: Table, found: SeenField, labels: list[SeenField]) -> bool:
    """Whether a field is `label == prediction`, for some other reading of the label."""
    if len(found.texts) != 2:
        return False
    for served in (f for f in _outputs(table) if not f.is_amount):
        for label in labels:
            # With two classes each of the three follows from the others, so spelling decides.
            fits_better = len(label.texts) > 2 or not found.texts.keys() & served.texts.keys()
            if label is not found and fits_better and label.texts.keys() & served.texts.keys():
                known = (label.spelled != "") & (served.spelled != "")
                right = np.ma.array(label.spelled == served.spelled, mask=~known).tolist()
                if twins(found, SeenField.of("", right)):
                    return True
    return False


def _echoes(table: Table, found: SeenField) -> bool:
    """Whether a field is a function of the output, and so tells nothing about its quality."""
    if not found.is_amount and table.banded_by(found):
        return True
    if not _naming(table, found) and table.own and found.share < 1:  # a reason for each alert
        given = SeenField.of("", [cell is not None for cell in found.cells])
        if table.banded_by(given) or any(twins(given, served) for served in _served(table)):
            return True
    copies = [f for f in _outputs(table) if f is not found]
    copies += [each.likeliest for each in distributions(table)]
    return len(found.texts) > 1 and any(twins(found, f) for f in copies)


def _is_trusted(table: Table, found: SeenField) -> bool:
    """Whether a field is the label even if it follows from the output."""
    lucky = not table.own and _naming(table, found) and len(found.values) < _FEWEST_OF_A_CLASS
    return bool(lucky) or _naming(table, found) == Naming.TRUTH


def _could_be_label(table: Table, echo: SeenField) -> bool:
    """A perfect model, or a small sample, would make a true label follow from the output too."""
    few = min(echo.texts.values()) < _FEWEST_OF_A_CLASS and len(echo.values) < MANY_PAIRS
    return not table.own or echo.says(names.LABEL) or (few and len(echo.texts) == 2)


def _named(table: Table, usable: list[SeenField]) -> SeenField | None:
    served = _outputs(table)
    usable = narrow(
        usable,
        lambda f: any(f.texts.keys() & other.texts.keys() for other in served if not f.is_amount),
        lambda f: _naming(table, f),
        lambda f: _related(table, f),
    )
    # Of a label and its re-numbered copy, the one that is numbered as the output is.
    usable.sort(
        key=lambda f: -max((agreement(f.classes, o.classes) for o in _served(table)), default=0)
    )
    label = only("label", usable, _unlabelled(table))
    doubted = label and table.own and _naming(table, label) < Naming.TRUTH
    if label and doubted and (why := _looks_served(table, label)):
        raise _output_or_label(label, why)
    return label


def _borne_out(table: Table, label: SeenField | None, fitting: list[SeenField]) -> SeenField | None:
    """A name is not enough if the output tells more of another field, or others share it."""
    if label and label.rows >= _FEWEST_OF_A_CLASS and not _related(table, label):
        rivals = [f for f in fitting if len(f.texts) > 1 and _related(table, f)]
        if rivals:
            why = f"the output tells nothing of `{label.path}`, and much of `{rivals[0].path}`"
            raise which("label", [*rivals, label], why=why)
    if label and label.is_amount and not label.says(names.TRUTH | names.LABEL):
        about = names.subject(label.words)
        rivals = [f for f in fitting if about < names.subject(f.words) and not f.says(names.PAST)]
        if rivals := [f for f in rivals if not f.says(names.BOUND) and _related(table, f)]:
            raise which("label", [label, *rivals], _unlabelled(table))
    return label


def _output_or_label(found: SeenField, why: str) -> Undecided:
    readings = {
        "it is the truth": field_flag("label", found.path),
        "it is the model's output": field_flag("prediction", found.path),
        "neither": field_flag("label", NONE),
    }
    return Undecided(f"what `{found.path}` is: {why}", readings)


def _looks_served(table: Table, label: SeenField) -> str:
    """Why a field beside the output may be the model's own decision. Empty if it is not."""
    if label.is_amount or any(label.shares_classes(f) for f in _outputs(table) if f is not label):
        return ""
    for score in table.scores() if len(label.texts) == 2 else ():
        if is_confidence(score.array, label.spelled, table.groups):
            return f"`{score.path}` is never below a half, like a confidence in `{label.path}`"
        for flags in (label.spelled == name for name in label.texts):
            others = score.array[~flags & (label.spelled != "")]
            above = np.count_nonzero(score.array[flags] > np.nanmax(others, initial=-np.inf))
            if not label.says(names.LABEL) and above >= max(20, 0.8 * flags.sum()):
                return f"`{label.path}` nearly follows from `{score.path}`, as a decision would"
    return ""


def _unnamed(table: Table, fitting: list[SeenField]) -> SeenField | None:
    """A label that only the data vouches for."""
    if not table.own:
        varied = narrow(fitting, lambda f: len(f.texts) > 1, lambda f: _related(table, f))
        varied = [f for f in varied if len(f.texts) > 1 or f.is_flag]
        label = only("label", varied, _unlabelled(table))
        tested = label and len(label.texts) > 1 and label.rows >= MANY_PAIRS
        if label and tested and not _related(table, label):
            why = f"`{label.path}` has nothing to do with the model's output"
            raise which("label", [label], _unlabelled(table), why)
        if label and _is_rightness(table, label):
            why = f"`{label.path}` seems to say whether the model was right, not what was true"
            raise _only_a_verdict(table, label, why)
        return label
    varied = [f for f in fitting if len(f.texts) > 1]
    possible = [f for f in varied if f.rows < MANY_PAIRS or _related(table, f)]
    if not possible:
        return None
    proven = [f for f in possible if _proven(table, f, alone=len(possible) == 1)]
    if not _outputs(table) and not distributions(table) and not proven:
        raise which_output(table, None)
    if not proven or _looks_served(table, proven[0]):
        why = "a feature can go with the output just as a label does"
        classes = [f for f in possible if not (f.is_amount or _served(table))]
        raise which("label", possible, _unlabelled(table), why, or_output=classes[:2])
    return only("label", proven, _unlabelled(table))


def _related(table: Table, label: SeenField) -> bool:
    """Whether some output says more about this field than chance would."""
    known = label.spelled != ""
    flags = label.spelled[known] == next(iter(label.texts))
    outputs = _outputs(table) or table.free(table.outputs)
    if not (table.own or label.numbers or label.is_flag):  # only an output has its class names
        outputs += filter(label.shares_classes, table.free(table.outputs))
    columns = [column for each in distributions(table) for column in each.columns]
    for output in (f for f in (*outputs, *columns) if f is not label):
        if label.shares_classes(output) and agreement(label.classes, output.classes) >= SURE:
            return True
        if label.numbers and len(label.texts) > 2 and output not in columns:
            if on_scale(output, label) and correlated(output.array, label.array):
                return True
        elif output.is_amount and abs(separation(output.array[known], flags).z) >= SURE:
            return True
    return False


def _proven(table: Table, label: SeenField, alone: bool) -> bool:
    """Whether a field beside the output is its label, and not a feature that goes with it."""
    outputs = _outputs(table)
    if not (label.numbers or label.is_flag):  # the model's own class names
        spelled = [each.names for each in distributions(table)] + [list(f.texts) for f in outputs]
        return any(label.texts.keys() <= set(classes) for classes in spelled)
    if alone and label.is_flag:
        known = label.spelled != ""
        columns = [column for each in distributions(table) for column in each.columns]
        chances = [f.array[known] for f in (*outputs, *columns) if f.is_probability]
        flags = label.classes[known] == "1"
        return _related(table, label) and any(is_calibrated(p, flags) for p in chances)
    # Without such a word, an amount may be the last one known, from which the forecast started.
    about = names.subject(label.words)
    return label.says(names.SETTLED) and any(about & names.subject(f.words) for f in outputs)


def _is_rightness(table: Table, label: SeenField) -> bool:
    known = label.spelled != ""
    flags = label.spelled[known] == next(iter(label.texts))
    chances = (f.array[known] for f in table.scores() if f.is_probability)
    return len(label.texts) == 2 and any(is_rightness(each, flags) for each in chances)
