"""Models with no output to score, such as an LLM feature, whose quality is their ratings."""

import re
from collections.abc import Iterator
from typing import Any

from monitor.core.errors import MonitorError
from monitor.inspect import names
from monitor.inspect.choices import NONE, Undecided, field_flag
from monitor.inspect.fields import SeenField
from monitor.inspect.guess.table import Guess, Rating, Table, twins

_GOOD = names.words(
    "rating score stars thumbs thumb vote grade helpful helpfulness liked like feedback correct "
    "correctness satisfaction satisfied csat relevance relevancy faithfulness groundedness quality "
    "accuracy precision recall coherence ok success resolved accepted accurate agree right"
)
_BAD = names.words(
    "latency duration elapsed cost toxicity toxic hallucination hallucinated harmful harmfulness "
    "incorrect wrong error unsafe bias ttft refusal wer cer"
)
_OPPOSITES = (
    "up/down upvote/downvote like/dislike liked/disliked positive/negative good/bad yes/no "
    "helpful/unhelpful correct/incorrect right/wrong accurate/inaccurate accepted/rejected "
    "pass/fail passed/failed agree/disagree hit/miss"
)
_WORDS = {
    word: 1 - place for pair in _OPPOSITES.split() for place, word in enumerate(pair.split("/"))
}
_REPLY = names.words("response answer completion output generation generated reply")
_MOST_RATINGS = 8


def guess_rated(table: Table) -> Guess | None:
    """None unless the predictions hold a model's free text, and no class or number from it."""
    if table.choices.task != "rated" and not is_generative(table):
        return None
    # Beside free text a score is a judge's. Elsewhere it is the model's own.
    own = [f for f in table.outputs if _has_reply(table) or f.says(_BAD) or not f.is_output]
    ratings = list(_ratings(own, own=True))
    if not table.own:
        outputs = [f for f in table.outputs if len(f.texts) > 1]
        fresh = [f for f in table.answers if not any(twins(f, other) for other in outputs)]
        if not (given := list(_ratings(fresh, own=False))):
            seen = ", ".join(found.path for found in table.answers[:20])
            raise MonitorError(f"found no rating in the feedback, which has {seen}")
        ratings += given
    if not ratings:
        raise Undecided(
            "what to judge the model by, since no field is named like a rating or a cost",
            {"its output is a class": field_flag("prediction", "PATH")},
        )
    guess = Guess("rated", ratings=ratings)
    table.take(*(f for f in table.outputs if f.path in {r.path for r in ratings if r.own}))
    return guess


def _has_reply(table: Table) -> bool:
    fields = table.free(table.outputs)
    return any(f.says(_REPLY | {"total"}) and (f.is_prose or "tokens" in f.words) for f in fields)


def is_generative(table: Table) -> bool:
    fields = table.free(table.outputs)
    judged = names.PREDICTED | names.CHANCE | names.LABEL | names.TRUTH
    scored = [f for f in (*fields, *table.free(table.answers)) if f.says(judged) and not f.is_prose]
    roles = table.choices.fields.keys() & {"prediction", "score", "items", "label"}
    told = table.choices.task or any(table.choices.fields[role] != NONE for role in roles)
    return _has_reply(table) and not (scored or told)


def _ratings(fields: list[SeenField], own: bool) -> Iterator[Rating]:
    values = [f for f in fields if f.texts and not (f.is_input or f.is_time or f.is_id)]
    # One event for each rating, as in {name: helpfulness, value: 4}.
    keys = [f for f in values if f.words[-1:] in (["name"], ["key"], ["metric"]) and not f.numbers]
    bare = [f for f in values if f.numbers and f.words[-1:] in (["value"], ["score"])]
    keys += [f for f in fields if f.words == ["key"] and len(f.texts) <= _MOST_RATINGS]
    if keys and bare and not own:
        for name, _ in keys[0].texts.most_common(_MOST_RATINGS):
            settings = {"where": {keys[0].path: name}} | _direction(names.words_of(name))
            yield Rating(_name([name]), bare[0].path, own, settings)
        return
    for found in values:
        timed = found.says({"time", "ms", "seconds"}) and bool(found.numbers) and own
        scale = _scale(found)
        if scale is not None and (found.says(_GOOD | _BAD) or timed or scale or found in bare):
            words = ["latency"] if timed else found.words
            yield Rating(_name(found.words), found.path, own, scale | _direction(words))


def _scale(found: SeenField) -> dict[str, Any] | None:
    """The settings that make numbers of its values. None if there are none."""
    if found.numbers or {text.lower() for text in found.texts} <= {"true", "false"}:
        return {}
    values = {}
    for text in found.texts:
        *before, last = names.words_of(text) or [""]
        if last not in _WORDS or set(before) - {"not", "thumbs", "thumb"}:
            return None
        values[text] = 1 - _WORDS[last] if "not" in before else _WORDS[last]
    return {"values": values} if found.says(_GOOD) or not found.is_flag else None


def _direction(words: list[str]) -> dict[str, Any]:
    return {"better": "lower"} if _BAD.intersection(words) else {}


def _name(words: list[str]) -> str:
    """Empty if the words say nothing."""
    return "" if words == ["value"] else re.sub(r"[/\s]", "_", "_".join(words))
