"""`python -m benchmarks.alerts [PART...]`"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.alerts import peers, quick, quiet, replayed, speed

parser = argparse.ArgumentParser(prog="python -m benchmarks.alerts")
parser.add_argument("parts", nargs="*", help="the parts to run; all by default")
parser.add_argument("--seed", type=int, default=2028)
parser.add_argument("--nannyml", type=Path, help="the Python of an environment that has NannyML")
parser.add_argument("--census", type=Path, help="NannyML's census employment data, as one CSV")
given = parser.parse_args()

PARTS = {
    "quiet": lambda rng: quiet.report(rng, rounds=6),
    "steps": lambda rng: quick.report_steps(rng, rounds=100),
    "changes": lambda rng: quick.report_others(rng, rounds=12),
    "decay": lambda rng: quick.report_decay(rng, rounds=12),
    "peers": lambda rng: peers.report(rng, 6, given.nannyml),
    "estimates": lambda rng: replayed.report_estimates(rng, given.census, given.nannyml),
    "census": lambda _: given.census and replayed.report_census(given.census, given.nannyml),
    "speed": lambda _: speed.report(),
    "replay": lambda _: speed.report_replay(),
}
if unknown := set(given.parts) - set(PARTS):
    parser.error(f"unknown part {min(unknown)}; choose from {', '.join(PARTS)}")
for index, (name, run) in enumerate(PARTS.items()):
    if name in given.parts or not given.parts:
        print(f"\n## {name}\n", flush=True)
        run(np.random.default_rng([given.seed, index]))
