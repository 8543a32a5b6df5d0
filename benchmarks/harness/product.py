"""The product as its users run it: a process that is given a config and scraped."""

import contextlib
import json
import signal
import sys
import tempfile
import time
import urllib.error
import urllib.request
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.harness import oracle
from benchmarks.harness.process import ROOT, WORK, Child, Usage
from benchmarks.harness.topics import Loaded
from tests.services import free_port

MONITOR = (sys.executable, "-m", "monitor")
NEVER_CHECKPOINT = {"every": "3650d", "memory": "16GiB"}

_Result = TypeVar("_Result")
_Series = tuple[str, Mapping[str, str], float]
_POOLED = {"model": "fraud", "window": "all", "k": "all", "outcome": "sale", "average": "macro"}
_QUIET_SECONDS, _QUIET_SHARE = 0.25, 0.2


def pooled(series: Iterable[_Series]) -> oracle.Answers:
    """The first model's values over all of the traffic, named as the oracle names them."""
    return {
        name.removeprefix("model_"): value
        for name, labels, value in series
        if labels.items() <= _POOLED.items()
    }


def warm(measure: Callable[[], _Result]) -> _Result:
    """Measure again if Numba compiled meanwhile, which it does once for an install."""
    began = time.time()
    result = measure()
    compiled = any(file.stat().st_mtime > began for file in (ROOT / "monitor").rglob("*.nbc"))
    return measure() if compiled else result


class Scrape:
    def __init__(self, text: str = "") -> None:
        self.text, self._lines = text, text.splitlines()

    @property
    def size(self) -> int:
        """How many series it has."""
        return sum(not line.startswith("#") for line in self._lines)

    def series(self, *names: str) -> Iterator[_Series]:
        starts = tuple(name + following for name in names for following in "{ ")
        lines = (line for line in self._lines if line.startswith(starts))
        unsliced = "\n".join(line for line in lines if 'segment="' not in line)
        for family in text_string_to_metric_families(unsliced):
            yield from (sample[:3] for sample in family.samples)

    def total(self, name: str, **labels: str) -> float:
        return sum(value for _, has, value in self.series(name) if labels.items() <= has.items())

    def answers(self, names: Iterable[str]) -> oracle.Answers:
        return pooled(self.series(*(f"model_{name}" for name in names)))


class Service:
    """`monitor run`. Entering it again starts a new process on the same state."""

    def __init__(self, config: dict[str, Any], folder: Path) -> None:
        self.state = folder / "state"
        self.scrape_seconds: list[float] = []
        self._address = f"127.0.0.1:{free_port()}"
        self._config = folder / "config.yaml"
        own = {"listen": self._address, "state": str(self.state)}
        kafka = config["kafka"] | {"group_id": f"bench-{uuid.uuid4().hex}"}
        self._config.write_text(json.dumps(config | own | {"kafka": kafka}))

    def __enter__(self) -> "Service":
        self.child = Child([*MONITOR, "run", "-c", self._config]).__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self.child.__exit__()

    def scrape(self) -> Scrape:
        """Empty while the port is not open yet."""
        began = time.monotonic()
        try:
            with urllib.request.urlopen(f"http://{self._address}/metrics", timeout=120) as answer:
                body = answer.read()
        except urllib.error.URLError as error:
            if isinstance(error.reason, ConnectionRefusedError):
                return Scrape()
            raise
        self.scrape_seconds.append(time.monotonic() - began)
        return Scrape(body.decode())

    def follow(self, done: Callable[[Scrape], object], every: float = 5) -> Scrape:
        """Scrape until `done`, and also when the process goes quiet, so no idling is counted."""
        last, scraped, checked, cpu = Scrape(), self.child.age, self.child.age, self.child.cpu()

        def look() -> object:
            nonlocal last, scraped, checked, cpu
            if self.child.usage:
                return False
            now, quiet = self.child.age, False
            if now - checked >= _QUIET_SECONDS:
                quiet = self.child.cpu() - cpu < _QUIET_SHARE * (now - checked)
                checked, cpu = now, self.child.cpu()
            if not quiet and now - scraped < every:
                return False
            last, scraped = self.scrape(), now
            return done(last)

        self.child.watch(look, 0.02)
        return last

    def drain(self, loaded: Loaded) -> Scrape:
        """Wait until all of the traffic is counted, and check the numbers."""
        scrape = self.follow(lambda scrape: has_read(scrape, loaded))
        oracle.check("monitor run", scrape.answers(loaded.answers), loaded.answers)
        return scrape

    def stop(self, checkpoint: bool = True) -> Usage:
        return self.child.finish(signal.SIGTERM if checkpoint else signal.SIGKILL)


def disk(folder: Path) -> int:
    size = 0
    for file in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):  # a checkpoint may delete it meanwhile
            size += file.stat().st_size * file.is_file()
    return size


def has_read(scrape: Scrape, loaded: Loaded) -> bool:
    models = loaded.scenario.models
    read = scrape.total("monitor_events_total") >= loaded.messages * models
    return read and scrape.total("monitor_caught_up") == models


@contextlib.contextmanager
def service(config: dict[str, Any]) -> Iterator[Service]:
    """A `Service` with new state, not yet started."""
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        yield Service(config, Path(folder))
