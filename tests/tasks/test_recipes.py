"""The architecture page's recipes: a task and a metric, each added as one file."""

import json
import random
import re
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
import yaml
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

import monitor.metrics
import monitor.tasks
from monitor.catalogue.quality import CATALOGUE, SECTIONS
from monitor.catalogue.tasks import load_tasks
from monitor.cli import commands
from monitor.config import load_config, parse_model
from monitor.core.errors import ConfigError
from monitor.core.times import wall_clock
from monitor.live import Service
from monitor.metrics import regression
from monitor.state import Checkpoints
from tests.engine.memory_source import MemorySource
from tests.export.test_server import get, serving
from tests.live.support import Series

ROOT = Path(__file__).parents[2]
RECIPE = re.compile(r"```python\n# monitor/(\w+)/(\w+)\.py\n(.*?)```", re.DOTALL)
OUTPUTS, LABELS = [350, 20, 90, 180], [10, 10, 100, 170]


@pytest.fixture
def recipes(tmp_path, monkeypatch):
    """Put the files where the packages find them, and afterwards forget what they added."""
    load_tasks()
    found = RECIPE.findall((ROOT / "docs/architecture.md").read_text("utf-8"))
    assert [folder for folder, _, _ in found] == ["metrics", "tasks"]
    for folder, name, text in found:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / f"{name}.py").write_text(text)
        package = getattr(monitor, folder)
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path / folder)])
    for name in ("names", "_makers"):
        monkeypatch.setattr(regression.METRICS, name, getattr(regression.METRICS, name).copy())
    with patch.dict(CATALOGUE), patch.dict(SECTIONS):
        load_tasks.cache_clear()
        yield
    load_tasks.cache_clear()
    for folder, name, _ in found:
        del sys.modules[f"monitor.{folder}.{name}"]


def exported(text):
    families = text_string_to_metric_families(text)
    return Series.of(sample[:3] for family in families for sample in family.samples)


@pytest.mark.parametrize(
    ("task", "output", "gauge", "expected"),
    [
        ("bearing", "degrees", "model_turn", 12.5),
        ("regression", "prediction", "model_overshoot", 0.75),
    ],
)
def test_a_recipe_runs_through_replay_a_checkpoint_and_a_scrape(
    recipes, tmp_path, task, output, gauge, expected
):
    now = wall_clock() // 1000
    common = {"time": now, "timestamp": now}
    topics = {
        "predictions": [{"id": i, output: value, **common} for i, value in enumerate(OUTPUTS)],
        "feedback": [{"id": i, "label": value, **common} for i, value in enumerate(LABELS)],
    }
    model = {"name": "m", "task": task, "wait": "1h", "alerts": {"enabled": False}}
    model |= {name: {"topic": name} for name in topics}
    path = tmp_path / "monitor.yaml"
    unused = {"listen": "127.0.0.1:21000", "kafka": {"bootstrap_servers": "127.0.0.1:21001"}}
    path.write_text(yaml.safe_dump({**unused, "state": str(tmp_path / "state"), "models": [model]}))

    arguments = ["replay", "-c", str(path), "--format", "prometheus"]
    for name, events in topics.items():
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, events)))
        arguments += [f"--{name}", str(tmp_path / f"{name}.jsonl")]
    replayed = CliRunner().invoke(commands, arguments, catch_exceptions=False)
    assert exported(replayed.stdout)(gauge) == expected

    # The first run stores two pairs and two waiting predictions, and the second completes them.
    config, feedback = load_config(path), topics["feedback"]
    for part in (
        topics | {"feedback": feedback[:2]},
        {"predictions": [], "feedback": feedback[2:]},
    ):
        service = Service(config, source := MemorySource(part, random.Random(0)))
        source.commit = lambda offsets: None
        with Checkpoints.open(config) as checkpoints:
            service.start(checkpoints)
            service.run(source.drained)
            service.step()
    with serving(service.latest()) as address:
        _, text = get(address, "/metrics")
    assert exported(text)(gauge) == exported(text)(gauge, window="1h") == expected
    assert f"# HELP {gauge} {CATALOGUE[gauge].definition}" in text


def test_an_unknown_task_is_an_error():
    with pytest.raises(ConfigError, match="unknown task 'regresion'; did you mean 'regression'"):
        parse_model({"name": "m", "task": "regresion"})
