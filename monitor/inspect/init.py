"""`monitor init`: a drafted config, written out with comments."""

from pathlib import Path

from rich.console import Console

from monitor.config import Config, parse_config
from monitor.config.load import read_document
from monitor.core.errors import ConfigError
from monitor.core.events import FEEDBACK, PREDICTIONS
from monitor.inspect.check import require_none_serious, show
from monitor.inspect.choices import Choices
from monitor.inspect.draft import draft_model
from monitor.inspect.findings import Finding, diagnose
from monitor.inspect.joined import run_join
from monitor.inspect.samples import File, Origin, Topic
from monitor.inspect.yaml_text import flow, model_lines


def init(
    predictions: str, feedback: str | None, kafka: str | None, base: Path | None, choices: Choices
) -> None:
    """Print the draft. Raises `MonitorError` if there is none, or after one that does not fit."""
    if kafka and base:
        raise ConfigError("give either --kafka or a config with `kafka`")
    config, start = _connection(kafka, base)
    names = {PREDICTIONS: predictions, **({FEEDBACK: feedback} if feedback else {})}
    by_name: dict[str, Origin] = {
        name: Topic(config.kafka, name) if config.kafka else File(name) for name in names.values()
    }
    origins = {label: by_name[name] for label, name in names.items()}
    model, streams, notes = draft_model(config, origins, choices)
    heading = "# Drafted from a sample. After changing it, run `monitor check`."
    print("\n".join([heading, *start, "models:", *model_lines(model)]), flush=True)
    found = diagnose(streams, run_join(streams), drafted=True)
    findings = [*(Finding(note, serious=False) for note in notes), *found]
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
        lines = ["kafka:", f"  bootstrap_servers: {flow(kafka)}", "  group_id: monitor"]
        return parse_config({"kafka": {"bootstrap_servers": kafka}} | models), lines
    return parse_config(models), []
