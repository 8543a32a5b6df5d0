"""The product with its defaults against every peer, in events per CPU second."""

from collections.abc import Iterator
from functools import partial

from benchmarks.harness.bench import Bench, Rate, Row, monitor
from benchmarks.harness.peers import FEATURES, LIMIT, PEERS, Peer
from benchmarks.harness.process import MIB
from benchmarks.harness.scenario import Scenario

_WITH_FEATURES = {
    "40-features": Scenario(3_000_000, features=40),
    "200-features": Scenario(600_000, features=200),
    "nested-features": Scenario(2_000_000, features=40, feature_form="nested"),
    "text-features": Scenario(2_000_000, features=40, feature_form="text"),
}


def _row(title: str, rate: Rate, top: Rate) -> Row:
    ratios = {"monitor is": top.gross / rate.gross, "and without start-up": top.net / rate.net}
    return {"program": title, **rate.row(), **ratios}


def _product(bench: Bench) -> Iterator[Row]:
    yield _row("monitor run", bench.top, bench.top)


def _peer(peer: Peer, bench: Bench) -> Iterator[Row]:
    scenario = bench.scaled(Scenario(peer.most_events or Scenario.events))
    theirs, ours = bench.races((peer, scenario), (monitor(), bench.scaled(Scenario())))
    yield _row(peer.title, theirs, ours)


def _features(scenario: Scenario, bench: Bench) -> Iterator[Row]:
    """Every feature is watched, against the inline loop with a histogram of each."""
    scenario = bench.scaled(scenario)
    ours, theirs = bench.races((monitor(), scenario), (FEATURES, scenario))
    yield {
        "events": ours.events,
        "events/CPU s": ours.gross,
        "the loop": theirs.gross,
        "monitor is": ours.gross / theirs.gross,
        "and without start-up": ours.net / theirs.net,
        "peak MiB": ours.usage.peak / MIB,
    }


def _checkpoints(bench: Bench) -> Iterator[Row]:
    """On enough events for several checkpoints. The last one, at the exit, is counted too."""
    scenario = bench.scaled(Scenario(20_000_000))
    never, usual = (bench.race(monitor(checkpoints=on), scenario) for on in (False, True))
    for title, rate in (("never", never), ("every 10 s", usual)):
        yield {"checkpoints": title, **rate.row(), "cost %": 100 * (1 - rate.gross / never.gross)}


CASES = {
    "monitor": _product,
    **{name: partial(_peer, peer) for name, peer in {"limit": LIMIT, **PEERS}.items()},
    **{name: partial(_features, scenario) for name, scenario in _WITH_FEATURES.items()},
    "checkpoints": _checkpoints,
}
