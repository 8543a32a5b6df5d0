"""Guesses a model's task and fields from the names and values in a sample."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import median_high
from typing import Any

from monitor.config import Task
from monitor.config.model import BINARY_WORDS, DEFAULT_THRESHOLD
from monitor.core.errors import MonitorError
from monitor.decode.names import spell
from monitor.inspect.fields import SeenField
from monitor.inspect.findings import examples
from monitor.inspect.ids import named_like_id

# Usual names of each field, the likeliest first. A field's name may also end or start with one.
_NAMES = {
    "label": "label truth y_true actual target obs observed y outcome",
    "score": "score probability proba prob risk confidence logit margin p",
    "prediction": "prediction predicted pred y_hat estimate forecast eta",
    "version": "version variant revision",
    "relevance": "relevance grade rating",
    "timestamp": "timestamp time at ts",
}
_MOST_NUMBERED_CLASSES = 20
_MOST_SLICES = 30
_SEGMENTS = 3


@dataclass
class Guess:
    task: Task = "binary"
    predictions: dict[str, Any] = field(default_factory=dict)  # paths, by field
    labels: dict[str, Any] = field(default_factory=dict)  # the same for the side that has labels
    model: dict[str, Any] = field(default_factory=dict)  # more of the model's settings


class Unused:
    """The fields of one stream that have not been given a role yet."""

    def __init__(self, fields: Iterable[SeenField]) -> None:
        self.fields = list(fields)

    def take(self, candidates: Iterable[SeenField]) -> SeenField | None:
        """Return the first candidate, and mark it as used."""
        if chosen := next(iter(candidates), None):
            self.fields.remove(chosen)
        return chosen

    def named(self, kind: str) -> list[SeenField]:
        names = _NAMES[kind].split()
        return [f for name in names for f in self.fields if f.name == name] + [
            f
            for name in names
            for f in self.fields
            if len(name) > 1 and (f.name.endswith(f"_{name}") or f.name.startswith(f"{name}_"))
        ]

    def plain(self) -> list[SeenField]:
        """Single values that are not ids, times or weights."""
        return [
            f
            for f in self.fields
            if f.texts and f.path[0] != "$" and not (named_like_id(f) or f.is_time)
            if f.name != "weight"
        ]

    def take_time(self) -> SeenField | None:
        return self.take(f for f in (*self.named("timestamp"), *self.fields) if f.is_time)


def guess_model(outputs: Unused, answers: Unused) -> Guess:
    """`answers` is `outputs` where predictions carry their own labels."""
    guess = Guess()
    if version := outputs.take(f for f in outputs.named("version") if f.texts):
        guess.predictions["version"] = version.path
    if not _ranking(guess, outputs, answers):
        label = find_label(answers, outputs)
        guess.task = task_of(label, outputs)
        if label:
            guess.labels["label"] = label.path
        classes = label.texts if label else Counter({"1": 1})
        _OUTPUTS[guess.task](guess, outputs, classes)
        if not guess.predictions.keys() - {"version"}:
            seen = examples((f.path for f in outputs.fields), 20)
            raise MonitorError(f"found no {guess.task} prediction among the fields {seen}")
        guess.model |= class_settings(guess.task, classes) | guess.model
    rest = [f for f in outputs.plain() if f.share > 0.5 and len(f.texts) > 1]
    few = [f for f in rest if len(f.texts) <= min(_MOST_SLICES, len(f.values) / 2)]
    guess.model["segments"] = [f.path for f in few if not f.numbers][:_SEGMENTS]
    guess.model["features"] = [f.path for f in rest if f.numbers][:10]
    return guess


def find_label(answers: Unused, outputs: Unused | None = None) -> SeenField | None:
    named = [f for f in answers.named("label") if f.texts and not f.is_time]
    plain = answers.plain()
    if answers is outputs:
        taken = [*answers.named("prediction"), *answers.named("score")]
        named = [f for f in named if f not in taken]
        plain = [f for f in plain if f not in taken]
    flags = [f for f in plain if _truth_values(f.texts)]
    served = outputs.named("prediction") if outputs else []
    alike = [f for f in plain if any(_alike(f, prediction) for prediction in served)]
    scored = [f for f in plain if outputs and _has_chances(outputs, list(f.texts))]
    two_valued = [f for f in plain if len(f.texts) == 2 and len(plain) == 1]
    label = answers.take([*named, *flags, *alike, *scored, *two_valued])
    if label is None and answers is outputs:
        raise MonitorError("found no label on the predictions; give their --feedback")
    return label


def _has_chances(outputs: Unused, classes: Sequence[str]) -> bool:
    """Whether the predictions hold a probability for each of these."""
    firsts = [found.values[0] for found in _distributions(outputs)]
    listed = any(isinstance(first, list) and len(first) == len(classes) for first in firsts)
    return listed or bool(_class_columns(outputs, classes))


def _alike(label: SeenField, prediction: SeenField) -> bool:
    if prediction.is_probability:
        return False
    if prediction.numbers and label.numbers:
        low, high = min(prediction.numbers), max(prediction.numbers)
        return 2 * sum(low <= number <= high for number in label.numbers) > len(label.numbers)
    return bool(label.texts.keys() & prediction.texts.keys())


def _truth_values(classes: Iterable[str]) -> bool:
    return {name.lower() for name in classes} <= BINARY_WORDS.keys()


def task_of(label: SeenField | None, outputs: Unused | None = None) -> Task:
    if label is None or _truth_values(label.texts):
        return "binary"
    served = outputs.named("prediction") if outputs else []
    amounts = any(f.fractional and not f.is_probability for f in served)
    if label.numbers and (label.fractional or amounts or len(label.texts) > _MOST_NUMBERED_CLASSES):
        return "regression"
    return "binary" if len(label.texts) <= 2 else "multiclass"


def class_settings(task: Task, labels: Counter[str]) -> dict[str, Any]:
    """The rarer class is the positive. If only one occurs, the other is the default label."""
    if task != "binary":
        return {}
    names = [name for name, _ in labels.most_common()]
    if _truth_values(names):
        seen = {BINARY_WORDS[name.lower()] for name in names}
        return {"default_label": 1 - seen.pop()} if len(seen) == 1 else {}
    if len(names) == 1:
        other = f"not {names[0]}"
        return {"classes": [other, *names], "default_label": other}
    return {"classes": names}


def in_class_order(names: Iterable[str]) -> list[str]:
    """As a model most likely lists them: 2 comes before 10."""
    return sorted(names, key=lambda name: (len(name) if name.isdecimal() else 0, name))


def _ranking(guess: Guess, outputs: Unused, answers: Unused) -> bool:
    """A list of names on the predictions, of which the feedback names some."""

    def names(found: SeenField) -> set[str]:
        keys = (key for value in found.values if isinstance(value, dict) for key in value)
        items = (item for value in found.values if isinstance(value, list) for item in value)
        return {spell(n) for n in (*keys, *items) if type(n) in (str, int)} or set(found.texts)

    lists = [f for f in outputs.fields if any(type(v) is list and len(v) > 1 for v in f.values)]
    lists.sort(key=lambda found: -sum(map(len, found.members)))
    for served in lists:
        if len(items := names(served)) <= 2:
            continue
        others = [f for f in answers.fields if f is not served and not f.path.endswith("[0]")]
        judged = max(others, key=lambda found: len(items & names(found)), default=None)
        if judged and len(items & names(judged)) > min(len(items), len(names(judged))) / 10:
            guess.task, guess.predictions["items"] = "ranking", served.path
            many = "label" if answers is outputs else "items"
            guess.labels["item" if judged.texts else many] = judged.path
            answers.take([judged])
            if grade := answers.take(f for f in answers.named("relevance") if f.numbers):
                guess.labels["relevance"] = grade.path
            return True
    return False


def _binary(guess: Guess, outputs: Unused, labels: Counter[str]) -> None:
    classes = class_settings("binary", labels).get("classes", ["0", "1"])
    columns = _class_columns(outputs, classes)
    named = [*outputs.named("score"), *outputs.named("prediction")]
    chances = [f for f in (*named, *outputs.plain()) if f.is_probability]
    pairs = [f for f in _distributions(outputs) if all(type(v) is list for v in f.values)]
    if score := outputs.take(columns[1:] or chances[: len(named)] or ([] if pairs else chances)):
        guess.predictions["score"] = score.path
    elif pair := outputs.take(f for f in pairs if len(f.members[0]) == 2):
        guess.predictions["score"] = f"{pair.path}[1]"
    elif margin := outputs.take(f for f in named if len(set(f.numbers)) > 2):
        guess.predictions["score"] = margin.path
        threshold = 0 if min(margin.numbers) < 0 else DEFAULT_THRESHOLD
        guess.model |= {"score_type": "raw", "threshold": threshold}
    outputs.take(columns[:1])
    served = [f for f in outputs.named("prediction") if f.texts]
    fits = (f for f in served if f.texts.keys() <= set(classes) or _truth_values(f.texts))
    if prediction := outputs.take(fits):
        guess.predictions["prediction"] = prediction.path


def _multiclass(guess: Guess, outputs: Unused, labels: Counter[str]) -> None:
    classes = in_class_order(labels)
    if together := outputs.take(_distributions(outputs)):
        guess.predictions["probabilities"] = together.path
        outputs.fields = [f for f in outputs.fields if not f.path.startswith(f"{together.path}.")]
        if isinstance(together.values[0], list):
            numbered = [str(number) for number in range(len(together.values[0]))]
            guess.model["classes"] = numbered if set(classes) <= set(numbered) else classes
    elif columns := _class_columns(outputs, classes):
        guess.predictions["probabilities"] = [column.path for column in columns]
        guess.model["classes"] = classes
        outputs.fields = [f for f in outputs.fields if f not in columns]
    candidates = (*outputs.named("prediction"), *outputs.plain())
    alike = (f for f in candidates if 2 * len(f.texts.keys() & labels.keys()) > len(f.texts))
    if prediction := outputs.take([*alike, *(f for f in outputs.named("prediction") if f.texts)]):
        guess.predictions["prediction"] = prediction.path


def _regression(guess: Guess, outputs: Unused, labels: Counter[str]) -> None:
    named = [f for f in (*outputs.named("prediction"), *outputs.named("score")) if f.numbers]
    usual = median_high(SeenField("", list(labels.elements()), 1).numbers)
    numbers = [f for f in outputs.plain() if f.numbers]
    nearest = sorted(numbers, key=lambda found: abs(median_high(found.numbers) - usual))
    if prediction := outputs.take([*named, *nearest]):
        guess.predictions["prediction"] = prediction.path


_OUTPUTS = {"binary": _binary, "multiclass": _multiclass, "regression": _regression}


def _distributions(outputs: Unused) -> list[SeenField]:
    """Lists and maps of numbers that add up to 1."""

    def adds_up(numbers: list[Any]) -> bool:
        numeric = len(numbers) > 1 and all(type(number) in (int, float) for number in numbers)
        return numeric and math.isclose(sum(numbers), 1, abs_tol=0.02)

    return [f for f in outputs.fields if sum(map(adds_up, f.members)) > 0.9 * len(f.values)]


def _class_columns(outputs: Unused, classes: Sequence[str]) -> list[SeenField]:
    """A probability for each class under a name such as `cat` or `prob_cat`, or none at all."""
    chances, columns = [f for f in outputs.fields if f.is_probability], []
    for name in classes:
        endings = tuple(f"{joint}{name}".lower() for joint in "_. ")
        if not (found := [f for f in chances if f".{f.path}".lower().endswith(endings)]):
            return []
        columns.append(found[0])
    return columns
