"""What is wrong with a model's settings, as samples show it, and how to put it right."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.core.events import FEEDBACK, PREDICTIONS
from monitor.core.times import SECOND, format_duration
from monitor.export.text import format_value
from monitor.inspect.ids import find_ids
from monitor.inspect.streams import Matches, RejectGroup, SampledStream, gather, meet

Streams = Sequence[SampledStream]

_STRAY_REJECTS = 0.01  # up to this share, rejects are bad messages and not bad settings
_RESPELLINGS: dict[str, Callable[[str], str]] = {
    "case": str.lower,
    "leading zeros": lambda text: text.lstrip("0"),
    "spaces or punctuation": lambda text: re.sub(r"[\W_]", "", text),
    "a prefix": lambda text: re.sub(r"^[A-Za-z]+[-_:/]?", "", text),
}


class Finding(NamedTuple):
    text: str
    fix: str = ""
    serious: bool = True  # numbers would be missing or wrong


def diagnose(model: ModelConfig, streams: Streams) -> Iterator[Finding]:
    by_label: dict[str, list[SampledStream]] = {}
    for stream in streams:
        by_label.setdefault(stream.label, []).append(stream)
        yield from _reading(stream)
    for label, group in by_label.items():
        if not any(stream.total for stream in group):
            fix = "check the name, or try again once there is traffic"
            text = f"{label}: there are no events in {group[0].origin.title}"
            yield Finding(text, fix, serious=label in (PREDICTIONS, FEEDBACK))
    predictions = by_label.pop(PREDICTIONS)
    for label, answers in by_label.items():
        if any(s.accepted for s in predictions) and any(s.accepted for s in answers):
            yield from _joining(model, label, predictions, answers)
    if "classes" in model.spec.keys:
        labelled = by_label.get(FEEDBACK, []) if model.feedback else predictions
        yield from _classes(model, predictions, labelled)


def examples(texts: Iterable[str], count: int = 3) -> str:
    distinct = list(dict.fromkeys(islice(texts, 10_000)))
    shown = [repr(text if len(text) <= 60 else f"{text[:57]}...") for text in distinct[:count]]
    return ", ".join(shown + ["..."] * (len(distinct) > count))


def span(length: float) -> str:
    return format_value(length / SECOND, "seconds")


def _reading(stream: SampledStream) -> Iterator[Finding]:
    model, settings = stream.model, stream.settings
    if stream.filtered and stream.filtered == stream.total:
        seen = "".join(
            f"; `{path}` is {examples(stream.fields[path].texts, 6)}"
            if path in stream.fields
            else f"; there is no `{path}`"
            for path in settings.where
        )
        text = f"{stream.label}: every event is filtered out{seen}"
        yield Finding(text, "correct `where`", serious=stream.label in (PREDICTIONS, FEEDBACK))
    many = stream.rejected.total() > _STRAY_REJECTS * (stream.total - stream.filtered)
    for detail, _ in stream.rejected.most_common():
        yield _rejection(stream, stream.rejects[detail], many)
    optional = [*model.segments, *model.features] if stream.label == PREDICTIONS else []
    optional += [name for name in ("version", "weight", "value") if name in settings.fields]
    for name in dict.fromkeys(optional) if stream.accepted else ():
        if not any(stream.texts(name)):
            yield Finding(f"{stream.label}: no event has `{name}`", _where_is(stream, name))


def _rejection(stream: SampledStream, group: RejectGroup, serious: bool) -> Finding:
    fault, _, fix = group.detail.partition("; ")
    first = stream.batches[group.table].position(group.rows[0])
    if named := re.match(r"`(\w+)`", fault):
        if group.reason == "missing_field" and serious:
            fix = _where_is(stream, named[1])
        elif found := stream.texts_of(group, named[1]):
            fault += f", such as {examples(found)}"
        if group.reason == "unknown_class" and (seen := Counter(stream.texts(named[1]))):
            fix = fix or "list the classes as events spell them"
            fix += f": events have {examples(seen, 8)}"
    count = stream.rejected[group.detail]
    return Finding(f"{stream.label}: {count:,} rejected: {fault} (first at {first})", fix, serious)


def _where_is(stream: SampledStream, name: str) -> str:
    given = stream.settings.fields.get(name, name)
    paths = {path.lower(): path for path in stream.fields}
    close = difflib.get_close_matches(str(given).lower(), paths, n=1)
    close = close or [path for path in paths if name.lower() in path]
    fix = f"set `fields: {{{name}: {paths[close[0]]}}}`" if close else "map it under `fields`"
    if name == "label" and not close:
        fix += ", or if each event means one label, set `constants: {label: 1}` and `default_label`"
    return f"{fix}; events have {examples(stream.fields, 20)}"


def _joining(
    model: ModelConfig, label: str, predictions: Streams, answers: Streams
) -> Iterator[Finding]:
    matches = meet(predictions, answers)
    total = sum(stream.accepted for stream in answers)
    complete = all(stream.complete for stream in predictions)
    if not len(matches.answers) or (complete and 2 * len(matches.answers) < total):
        ours, theirs = (max(group, key=lambda s: s.accepted) for group in (predictions, answers))
        yield _unmet(ours, theirs, len(matches.answers) / total)
    wait = model.wait_for(label)
    if late := int(np.count_nonzero(np.abs(matches.delays) > wait)):
        share = late / len(matches.delays)
        text = f"{label}: {share:.1%} is further from its prediction than {format_duration(wait)}"
        fix = f"raise `wait`; the furthest is {span(np.abs(matches.delays).max())}"
        yield Finding(text, fix, serious=share > 0.5)
    if label == FEEDBACK and len(matches.answers):
        if model.spec.has_positive_class and scores_are_reversed(predictions, answers, matches):
            fix = "`classes` is [negative, positive], and `score` is for the positive"
            yield Finding("scores are higher for the negative class", fix, serious=False)
        if "items" in model.spec.outputs and not _items_meet(predictions, answers):
            fix = "map `item` and `items` to fields that name items in the same way"
            yield Finding("feedback: none of its items is in any list that was served", fix)


def _unmet(predictions: SampledStream, answers: SampledStream, share: float) -> Finding:
    ours, theirs = list(predictions.texts("id")), list(answers.texts("id"))
    known = set(ours)
    strays = [text for text in theirs if text not in known]
    text = (
        f"{answers.label}: {f'only {share:.1%} of its ids meet' if share else 'no id meets'} a "
        f"prediction; it has {examples(strays)}, and predictions have {examples(ours)}"
    )
    other = find_ids(predictions, answers)
    if other and other.share > min(2 * share, share + 0.3) and not predictions.settings.preset:
        fix = f"set `fields.id` to {other.predictions} for predictions and {other.answers} for"
        return Finding(text, f"{fix} {answers.label}; {other.share:.0%} of those meet")
    for difference, respell in _RESPELLINGS.items():
        respelled = set(map(respell, known))
        if 4 * sum(respell(stray) in respelled for stray in strays) > len(strays):
            return Finding(text, f"they differ in {difference}; have both sides send the same text")
    if share:
        return Finding(text, "expected if it is also for other models or older predictions", False)
    if not (predictions.complete and answers.complete) and _shapes(ours) & _shapes(theirs):
        why = "the ids look alike, and the samples may be too far apart in time to meet"
        return Finding(text, why, serious=False)
    return Finding(text, "map `fields.id` on each side to a value that both carry")


def _shapes(ids: Sequence[str]) -> set[tuple[int, str]]:
    return {(len(text) // 4, re.sub(r"[0-9a-f]+", "0", text)) for text in ids[:1000]}


def scores_are_reversed(predictions: Streams, feedback: Streams, matches: Matches | None) -> bool:
    scores, labels = gather(predictions, "score"), gather(feedback, "label")
    if matches:
        scores, labels = scores[matches.predictions], labels[matches.answers]
    negatives, positives = (scores[np.isfinite(scores) & (labels == label)] for label in (0, 1))
    return bool(len(negatives) and len(positives) and negatives.mean() > positives.mean())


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
    unreadable = any(stream.rejected for stream in labelled if not stream.accepted)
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
