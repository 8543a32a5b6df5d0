"""A draft as YAML with comments."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from monitor.core.events import FEEDBACK, PREDICTIONS

_PLAIN = re.compile(r"(?!(?i:true|false|null)$)[A-Za-z_$][\w.$-]*|0|[1-9]\d{0,8}[smhd]?", re.ASCII)
_COMMENTS = {
    "preset": "a known logger's format",
    "fields": "where each field is; null switches one off",
    "constants": "the label of an event that has none",
    "outcomes": "the ratings; for each, `better` is higher unless it says lower",
    "naive": "a forecast that the model should beat",
    "weight": "each pair counts this much",
    "score_type": "the scores are not between 0 and 1",
    "threshold": "the lowest positive score",
    "default_label": "all feedback is of one class, so no feedback is taken for the other",
    "default_label_where": "the others never get feedback, so they stay unlabelled",
    "repeats": "an id is predicted again at later times, and each counts",
    "shadow": "scored, but not served",
    "wait": "how late feedback may come; a sample can miss the slowest",
    "ages": "numbers at these ages of a prediction, long before its wait ends",
    "unit": "intervals allow for its many predictions being alike",
    "segments": "each value gets metrics of its own",
    "features": "watched for drift",
}


def model_lines(model: Mapping[str, Any]) -> Iterator[str]:
    """One item of `models`."""
    two = len(model.get("classes", ())) == 2
    comments = _COMMENTS | ({"classes": "the negative, then the positive"} if two else {})

    if model.get(FEEDBACK) == "none":
        comments[FEEDBACK] = "no field holds the truth, so only outputs and features are watched"

    def entry(indent: str, key: str, value: Any) -> Iterator[str]:
        nested = isinstance(value, dict) and value and key in (PREDICTIONS, FEEDBACK, "fields")
        listed = value if key == "outcomes" else ()
        line = f"{indent}{flow(key)}:{'' if nested or listed else f' {flow(value)}'}"
        yield f"{line}  # {comments[key]}" if key in comments and value is not None else line
        for inner, item in value.items() if nested else ():
            yield from entry(f"{indent}  ", inner, item)
        yield from (f"{indent}  - {flow(item)}" for item in listed)

    for key, value in model.items():
        yield from entry("  - " if key == "name" else "    ", key, value)
    if "windows" not in model:
        yield "    # windows: [1h, 1d, 7d, 1000]"


def flow(value: Any) -> str:
    """A value on one line. Text stays text, whatever YAML or `${VAR}` would make of it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(flow, value))}]"
    if value is None:
        return "null"
    if not isinstance(value, str) or _PLAIN.fullmatch(value):
        return str(value)
    text = re.sub(r"\$\{(?=file:[^}]+\}|\w+(:-[^}]*)?\})", "$${", value)
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=2**30).strip()
