"""The demo's last step: once a model pages, run `monitor explain` as its engineer would."""

import shlex
import subprocess
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from monitor.core.snapshot import Snapshot
from monitor.export.incidents import incident_id

_PAUSE_SECONDS = 5  # for the incident to reach the state, and its events the archive
_ATTEMPTS = 8


class Diagnosis:
    def __init__(self, config_path: Path) -> None:
        self._config_path = config_path
        self._thread = ThreadPoolExecutor(1, "explain")
        self._running: Future[tuple[bool, str]] | None = None
        self._attempts_left = _ATTEMPTS
        self._due: float | None = None

    def step(self, snapshot: Snapshot) -> str | None:
        """Gives the command and its output, once."""
        if self._running and self._running.done():
            (found, text), self._running = self._running.result(), None
            self._attempts_left, self._due = 0 if found else self._attempts_left - 1, None
            return None if self._attempts_left else text
        pages = [
            incident_id(model.name, incident)
            for model in snapshot.models
            for incident in model.incidents
            if incident.pages and incident.kind == "degraded"
        ]
        if pages and self._attempts_left and not self._running:
            self._due = self._due or time.monotonic() + _PAUSE_SECONDS
            if time.monotonic() >= self._due:
                self._running = self._thread.submit(self._explain, pages[-1])
        return None

    def close(self) -> None:
        self._thread.shutdown()

    def _explain(self, incident: str) -> tuple[bool, str]:
        words = ["monitor", "explain", "-c", str(self._config_path), "--incident", incident]
        done = subprocess.run([sys.executable, "-m", *words], capture_output=True, text=True)
        output = done.stderr if done.returncode else done.stdout
        return "of the rise" in output, f"\n$ {shlex.join(words)}\n{output}"
