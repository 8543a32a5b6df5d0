"""The examples in the README and the docs work as written."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from monitor.config import Config, ModelConfig, StreamConfig, load_config
from monitor.config.base import Section
from monitor.decode import Decoder

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, block in enumerate(pattern.findall(page.read_text()))
    ]


@pytest.mark.parametrize("script", [b for b in blocks("sh") if "cd examples/" in b.values[0]])
def test_commands_on_the_examples(script, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=os.environ | path, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout


def test_python_examples():
    result = doctest.testfile(str(ROOT / "docs/getting-started.md"), module_relative=False)
    assert result.attempted and not result.failed


@pytest.mark.parametrize("text", [b for b in blocks("yaml") if "configMapG" not in b.values[0]])
def test_config_fragments(text, tmp_path):
    """Each is put in its place in a small config."""
    fragment = yaml.safe_load(re.sub(r"\$\{[^}]*\}", "secret", text))
    model = {"name": "m", "task": "multiclass" if "probabilities" in text else "binary"}
    if fragment.keys() <= Config.model_fields.keys():
        config = {"models": [model]} | fragment
    elif fragment.keys() <= ModelConfig.model_fields.keys():
        config = {"models": [model | fragment]}
    else:
        assert fragment.keys() <= StreamConfig.model_fields.keys()
        config = {"models": [model | {"predictions": fragment}]}
    (path := tmp_path / "monitor.yaml").write_text(yaml.safe_dump(config))
    for loaded in load_config(path).models:
        Decoder(None, [(loaded, *stream) for stream in loaded.streams], from_files=True)


def test_every_setting_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    sections, keys = [Section], set()
    while sections:
        keys |= (section := sections.pop()).model_fields.keys()
        sections += section.__subclasses__()
    assert {key for key in keys if not re.search(rf"[`. {{]{key}[`:]", text)} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
