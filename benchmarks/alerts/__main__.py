"""`python -m benchmarks.alerts [PART...]`"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.alerts import (
    flights,
    held_out,
    peers,
    quick,
    quiet,
    replayed,
    seasons,
    speed,
    streams,
)

SOURCES = {"flights": flights, "seasons": seasons, "held-out": held_out}

parser = argparse.ArgumentParser(prog="python -m benchmarks.alerts")
parser.add_argument("parts", nargs="*", help="the parts to run; all by default")
parser.add_argument("--seed", type=int, default=2028)
parser.add_argument("--nannyml", type=Path, help="the Python of an environment that has NannyML")
parser.add_argument("--census", type=Path, help="NannyML's census employment data, as one CSV")
parser.add_argument("--streams", type=Path, help="a folder of real streams; see streams.py")
parser.add_argument("--build", choices=SOURCES, default="flights", help="the streams otherwise")
parser.add_argument("--only", nargs="*", default=[], help="the streams to score; all by default")
parser.add_argument("--margins", nargs="*", type=float, default=[], help="for a trade-off curve")
given = parser.parse_args()


def real(_: np.random.Generator) -> None:
    folder = given.streams or Path(".bench", given.build)
    if not given.streams and not folder.exists():
        SOURCES[given.build].build(folder)
    streams.report(folder, given.only, given.seed, given.margins)


PARTS = {
    "quiet": lambda rng: quiet.report(rng, rounds=2),
    "steps": lambda rng: quick.report_steps(rng, rounds=12),
    "changes": lambda rng: quick.report_others(rng, rounds=3),
    "decay": lambda rng: quick.report_decay(rng, rounds=3),
    "peers": lambda rng: peers.report(rng, 6, given.nannyml),
    "estimates": lambda rng: replayed.report_estimates(rng, given.census, given.nannyml),
    "census": lambda _: given.census and replayed.report_census(given.census, given.nannyml),
    "speed": lambda _: speed.report(),
    "replay": lambda _: speed.report_replay(),
    "real": real,
}
if unknown := set(given.parts) - set(PARTS):
    parser.error(f"unknown part {min(unknown)}; choose from {', '.join(PARTS)}")
for index, (name, run) in enumerate(PARTS.items()):
    if name in given.parts or not given.parts:
        print(f"\n## {name}\n", flush=True)
        run(np.random.default_rng([given.seed, index]))
