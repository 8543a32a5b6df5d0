"""Reads the config again on SIGHUP, and when its files change."""

import logging
import signal
import threading

from monitor.config import Config, load_config
from monitor.core.errors import ConfigError
from monitor.core.snapshot import Sample

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.25
_LOOK_SECONDS_A_FILE, _MOST_SECONDS = 0.002, 1.0
_RELOADED_KEYS = {"models", "defaults"}


class ConfigWatch:
    """Files are read on a thread of its own, so a slow volume does not hold up the models."""

    def __init__(self, config: Config) -> None:
        self.changed = threading.Event()  # set while a new config waits for `take`
        self.problem: str | None = None  # why the files, as they are now, are not all in force
        self._started_with = self._latest = config
        self._asked = threading.Event()
        self._reloads = 0

    def start(self) -> None:
        """Call it on the main thread. Nothing is watched before that."""
        if hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, lambda *_: self._asked.set())
        threading.Thread(target=self._watch, name="config", daemon=True).start()

    def take(self) -> Config | None:
        """The new config, once. The caller must apply it before it next asks for `health`."""
        if not self.changed.is_set():
            return None
        self.changed.clear()
        self._reloads += 1
        return self._latest

    def health(self) -> list[Sample]:
        return [
            Sample("monitor_config_applied", {}, float(self.problem is None)),
            Sample("monitor_config_reloads_total", {}, self._reloads),
        ]

    def _watch(self) -> None:
        read = seen = self._latest.origin.stamps
        while True:
            at_rest = min(len(seen) * _LOOK_SECONDS_A_FILE, _MOST_SECONDS) * (seen == read)
            self._asked.wait(max(at_rest, _LOOK_SECONDS))
            before, seen = seen, self._latest.origin.current_stamps()
            # A file that is still changing may be half written.
            if self._asked.is_set() or (seen != read and seen == before):
                self._asked.clear()
                read = self._latest.origin.stamps if self._reload() else seen

    def _reload(self) -> bool:
        try:
            config = load_config(self._latest.origin.path, lenient=True)
        except ConfigError as error:
            self._report(f"the config was not reloaded: {error}")
            return False
        fixed = [key for key in Config.model_fields if key not in _RELOADED_KEYS]
        waiting = [key for key in fixed if getattr(config, key) != getattr(self._started_with, key)]
        keys = ", ".join(f"`{key}`" for key in waiting)
        self._report(f"the change to {keys} needs a restart" if waiting else None)
        self._latest = config
        self.changed.set()
        return True

    def _report(self, problem: str | None) -> None:
        if problem:
            log.error("%s", problem)
        self.problem = problem
