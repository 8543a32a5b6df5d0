"""The package works as users get it, away from the checkout."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.services import installed, require

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]
IMPORT_ALL = """
import importlib, pkgutil, monitor
for module in pkgutil.walk_packages(monitor.__path__, "monitor."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
print(monitor.__file__)
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(_):
    require(installed, "git")
    if not (ROOT / ".git").exists():
        pytest.skip("this copy is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_install_runs_outside_the_checkout(source, tmp_path):
    site = tmp_path / "site"
    run(*PIP, "install", *OFFLINE, "--no-compile", "--target", site, source(tmp_path))
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}

    assert Path(run(sys.executable, "-c", IMPORT_ALL, **outside).strip()).is_relative_to(site)
    assert "models:" in run(site / "bin/monitor", "demo", "--print-config", **outside)
    if source is wheel:  # a commit may lack what is new in the checkout
        assert data_files(site) == data_files(ROOT)


def data_files(root):
    files = (path for path in (root / "monitor").rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(root) for path in files if path.is_file() and path.suffix != ".py"}


def test_the_lock_pins_every_dependency_and_names_no_host():
    lock = (ROOT / "requirements.lock").read_text()
    pins = [Requirement(line) for line in lock.splitlines() if not line.startswith("#")]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]

    assert "://" not in lock
    for wanted in (Requirement(line) for group in groups for line in group):
        if wanted.name != project["name"]:
            own = [pin for pin in pins if pin.name == canonicalize_name(wanted.name)]
            versions = [exact.version for pin in own for exact in pin.specifier]
            assert versions, f"{wanted} is not locked: run `make lock`"
            assert all(version in wanted.specifier for version in versions), wanted
