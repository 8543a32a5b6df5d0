import json
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from jsonschema import Draft202012Validator

from monitor.cli import commands

ROOT = Path(__file__).parents[2]
PUBLISHED = json.loads((ROOT / "docs/config.schema.json").read_text("utf-8"))
SHIPPED = [
    path
    for folder in ("monitor", "deploy", "examples")
    for path in sorted((ROOT / folder).rglob("*.yaml"))
    if "\nmodels:" in "\n" + path.read_text("utf-8")
]


def test_the_published_schema_is_current():
    out = CliRunner().invoke(commands, ["schema"]).stdout
    assert json.loads(out) == PUBLISHED, "run: monitor schema > docs/config.schema.json"
    Draft202012Validator.check_schema(PUBLISHED)


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: str(path.relative_to(ROOT)))
def test_shipped_configs_follow_it(path):
    Draft202012Validator(PUBLISHED).validate(yaml.safe_load(path.read_bytes()))


@pytest.mark.parametrize(
    ("settings", "valid"),
    [
        ({"wait": "7d", "windows": ["1h", 500], "classes": [0, "yes"], "sample": "${SHARE}"}, True),
        ({"wiat": "7d"}, False),
        ({"task": "clustering"}, False),
        ({"sample": 2}, False),
        ({"predictions": {"topic": "a b"}}, False),
    ],
)
def test_it_tells_good_settings_from_bad(settings, valid):
    config = {"models": [{"name": "m", "task": "binary", **settings}]}
    assert Draft202012Validator(PUBLISHED).is_valid(config) == valid
