"""Several workers against one process, on real Kafka and a real S3 server.

python -m benchmarks.cluster cost|state|failover|soak [--kafka HOST:PORT]
"""

import argparse
import contextlib
import json
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

from benchmarks.harness import oracle, product, topics
from benchmarks.harness.bench import Bench
from benchmarks.harness.process import MIB, WORK
from benchmarks.harness.product import Scrape, Service
from benchmarks.harness.scenario import Scenario
from benchmarks.harness.topics import Loaded
from monitor.cluster.internal_topics import TOPIC_SETTINGS
from monitor.sources.kafka import clients
from tests.cluster.chaos import chaos
from tests.services import wait_until
from tests.services.s3 import S3

TRAFFIC = {
    "busy": Scenario(80_000_000, partitions=8, span="20m", wait="2m"),
    # Few events in each step of time, so that what a shard pays for a step weighs the most.
    "sparse": Scenario(40_000_000, partitions=8),
}
WAITING = Scenario(10_000_000, labelled=False, span="1h")
_REST_SECONDS = 22  # two checkpoints


class Cost(NamedTuple):
    cpu: float  # of all the processes
    memory: int  # the most that any one has of its own


@contextlib.contextmanager
def workers(bench: Bench, config: dict[str, Any], count: int) -> Iterator[list[Service]]:
    """Workers that all get their shards at the same moment, so that none reads anything twice."""
    group = f"bench-{uuid.uuid4().hex}"
    own = {f"{group}-shuffle": config["cluster"]["shards"], f"{group}-summaries": 1}
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=WORK)))
        for topic, partitions in own.items():
            bench.kafka.create_topic(topic, partitions, TOPIC_SETTINGS)
        stack.callback(topics.delete, bench.kafka, {name: name for name in own})
        # A member that stops polling holds up the rebalance until it leaves.
        gate = clients.consumer(
            bench.kafka.settings,
            group_id=f"{group}-workers",
            partition_assignment_strategy=[StickyPartitionAssignor],
        )
        gate.subscribe([f"{group}-shuffle"])
        wait_until(lambda: gate.poll(1000) or gate.assignment())
        services = []
        for number in range(count):
            (folder / str(number)).mkdir()
            service = Service(config, folder / str(number))
            service.state = folder / "state"
            path = folder / str(number) / "config.yaml"
            settings = json.loads(path.read_text())
            settings["kafka"]["group_id"] = group
            path.write_text(
                json.dumps(settings | {"state": config.get("state", str(service.state))})
            )
            services.append(stack.enter_context(service))

        def joined() -> bool:
            [found] = bench.kafka.admin.describe_consumer_groups([f"{group}-workers"]).values()
            return len(found.result().members) == count + 1

        wait_until(joined, 280, 0.25)
        gate.close(autocommit=False)
        yield services


def report_of(services: list[Service], done: Callable[[Scrape], object]) -> tuple[Service, Scrape]:
    """The process that exports the models' series, once they meet the condition."""

    def find() -> Any:
        return next((s for s in services if s.scrape().total("monitor_model_info")), None)

    while True:
        reporter = wait_until(find, 600, 1)
        while (scrape := reporter.scrape()).total("monitor_model_info"):
            if done(scrape):
                return reporter, scrape
            time.sleep(0.5)


@contextlib.contextmanager
def started(bench: Bench, loaded: Loaded, count: int) -> Iterator[list[Service]]:
    """One process when `count` is 1, and else workers with a shard for each."""
    config = bench.config(loaded.scenario, loaded.topics)
    if count > 1:
        with workers(bench, config | {"cluster": {"shards": count}}, count) as services:
            yield services
    else:
        with product.service(config) as service, service:
            wait_until(lambda: service.scrape().size, 280)
            yield [service]


def drain(bench: Bench, loaded: Loaded, count: int) -> Cost:
    """From the end of the imports until the numbers are right."""
    with started(bench, loaded, count) as services:
        imports = sum(service.child.cpu() for service in services)
        _, scrape = report_of(services, lambda scrape: product.has_read(scrape, loaded))
        oracle.check(f"{count} workers", scrape.answers(loaded.answers), loaded.answers)
        cpu = sum(service.child.cpu() for service in services) - imports
        return Cost(cpu, max(service.child.memory() for service in services))


