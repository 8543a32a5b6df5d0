"""Values of a label that are no class of the model: respellings, typos and "pending"."""

import re
import unicodedata

from monitor.core.errors import MonitorError
from monitor.core.events import FEEDBACK, PREDICTIONS
from monitor.decode.names import spell
from monitor.inspect import names
from monitor.inspect.choices import Undecided, field_flag, set_flag
from monitor.inspect.fields import SeenField
from monitor.inspect.guess.distributions import distributions
from monitor.inspect.guess.table import Table

_RARE = 0.01
_MOST_VALUES = 5  # of a label with two classes and some bad cells
_UNDECIDED = names.words("pending unknown unlabeled unlabelled open unsure uncertain tbd")


def require_one_spelling(*fields: SeenField | None) -> None:
    """`Fraud` beside `fraud` would be a class of its own."""
    spellings: dict[str, str] = {}
    for found in (f for f in fields if f and not (f.is_flag or f.numbers)):
        for text in found.texts:
            plain = re.sub(r"[\s.]+$", "", unicodedata.normalize("NFKC", text).casefold())
            if len(plain) > 1 and (other := spellings.setdefault(plain, text)) != text:
                raise MonitorError(
                    f"{other!a} and {text!a}, in `{found.path}`, seem to be one class. Spell it "
                    "one way, or if they are two, give --task multiclass"
                )


def drop_strays(table: Table) -> None:
    """Beside a model of two classes, take a label's rare further values for bad cells.

    A common one may mean "not known yet", so the user is asked.
    """
    served = [f for f in table.free(table.outputs) if f.says(names.PREDICTED) and not f.is_amount]
    if chosen := table.given("prediction", table.outputs):
        served = [chosen] * (not chosen.is_amount)
    scored = any(score.is_probability for score in table.scores())
    widths = [len(each.columns) for each in distributions(table)] + [len(f.texts) for f in served]
    binary = max(widths, default=2 * scored) == 2 and table.choices.task in (None, "binary")
    told = table.given("label", table.answers)
    for place, found in enumerate(table.answers):
        named = found.says(names.LABEL | names.TRUTH) and not (found.is_output or found is chosen)
        if (found is not told if told else not named) or found.is_amount or len(found.texts) < 3:
            continue
        others = (f for f in table.free(table.outputs) if f is not found and not f.numbers)
        if any(found.texts.keys() <= f.texts.keys() for f in others):
            continue  # some output has all of these classes
        suits = not served or any(map(found.shares_classes, served))
        if binary and len(found.texts) <= _MOST_VALUES:
            require_one_spelling(found)
            kept = _two_classes(found, served)
            if (cleaned := _without_rare(found, kept)) is not None:
                table.answers[place] = cleaned
            elif len(found.texts) == 3 and suits:
                raise _no_label_or_class(table, found, kept)
        elif served and suits and not table.choices.task:
            kept = [text for text in found.texts if not all(_doubts(text, served))]
            if len(kept) < len(found.texts):
                raise _no_label_or_class(table, found, kept)


def _without_rare(label: SeenField, kept: list[str]) -> SeenField | None:
    values = [value for value in label.values if spell(value) in kept]
    if len(label.values) - len(values) > max(_RARE * len(label.values), len(values) >= 50):
        return None
    cells = zip(label.cells, label.spelled, strict=True)
    return SeenField(label.path, [cell if text in kept else None for cell, text in cells], values)


def _no_label_or_class(table: Table, label: SeenField, kept: list[str]) -> Undecided:
    key = f"{PREDICTIONS if table.own else FEEDBACK}.where.{label.path}"
    flags = set_flag(key, sorted(kept)), field_flag("label", label.path)
    readings = {
        "it is no label, so leave those out": " ".join(flags),
        "it is a class that the model never gave": "--task multiclass",
    }
    if table.own and not label.says(names.TRUTH):
        readings["the field is the model's output"] = field_flag("prediction", label.path)
    stray = next(text for text in label.texts if text not in kept)
    return Undecided(f"what {stray!r} in `{label.path}` means", readings)


def _two_classes(label: SeenField, served: list[SeenField]) -> list[str]:
    commonest = (text for text, _ in label.texts.most_common())
    return sorted(commonest, key=lambda text: _doubts(text, served))[:2]


def _doubts(text: str, served: list[SeenField]) -> tuple[bool, bool]:
    """Whether the model never gives a value, and whether it reads as "not known"."""
    foreign = all(text not in found.texts for found in served)
    return foreign, text in ("-1", "?") or bool(_UNDECIDED.intersection(names.words_of(text)))
