"""The wall-clock rate of a backlog on one core, and on all that the machine has."""

import os
from collections.abc import Iterator
from functools import partial

from benchmarks.harness.bench import Bench, Row, monitor
from benchmarks.harness.scenario import Scenario


def _backlog(scenario: Scenario, bench: Bench) -> Iterator[Row]:
    """The broker is started first, so it keeps every core. Start-up is left out of the rates."""
    scenario, run, every = bench.scaled(scenario), monitor(), os.sched_getaffinity(0)
    small, full, rates = bench.load(scenario.least), bench.load(scenario), []
    for allowed in ({min(every)}, every):
        os.sched_setaffinity(0, allowed)
        try:
            start_up, usage = (bench.median(partial(run, bench, own)) for own in (small, full))
        finally:
            os.sched_setaffinity(0, every)
        rates.append(full.messages / (usage.wall - start_up.wall))
        yield {
            "cores": len(allowed),
            "events/s": rates[-1],
            "against one core": rates[-1] / rates[0],
            "CPU s": usage.cpu,
        }


CASES = {
    "backlog": partial(_backlog, Scenario()),
    "backlog-with-features": partial(_backlog, Scenario(1_500_000, features=40)),
}
