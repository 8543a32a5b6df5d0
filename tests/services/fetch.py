"""Finds programs on PATH, or fetches them once into `.services/` with no system install."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

import pytest

SERVICES = Path(__file__).parents[2] / ".services"
KAFKA_VERSION = "4.4.0"

_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>local</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies><dependency>
    <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
    <version>{KAFKA_VERSION}</version>
  </dependency></dependencies>
</project>
"""


class Unavailable(Exception):
    """This machine cannot get a service. The message says why."""


def require(get, *arguments, **options):
    """Return `get(...)`. A service that cannot be had skips the test, or fails it in CI."""
    try:
        return get(*arguments, **options)
    except Unavailable as error:
        reason = str(error)
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def installed(*names):
    """The first of these programs that is on PATH."""
    for path in filter(None, map(shutil.which, names)):
        return Path(path)
    raise Unavailable(f"{' or '.join(names)} is not on PATH")


def kafka_jars():
    """The folder that holds the broker and its dependencies."""

    def download(folder):
        (folder / "pom.xml").write_text(_POM)
        goal = ["dependency:copy-dependencies", "-DoutputDirectory=jars"]
        _run(folder, "mvn", "--quiet", "--batch-mode", *goal)

    return _fetched(f"kafka-{KAFKA_VERSION}", download) / "jars"


def debian_program(name, package):
    """A program from PATH, or else unpacked from Debian's package."""

    def download(folder):
        _run(folder, "apt-get", "download", package)
        for archive in folder.glob("*.deb"):
            _run(folder, "dpkg", "-x", archive, ".")
            archive.unlink()

    return Path(shutil.which(name) or _fetched(package, download) / "usr/bin" / name)


def conda_program(name, package=None):
    """A program from PATH, or else from a conda-forge package (by default, of the same name)."""
    package = package or name

    def download(folder):
        channel = ["--override-channels", "--channel", "conda-forge"]
        _run(folder, "micromamba", "create", "--yes", "--prefix", folder / "env", *channel, package)

    return Path(shutil.which(name) or _fetched(package, download) / "env/bin" / name)


def _fetched(name, download):
    """Run `download` in a new folder unless it has finished before, one process at a time."""
    folder = SERVICES / name
    SERVICES.mkdir(exist_ok=True)
    with (SERVICES / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                download(folder)
            except Unavailable as error:
                raise Unavailable(f"cannot fetch {name}: {error}") from None
            (folder / ".complete").touch()
    return folder


def _run(folder, program, *arguments):
    command = [installed(program), *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise Unavailable(f"{program} failed: {(done.stdout + done.stderr).strip()[-500:]}")
