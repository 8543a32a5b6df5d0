"""Other shapes of traffic, each against the confluent-kafka and river loop on the same topics."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from benchmarks.harness.bench import Bench, Rate, Row, monitor
from benchmarks.harness.peers import PEERS, RIVER, Peer
from benchmarks.harness.process import MIB
from benchmarks.harness.scenario import Scenario

_NO_AUC = {"the loop without AUC": replace(RIVER, skips=("roc_auc",))}
# Faster loops that a case also races, each with the title of its row.
_LIGHTER = {
    "multiclass": _NO_AUC,
    "100-classes": _NO_AUC,
    "2-kb": {"the inline loop": PEERS["inline"]},
}
_USUAL = Scenario(1_000_000)
# Sized so that the loop takes three seconds or more.
SCENARIOS = {
    "binary": _USUAL,
    **{task: Scenario(4_000_000, task) for task in ("multiclass", "regression", "ranking")},
    "2-kb": Scenario(700_000, unused_fields=48),
    "batches-of-1": replace(_USUAL, batch=1),
    "batches-of-10": replace(_USUAL, batch=10),
    **{codec: replace(_USUAL, codec=codec) for codec in ("gzip", "snappy", "lz4", "zstd")},
    "200-partitions": replace(_USUAL, partitions=200),
    "50-models": Scenario(3_000_000, models=50),
    "100-classes": Scenario(600_000, "multiclass", classes=100),
    "100-items": Scenario(1_200_000, "ranking", items=100),
    "outcomes": replace(_USUAL, outcomes=True),
    "bad-messages": replace(_USUAL, bad_every=100),
    "pretty": replace(_USUAL, encoding="pretty"),
    "avro": Scenario(400_000, encoding="avro"),
    "protobuf": Scenario(400_000, encoding="protobuf"),
    "ten-times": Scenario(10 * Scenario.events),
}


def _row(bench: Bench, ours: Rate, theirs: Rate) -> Row:
    return {
        "events": ours.events,
        "events/CPU s": ours.gross,
        "without start-up": ours.net,
        "river loop": theirs.gross,
        "river without start-up": theirs.net,
        "monitor is": ours.gross / theirs.gross,
        "and without start-up": ours.net / theirs.net,
        "share of top rate": ours.net / bench.top.net,
        "peak MiB": ours.usage.peak / MIB,
    }


def _against_river(scenario: Scenario, lighter: dict[str, Peer], bench: Bench) -> Iterator[Row]:
    scenario = bench.scaled(scenario)
    contestants = [monitor(), RIVER, *lighter.values()]
    ours, theirs, *rates = bench.races(*((own, scenario) for own in contestants))
    yield _row(bench, ours, theirs)
    for title, rate in zip(lighter, rates, strict=True):
        yield {"case": title} | _row(bench, ours, rate)


def _features(bench: Bench) -> Iterator[Row]:
    """The river loop skips the features, as the first row does."""
    scenario = bench.scaled(replace(_USUAL, features=10))
    theirs = bench.race(RIVER, scenario)
    without = bench.race(monitor(features=[], alerts={"enabled": False}), scenario)
    watched = bench.race(monitor(), scenario)
    for title, rate in (("no features or alerts", without), ("10 features, alerts", watched)):
        yield {"watching": title, **_row(bench, rate, theirs), "share": rate.net / without.net}


CASES = {
    **{
        name: partial(_against_river, scenario, _LIGHTER.get(name, {}))
        for name, scenario in SCENARIOS.items()
    },
    "features": _features,
}