def cost(bench: Bench, options: argparse.Namespace) -> None:
    """CPU for each event. Warm-up is the CPU of the same processes on next to no input."""
    print("traffic  workers  ns/event  against one  least  most  with warm-up  largest worker MiB")
    for name in options.traffic:
        scenario = TRAFFIC[name].sized(options.events or TRAFFIC[name].events)
        small, full = bench.load(scenario.least), bench.load(scenario)
        counts = (1, *options.workers)
        idle = {n: product.warm(partial(drain, bench, small, n)).cpu for n in counts}
        rounds = [{n: drain(bench, full, n) for n in counts} for _ in range(options.repeat)]
        for count in counts:
            net = [own[count].cpu - idle[count] for own in rounds]
            ratios = [cpu / (own[1].cpu - idle[1]) for cpu, own in zip(net, rounds, strict=True)]
            gross = median(own[count].cpu / own[1].cpu for own in rounds)
            memory = median(own[count].memory for own in rounds) / MIB
            print(
                f"{name:7}  {count:7}  {median(net) / full.messages * 1e9:8.0f}  "
                f"{median(ratios):11.2f}  {min(ratios):5.2f}  {max(ratios):4.2f}  "
                f"{gross:12.2f}  {memory:18.0f}",
                flush=True,
            )


def state(bench: Bench, options: argparse.Namespace) -> None:
    """What the largest worker holds of predictions that all wait, once it is at rest."""
    loaded = bench.load(WAITING.sized(options.events or WAITING.events))
    print("workers  stored MiB  own memory MiB")
    for count in (1, *options.workers):
        with started(bench, loaded, count) as services:
            report_of(services, lambda scrape: product.has_read(scrape, loaded))
            time.sleep(_REST_SECONDS)
            memory = max(service.child.memory() for service in services)
            root = services[0].state
            folders = [root / "shards" / str(n) for n in range(count)] if count > 1 else [root]
            stored = max(map(product.disk, folders))
        print(f"{count:7}  {stored / MIB:10.0f}  {memory / MIB:14.0f}", flush=True)


def failover(bench: Bench, options: argparse.Namespace) -> None:
    """Three workers with the default session timeout lose the one that reports, then another."""
    loaded = bench.load(WAITING.sized(options.events or WAITING.events))
    with tempfile.TemporaryDirectory(dir=WORK) as folder, S3(Path(folder)) as s3:
        settings = s3.new_state() | {"cluster": {"shards": 6}}
        with workers(bench, bench.config(loaded.scenario, loaded.topics, **settings), 3) as alive:

            def served_after(moment: float) -> Service:
                return report_of(
                    alive,
                    lambda scrape: (
                        scrape.total("monitor_waiting") == loaded.messages
                        and scrape.total("monitor_clock_timestamp_seconds") > moment
                        and not scrape.total("monitor_shards_missing")
                    ),
                )[0]

            def stored_after(moment: float) -> bool:
                name = "monitor_checkpoint_timestamp_seconds"
                return all(worker.scrape().total(name) > moment for worker in alive)

            reporter = served_after(0)
            for role in ("the reporting worker", "another worker"):
                wait_until(lambda now=time.time(): stored_after(now), 120, 1)  # noqa: B008
                sizes = ", ".join(f"{worker.child.memory() / MIB:.0f}" for worker in alive)
                victim = next(w for w in alive if (w is reporter) == (len(alive) == 3))
                alive.remove(victim)
                victim.stop(checkpoint=False)
                killed = time.time()
                reporter = served_after(killed)
                print(
                    f"{loaded.messages:,} waiting in workers of {sizes} MiB; {role} killed; "
                    f"served again after {time.time() - killed:.1f} s",
                    flush=True,
                )


def soak(bench: Bench, options: argparse.Namespace) -> None:
    """The chaos test with other seeds. A run that differs raises, and leaves its logs."""
    for seed in range(options.first_seed, options.first_seed + options.runs):
        folder = Path(tempfile.mkdtemp(prefix=f"soak-{seed}-", dir=WORK))
        with S3(folder / "s3") as s3:
            began, pairs = time.monotonic(), chaos(bench.kafka, s3, folder, seed)
        shutil.rmtree(folder)
        print(
            f"seed {seed}: equal on {pairs:,} pairs, {time.monotonic() - began:.0f} s", flush=True
        )


def main() -> None:
    cases = {case.__name__: case for case in (cost, state, failover, soak)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=cases)
    parser.add_argument("--kafka", help="a broker to use instead of starting one")
    parser.add_argument("--events", type=int, help="in place of the usual number")
    parser.add_argument("--traffic", nargs="+", choices=TRAFFIC, default=TRAFFIC, help="cost")
    parser.add_argument("--workers", type=int, nargs="+", default=[2, 4, 8], help="cost, state")
    parser.add_argument("--repeat", type=int, default=3, help="cost: rounds to take the median of")
    parser.add_argument("--runs", type=int, default=20, help="soak")
    parser.add_argument("--first-seed", type=int, default=0, help="soak")
    options = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    with contextlib.ExitStack() as stack:
        cases[options.case](Bench(stack, address=options.kafka), options)


if __name__ == "__main__":
    main()
