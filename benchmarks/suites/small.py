"""What a small user pays: a quiet service, and short commands."""

import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.harness import files, live, oracle
from benchmarks.harness.bench import Bench, Row
from benchmarks.harness.process import MIB, ROOT, WORK, BenchmarkError, run
from benchmarks.harness.product import MONITOR, Service
from benchmarks.harness.scenario import Scenario

_SECONDS = 20  # two checkpoints and four scrapes
_TIMES = 5
_THOUSAND_ROWS = Scenario(2_000)


def _watch(service: Service, state: str) -> Row:
    cpu, began = service.child.cpu(), time.monotonic()
    for _ in range(_SECONDS // 5):
        time.sleep(5)
        service.scrape()
    return {
        "traffic": state,
        "% of a core": 100 * (service.child.cpu() - cpu) / (time.monotonic() - began),
        "resident MB": service.child.memory("VmRSS") / 1e6,
        "own MB": service.child.memory() / 1e6,
    }


def _quiet(bench: Bench) -> Iterator[Row]:
    feed = live.Feed(bench, 100, _SECONDS + 5)
    with live.caught_up(bench) as (service, names), ThreadPoolExecutor(1) as producer:
        yield _watch(service, "none")
        before = service.scrape().answers(["samples"])["samples"]
        sending = producer.submit(feed.send, names)
        time.sleep(3)  # past the first use of the code for small batches
        yield _watch(service, "100 events/s")
        wanted = {"samples": before + sending.result()[-1].labels}
        service.follow(lambda scrape: scrape.answers(wanted) == wanted)


def _timed(
    command: Sequence[object], environment: dict[str, str] | None = None, folder: Path = ROOT
) -> tuple[Row, str]:
    """The median of several runs, after one that fills the caches."""
    first, output = run(command, environment, folder)
    usages = [run(command, environment, folder)[0] for _ in range(_TIMES)]
    row = {
        "wall s": statistics.median(usage.wall for usage in usages),
        "CPU s": statistics.median(usage.cpu for usage in usages),
        "first run s": first.wall,
        "peak MiB": max(usage.peak for usage in usages) / MIB,
    }
    return row, output


def _help(_: Bench) -> Iterator[Row]:
    yield _timed([*MONITOR, "--help"])[0]


def _replay(
    prefix: Sequence[str] = (), environment: dict[str, str] | None = None, folder: Path = ROOT
) -> Row:
    with files.written(_THOUSAND_ROWS, "csv", joined=False) as paths:
        row, output = _timed([*prefix, *files.replay(_THOUSAND_ROWS, paths)], environment, folder)
    oracle.check("monitor replay", files.answers(output), oracle.expected(_THOUSAND_ROWS))
    return row


def _read_only(_: Bench) -> Iterator[Row]:
    """From a copy of the package that cannot be written to, so its first run compiles."""
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        package = Path(name, "monitor")
        shutil.copytree(ROOT / "monitor", package, ignore=shutil.ignore_patterns("__pycache__"))
        run([sys.executable, "-m", "compileall", "-q", package])
        run(["chmod", "-R", "a-w", package])
        obeying = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
        row = _replay(obeying, {"XDG_CACHE_HOME": f"{name}/cache"}, Path(name))
        if any(package.rglob("*.nbc")):
            raise BenchmarkError("the copy of the package was writable after all")
    yield row


CASES = {
    "quiet": _quiet,
    "help": _help,
    "1000-rows": lambda _: [_replay()],
    "read-only": _read_only,
}
