"""A child process and what it uses, from Linux's accounts."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

ROOT = Path(__file__).parents[2]
WORK = ROOT / ".bench"
MIB = 2**20

_PATIENCE_SECONDS = 1800


class BenchmarkError(Exception):
    """A contestant failed, or gave a wrong answer."""


class Usage(NamedTuple):
    cpu: float  # user and system seconds, of every thread and child
    wall: float
    peak: int  # resident bytes
    peak_own: int  # the same, less mapped files


class Child:
    """Runs from the start of a `with` block until its end at the latest."""

    def __init__(
        self,
        command: Sequence[object],
        environment: Mapping[str, str] | None = None,
        folder: Path = ROOT,
    ) -> None:
        self._command = [str(word) for word in command]
        self._environment = {**os.environ, **(environment or {})}
        self._folder = folder
        self._peak = self._peak_own = 0
        self.usage: Usage | None = None

    def __enter__(self) -> Self:
        self._out, self._err = tempfile.TemporaryFile("w+"), tempfile.TemporaryFile("w+")
        self._began = time.monotonic()
        self._child = subprocess.Popen(
            self._command,
            cwd=self._folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=self._out,
            stderr=self._err,
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._child.kill()
        self._child.wait()
        self._out.close()
        self._err.close()

    @property
    def age(self) -> float:
        return time.monotonic() - self._began

    def cpu(self) -> float:
        fields = Path(f"/proc/{self._child.pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    def memory(self, kind: str = "RssAnon") -> int:
        """A line of /proc/PID/status in bytes. By default, what is not mapped from files."""
        for line in Path(f"/proc/{self._child.pid}/status").read_text().splitlines():
            if line.startswith(f"{kind}:"):
                return int(line.split()[1]) * 1024
        return 0

    def watch(self, done: Callable[[], object], interval: float = 0.01) -> None:
        """Follow the process until `done`. It may not end before."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not done():
            if self.usage or time.monotonic() > deadline:
                raise self._failure("ended early" if self.usage else "did not finish")
            time.sleep(interval)
            self._sample()

    def finish(self, number: signal.Signals | None = None) -> Usage:
        """Wait for the end, after sending a signal if one is given."""
        if number:
            os.kill(self._child.pid, number)
        self.watch(lambda: self.usage, 0.005)
        if self._child.returncode not in (0, -(number or 0)):
            raise self._failure(f"exited with {self._child.returncode}")
        assert self.usage
        return self.usage

    def output(self) -> str:
        self._out.seek(0)
        return self._out.read()

    def _sample(self) -> None:
        # The peak that wait4 reports would include this process's memory from before the exec.
        with suppress(ProcessLookupError):
            self._peak = max(self._peak, self.memory("VmHWM"))
            self._peak_own = max(self._peak_own, self.memory())
        pid, status, used = os.wait4(self._child.pid, os.WNOHANG)
        if pid:
            self._child.returncode = os.waitstatus_to_exitcode(status)
            self.usage = Usage(used.ru_utime + used.ru_stime, self.age, self._peak, self._peak_own)

    def _failure(self, what: str) -> BenchmarkError:
        self._err.seek(0)
        command = " ".join(self._command)[:200]
        return BenchmarkError(f"`{command}` {what}:\n{self._err.read()[-3000:]}")


def run(
    command: Sequence[object], environment: Mapping[str, str] | None = None, folder: Path = ROOT
) -> tuple[Usage, str]:
    """Run a command to its end, and return what it used and printed."""
    with Child(command, environment, folder) as child:
        return child.finish(), child.output()
