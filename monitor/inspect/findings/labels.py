"""Findings about outputs and labels that parse and join, yet cannot be what they are mapped as."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.inspect import names
from monitor.inspect.evidence import (
    SURE,
    agreement,
    is_banding,
    is_confidence,
    is_rightness,
    separation,
)
from monitor.inspect.fields import examples
from monitor.inspect.findings.finding import Finding
from monitor.inspect.joined import Joined, Streams, gather, versions_of
from monitor.inspect.yaml_text import flow

_MANY_OF_A_CLASS = 30


def label_findings(joined: Joined, drafted: bool) -> Iterator[Finding]:
    """A draft has been through stricter tests, or the user has settled them."""
    model, predictions, answers = joined.model, joined.predictions, joined.answers
    if model.unlabelled or not model.spec.label_columns:
        return
    if one_class_each := {"classes", "default_label"} <= {*model.spec.keys}:
        yield from _classes(model, predictions, answers)
    if not len(joined.answer_rows):
        return
    if "items" in model.spec.outputs and model.feedback and not _items_meet(predictions, answers):
        fix = "map `item` and `items` to fields that name items in the same way"
        yield Finding("feedback: none of its items is in any list that was served", fix)
    if one_class_each and model.default_label is None:
        yield from _worse_than_chance(joined)
    if joined.shows_no_skill:
        text = f"the model is no better than chance at `{_path(joined)}`"
        yield Finding(text, "make sure that the label, the output and the ids are right", False)
    if drafted:
        return
    yield from _echo(joined)
    if model.spec.has_positive_class:
        yield from _scores(joined)
    silent = model.feedback and model.default_label is not None and not model.default_label_where
    if silent and (found := joined.unanswered):
        text = (
            f"predictions whose `{found.path}` is {examples(found.silent)} get no feedback, though "
            f"they score no lower, and all count as {model.default_label!r}"
        )
        yield Finding(text, f"set `default_label_where: {flow({found.path: found.answered})}`")


def _worse_than_chance(joined: Joined) -> Iterator[Finding]:
    """No model in service is. Its classes are numbered otherwise, or only its errors are here."""
    labels = _texts(joined.labels)
    served = _texts(gather(joined.predictions, "prediction")[joined.prediction_rows])
    pairs = Counter(p for p in zip(served.tolist(), labels.tolist(), strict=True) if all(p))
    right, total = sum(n for (a, b), n in pairs.items() if a == b), pairs.total()
    text = f"the label `{_path(joined)}` agrees with the prediction in {right:,} of {total:,} pairs"
    if not right and agreement(served, labels) <= -SURE:
        fix = "if labels come only when the model was wrong, have them sent when it was right too"
        yield Finding(text, fix)
    elif not joined.model.spec.has_positive_class:
        likeliest = {a: (b, n) for (a, b), n in reversed(pairs.most_common())}
        best = sum(n for _, n in likeliest.values())
        one_each = len({b for b, _ in likeliest.values()}) == len(likeliest) > 1
        if one_each and total >= 5 * len(likeliest) and best - right > SURE * best**0.5:
            moved = (f"{a} as {b}" for a, (b, _) in likeliest.items() if a != b)
            fix = f"{best:,} would, reading {examples(moved)}; name each class alike on both sides"
            yield Finding(text, fix)


def _echo(joined: Joined) -> Iterator[Finding]:
    """A label that is a function of the output makes any model look perfect."""
    rows, labels = joined.prediction_rows, _texts(joined.labels)
    counts = sorted(Counter(labels[labels != ""]).values())
    if sum(counts[:-1]) < _MANY_OF_A_CLASS:
        return
    served = _texts(gather(joined.predictions, "prediction")[rows])
    scores, versions = joined.scores[rows], versions_of(joined.predictions)[rows]
    if is_banding(scores, labels, versions) or np.all((labels == served) | (labels == "")):
        path = _path(joined)
        named = names.TRUTH.intersection(names.words_of(path))
        fix = "map `label` to the truth, or if there is none set `feedback: none`"
        text = f"the label `{path}` follows from the output, as the model's own verdict would"
        yield Finding(text, fix, serious=not (named or joined.model.feedback))


def _path(joined: Joined) -> str:
    return str(joined.answers[0].settings.fields.get("label", "label"))


def _texts(column: Array) -> Array:
    return np.array(["" if value != value else str(value) for value in column.tolist()], str)


def _scores(joined: Joined) -> Iterator[Finding]:
    scores, served = joined.scores, gather(joined.predictions, "prediction")
    ranked = separation(scores, served == 1)
    if len(set(served.tolist())) > 1 and min(Counter(served.tolist()).values()) >= 10:
        versions = versions_of(joined.predictions)
        if is_confidence(scores, _texts(served), versions):
            fix = "log the positive class's probability, or set `fields: {score: null}`"
            yield Finding("`score` is the confidence in whichever class was served", fix)
            return
        if np.isfinite(scores).any() and ranked.auc < 0.75:
            fix = "`score` must be for the last of `classes`, and `prediction` the class served"
            yield Finding("`score` disagrees with `prediction`", fix)
            return
    if not joined.is_biased and is_rightness(scores[joined.prediction_rows], joined.labels == 1):
        text = f"the label `{_path(joined)}` may say whether the model was right, not what was true"
        named = names.VERDICT.intersection(names.words_of(_path(joined)))
        yield Finding(text, "if so, map `label` to the true class", serious=bool(named))
    elif joined.orientation and joined.orientation.z <= -SURE:
        fix = "`classes` is [negative, positive], and `score` is for the positive"
        yield Finding("scores are higher for the negative class", fix)


def _items_meet(predictions: Streams, feedback: Streams) -> bool:
    def items(streams: Streams, column: str) -> Array:
        lists = [b.events.columns[column] for s in streams for b in s.batches if len(b.events)]
        return np.concatenate([each.values for each in lists])

    return bool(np.isin(items(feedback, "judged"), items(predictions, "items")).any())


def _classes(model: ModelConfig, predictions: Streams, labelled: Streams) -> Iterator[Finding]:
    labels = Counter(text for stream in labelled for text in stream.texts("label"))
    if model.spec.has_positive_class:
        found = set(gather(labelled, "label").tolist()) - {model.default_value()}
        one_class = len(found) + (model.default_label is not None) == 1
    else:
        one_class = len({*labels, *filter(None, [model.default_label])}) == 1
    reasons = {group.reason for stream in labelled for group in stream.rejects.values()}
    unreadable = "unknown_class" in reasons or not any(stream.accepted for stream in labelled)
    if one_class and labels and not unreadable:
        text = f"every label is of one class ({examples(labels)}), which leaves metrics meaningless"
        fix = "if no feedback means the other class, name that class in `default_label`"
        yield Finding(text, fix, serious=bool(model.feedback))
    if not model.spec.classes:
        predicted = _predicted_classes(predictions)
        strays = [label for label in labels if label not in predicted]
        folded = {name.casefold().strip() for name in predicted}
        respelled = any(label.casefold().strip() in folded for label in strays)
        if predicted and strays:
            text = (
                f"the labels {examples(strays)} are never predicted; "
                f"predictions have {examples(sorted(predicted), 8)}"
            )
            serious = respelled or len(strays) == len(labels)
            yield Finding(text, "have both sides spell each class the same way", serious)


def _predicted_classes(predictions: Streams) -> set[str]:
    names: set[str] = set()
    for events in (batch.events for stream in predictions for batch in stream.batches):
        chosen = events.columns["prediction"]
        names.update(chosen.names[code] for code in np.unique(chosen.codes))
        if "probabilities" in events.columns:
            names.update(events.columns["probabilities"].names)
    return names
