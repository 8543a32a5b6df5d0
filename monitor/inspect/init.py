"""`monitor init`: a drafted config, written out with comments."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from rich.console import Console

from monitor.config import Config, parse_config
from monitor.config.load import read_document
from monitor.core.errors import ConfigError
from monitor.core.events import FEEDBACK, PREDICTIONS
from monitor.inspect.check import require_none_serious, show
from monitor.inspect.draft import Settings, draft_model, read_with
from monitor.inspect.findings import diagnose
from monitor.inspect.samples import File, Origin, Topic

_PLAIN = re.compile(r"(?!(?i:true|false|null)$)[A-Za-z_$][\w.$-]*|0|[1-9]\d{0,8}[mhd]?", re.ASCII)
_COMMENTS = {
    "preset": "a known logger's format",
    "fields": "where each field is",
    "constants": "these events have no label, so each is taken for a positive",
    "weight": "each pair counts this much",
    "score_type": "the scores are not between 0 and 1",
    "threshold": "the lowest positive score; check it",
    "default_label": "all feedback is of one class, so no feedback is taken for the other",
    "wait": "how late feedback may come; a sample can miss the slowest",
    "segments": "each value gets metrics of its own",
    "features": "watched for drift",
}
_CLASSES = {"binary": "the negative, then the positive", "multiclass": "check the order"}


def init(predictions: str, feedback: str | None, kafka: str | None, base: Path | None) -> None:
    """Print the draft. Raises `MonitorError` afterwards if it does not fit the samples."""
    if kafka and base:
        raise ConfigError("give either --kafka or a config with `kafka`")
    config, start = _connection(kafka, base)
    names = {PREDICTIONS: predictions, **({FEEDBACK: feedback} if feedback else {})}
    by_name: dict[str, Origin] = {
        name: Topic(config.kafka, name) if config.kafka else File(name) for name in names.values()
    }
    origins = {label: by_name[name] for label, name in names.items()}
    model = draft_model(config, origins)
    heading = "# Drafted from a sample. After changing it, run `monitor check`."
    print("\n".join([heading, *start, "models:", *_lines(model)]), flush=True)
    streams = read_with(config, model, origins)
    findings = list(diagnose(streams[0].model, streams))
    show(Console(stderr=True, highlight=False), findings)
    require_none_serious(findings)


def _connection(kafka: str | None, base: Path | None) -> tuple[Config, list[str]]:
    """Settings to sample with, and the lines that give them. Those keep their `${VAR}`s."""
    models = {"models": [{"name": "draft", "task": "binary"}]}
    if base:
        document = read_document(base)
        if not isinstance(document, dict) or "models" in document or "kafka" not in document:
            raise ConfigError(f"{base} should have `kafka` and no `models` yet")
        lines = base.read_text("utf-8-sig").splitlines()
        return parse_config(document | models, base.parent), lines
    if kafka:
        lines = ["kafka:", f"  bootstrap_servers: {_yaml(kafka)}", "  group_id: monitor"]
        return parse_config({"kafka": {"bootstrap_servers": kafka}} | models), lines
    return parse_config(models), []


def _lines(model: Settings) -> Iterator[str]:
    comments = _COMMENTS | {"classes": _CLASSES.get(model["task"], "")}

    def entry(indent: str, key: str, value: Any) -> Iterator[str]:
        nested = isinstance(value, dict) and value and key in (PREDICTIONS, FEEDBACK, "fields")
        line = f"{indent}{_yaml(key)}:{'' if nested else f' {_yaml(value)}'}"
        yield f"{line}  # {comments[key]}" if key in comments else line
        for inner, item in value.items() if nested else ():
            yield from entry(f"{indent}  ", inner, item)

    for key, value in model.items():
        yield from entry("  - " if key == "name" else "    ", key, value)
    yield "    # windows: [1h, 1d, 7d, 1000]"


def _yaml(value: Any) -> str:
    """Names from the sample stay text, whatever YAML or `${VAR}` would make of them."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_yaml(key)}: {_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if not isinstance(value, str) or _PLAIN.fullmatch(value):
        return str(value)
    text = re.sub(r"\$\{(?=file:[^}]+\}|\w+(:-[^}]*)?\})", "$${", value)
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=2**30).strip()
