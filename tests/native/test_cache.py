"""Compiled code is used again until any file of the package changes."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
KERNEL = """
from monitor.constant import STEP
from monitor.native.compiled import kernel

@kernel
def step(number):
    return number + STEP
"""


class Package:
    """`native`, with one kernel whose constant is in another file."""

    def __init__(self, folder):
        self.folder, self.source = folder, folder / "monitor"
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / "monitor/native", self.source / "native", ignore=ignore)
        (self.source / "__init__.py").touch()
        (self.source / "stepping.py").write_text(KERNEL)
        self.set_step(1)

    def set_step(self, step):
        (self.source / "constant.py").write_text(f"STEP = {step}")

    def start(self, *numbers, first="pass"):
        program = (
            f"from monitor import stepping; {first}\n"
            f"print([*map(stepping.step, {numbers})], len(stepping.step.stats.cache_misses))"
        )
        return subprocess.Popen(
            [sys.executable, "-B", "-c", program],
            cwd=self.folder,
            env=os.environ | {"NUMBA_CACHE_DIR": str(self.folder / "cache")},
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, *numbers, first="pass"):
        """The results, and how many signatures were compiled."""
        return self.start(*numbers, first=first).communicate()[0].strip()

    def cached(self):
        return sorted(self.folder.glob("cache/*/kernels-*/*"))


@pytest.fixture
def package(tmp_path):
    return Package(tmp_path)


def test_a_changed_constant_in_another_file_is_compiled_in_and_old_code_is_deleted(package):
    assert package.run(10) == "[11] 1"
    assert package.run(10) == "[11] 0"
    [first] = [file.parent for file in package.cached()]
    for age in range(4):
        os.utime(shutil.copytree(first, first.with_name(f"kernels-{age}")), (0, 1000 - age))
    package.set_step(2)
    assert package.run(10) == "[12] 1"
    kept = {file.parent.name for file in package.cached()}
    assert len(kept) == 3
    assert kept > {first.name, "kernels-0"}
    assert not list(package.source.rglob("*.nbc"))


def test_processes_compile_at_once_and_a_damaged_file_is_replaced(package):
    together = [package.start(10), package.start(0.5)]
    assert [each.communicate()[0].strip() for each in together] == ["[11] 1", "[1.5] 1"]
    damaged, _ = package.cached()
    damaged.write_bytes(damaged.read_bytes()[:-100])
    assert package.run(10, 0.5) == "[11, 1.5] 1"
    assert package.run(10, 0.5) == "[11, 1.5] 0"


def test_a_process_whose_files_were_replaced_stores_nothing(package):
    upgrade = "open('monitor/constant.py', 'w').write('STEP = 2')"
    assert package.run(10, first=upgrade) == "[11] 1"
    assert not package.cached()


def test_the_image_keeps_compiled_code_off_the_volume():
    dockerfile = (ROOT / "Dockerfile").read_text()
    [cache] = re.findall(r"^ENV XDG_CACHE_HOME=(\S+)", dockerfile, re.MULTILINE)
    [volume] = re.findall(r"^WORKDIR (\S+)", dockerfile, re.MULTILINE)
    assert not Path(cache).is_relative_to(volume)
