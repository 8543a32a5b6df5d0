"""What the service holds. "Own" memory leaves out mapped files, which the kernel can take back."""

import time
from collections.abc import Iterator

import numpy as np
import polars as pl

from benchmarks.harness import encoding, oracle, product, topics, traffic
from benchmarks.harness.bench import Bench, Rate, Row, monitor
from benchmarks.harness.process import MIB
from benchmarks.harness.product import Scrape
from benchmarks.harness.scenario import Scenario
from benchmarks.harness.topics import Loaded


def _drained(bench: Bench, loaded: Loaded, **settings: object) -> tuple[int, int, Scrape]:
    """Own memory once all is read, the size of the state after an exit, and the last scrape."""

    def measure() -> tuple[int, int, Scrape]:
        config = bench.config(loaded.scenario, loaded.topics, **settings)
        with product.service(config) as service, service:
            scrape, own = service.drain(loaded), service.child.memory()
            service.stop()
            return own, product.disk(service.state), scrape

    return product.warm(measure)


def _waiting(scrape: Scrape) -> float:
    return scrape.total("monitor_waiting", stream="predictions")


def _held(bench: Bench) -> Iterator[Row]:
    """The growth over a process that has read next to nothing, so buffers and windows count too."""
    scenario = bench.scaled(Scenario(10_000_000, wait="30d", labelled=False))
    loaded, at_rest = bench.load(scenario), _drained(bench, bench.load(scenario.least))[0]
    for title, checkpoint in (("defaults", {}), ("all in memory", product.NEVER_CHECKPOINT)):
        own, disk, scrape = _drained(bench, loaded, checkpoint=checkpoint)
        oracle.check("monitor run", {"samples": _waiting(scrape)}, {"samples": scenario.events})
        yield {
            "settings": title,
            "predictions": scenario.events,
            "own MiB": own / MIB,
            "growth, bytes each": (own - at_rest) / scenario.events,
            "held, bytes each": scrape.total("monitor_held_bytes") / scenario.events,
            "disk, bytes each": disk / scenario.events,
        }


def _windows(bench: Bench) -> Iterator[Row]:
    """With so short a wait that the windows are nearly all of the state."""
    for events in (500_000, 2_000_000, 8_000_000):
        loaded = bench.load(bench.scaled(Scenario(events, wait="1m")))
        own, disk, _ = _drained(bench, loaded)
        yield {"events": loaded.messages, "own MiB": own / MIB, "state MiB": disk / MIB}


def _ninety_days(bench: Bench) -> Iterator[Row]:
    """The days pass in seconds, so fetches are small and checkpoints frequent."""
    loaded = bench.load(bench.scaled(Scenario(9_000_000, span="90d", wait="7d")))
    config = bench.config(loaded.scenario, loaded.topics, checkpoint={"every": "100ms"})
    config["kafka"] = config["kafka"] | {"max_partition_fetch_bytes": 250_000}
    readings = []
    with product.service(config) as service, service:

        def note(scrape: Scrape) -> bool:
            if lag := scrape.total("monitor_lag_records"):
                day = 90 * (1 - lag / loaded.messages)
                readings.append((day // 15, service.child.memory(), product.disk(service.state)))
            return product.has_read(scrape, loaded)

        service.follow(note, every=0.1)
        service.drain(loaded)
    frame = pl.DataFrame(readings, ["period", "own", "disk"], orient="row")
    for period, own, disk in frame.group_by("period").max().sort("period").iter_rows():
        days = f"{15 * period:.0f} to {15 * period + 15:.0f}"
        yield {"days": days, "most own MiB": own / MIB, "most disk MiB": disk / MIB}


def _slices(bench: Bench) -> Iterator[Row]:
    scenario = bench.scaled(Scenario(slices=1000))
    # Written anew, or the shortest window would have emptied by the last scrape.
    with topics.temporary(bench.kafka, scenario) as loaded:
        start_up = bench.median(lambda: monitor()(bench, bench.load(scenario.least))).cpu
        with product.service(bench.config(scenario, loaded.topics)) as service, service:
            series = service.drain(loaded).size
            rate = Rate(loaded.messages, service.stop(), start_up)
    yield {
        **rate.row(),
        "share of top rate": rate.gross / bench.top.gross,
        "and without start-up": rate.net / bench.top.net,
        "series": series,
        "longest scrape s": max(service.scrape_seconds),
    }


def _label_at_random(bench: Bench, loaded: Loaded, count: int) -> None:
    random, writer = np.random.default_rng(1), topics.Writer(bench.kafka, loaded.scenario)
    chosen = random.choice(loaded.scenario.predictions, count, replace=False)
    for numbers in np.array_split(chosen, count // 100_000 + 1):
        frame = pl.DataFrame({"id": traffic.ids(numbers), "label": numbers % 2, "timestamp": 0})
        bodies = encoding.bodies(loaded.scenario, "feedback", frame)
        writer.write(loaded.topics["feedback"], zip(bodies, *frame[:, [0, 2]], strict=True))
    writer.flush()


def _many_waiting(bench: Bench) -> Iterator[Row]:
    """Read the predictions and exit; time a restart; then read labels for a tenth of them."""
    scenario = bench.scaled(Scenario(100_000_000, wait="30d", labelled=False, codec="lz4"))
    held, labels = scenario.predictions, scenario.predictions // 10
    with (
        topics.temporary(bench.kafka, scenario) as loaded,
        product.service(bench.config(scenario, loaded.topics)) as service,
    ):
        with service:
            service.drain(loaded)
            filling = service.stop()
        disk, began = product.disk(service.state), time.monotonic()
        with service:
            service.follow(lambda s: s.total("monitor_ready") and _waiting(s) == held, every=0.1)
            restart, idle = time.monotonic() - began, service.stop()
        _label_at_random(bench, loaded, labels)
        with service:
            scrape = service.follow(lambda s: s.total("monitor_events_total") >= labels)
            oracle.check("monitor run", scrape.answers(["samples"]), {"samples": labels})
            rate = Rate(labels, service.stop(), idle.cpu)
    yield {
        "waiting": held,
        "peak own MiB": max(filling.peak_own, rate.usage.peak_own) / MIB,
        "disk, bytes each": disk / held,
        "predictions/CPU s": held / filling.cpu,
        "labels/CPU s": rate.gross,
        "without start-up": rate.net,
        "share of top rate": rate.net / bench.top.net,
        "restart s": restart,
    }


CASES = {
    "held": _held,
    "windows": _windows,
    "90-days": _ninety_days,
    "1000-slices": _slices,
    "100-million-waiting": _many_waiting,
}
