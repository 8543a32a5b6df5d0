"""False incidents on healthy traffic."""

import itertools

import numpy as np

from benchmarks.alerts import worlds
from benchmarks.alerts.worlds import World

RATES = (0.1, 1, 10, 100, 1000)
DAYS = 20  # of each model, from its first event, so that learning counts too


def report(rng: np.random.Generator, rounds: int) -> None:
    laws = {
        "binary, 30% positive": [worlds.scores(0.3)],
        "binary, 0.5% positive": [worlds.scores(0.005)],
        "regression, heavy tails": [worlds.errors(tail) for tail in worlds.TAILS],
        "ranking": [worlds.lists(0.6), worlds.lists(0.08)],
    }
    shapes = itertools.cycle(worlds.SHAPES)
    print(f"| false incidents in {rounds * DAYS} days |", *(f"{rate:,}/s |" for rate in RATES))
    print("|---" * (len(RATES) + 1) + "|")
    raised = []
    for name, choices in laws.items():
        counts = []
        for rate in RATES:
            found = []
            for _ in range(rounds):
                world = World(rng, choices[rng.integers(len(choices))], rate, 100, next(shapes))
                world.run_days(DAYS)
                found += world.incidents()
            counts.append(sum(count for _, count in found))
            raised += [(name, rate, *incident) for incident in found]
        print(f"| {name} |", *(f"{count} |" for count in counts), flush=True)
    days = len(laws) * len(RATES) * rounds * DAYS
    total = sum(incident[-1] for incident in raised)
    print(f"\n{total} in {days:,} model-days: {100 * total / days:.2f} per 100")
    for incident in raised:
        print(" ", *incident)
