"""How many labels it takes to catch a real change."""

from collections.abc import Callable

import numpy as np
from river.drift import ADWIN, PageHinkley

from benchmarks.alerts import oracle, worlds
from benchmarks.alerts.worlds import STEP, STEPS_A_DAY, Law, World
from monitor.core.columns import Array
from monitor.core.times import SECOND

ERROR_RATES = (0.13, 0.2, 0.5)
HEALTHY_DAYS = 30
_PATIENCE = 10 * STEPS_A_DAY


def _labels_until_caught(
    rng: np.random.Generator, world: World, change: Array, **labels: str
) -> float:
    """Infinite if never. The change comes at a random point of a step, after a healthy month."""
    world.run_days(HEALTHY_DAYS)
    if world.gauge("model_degraded", **labels):
        return np.inf
    part = rng.random()
    seen = part * world.run(1, change, part)
    for _ in range(_PATIENCE):
        if world.gauge("model_degraded", **labels):
            return seen
        seen += world.run(1, change)
    return np.inf


def _peer_delay(rng: np.random.Generator, detector: ADWIN | PageHinkley, rate: float) -> int:
    for wrong in (rng.random(10_000) < 0.1).tolist():
        detector.update(wrong)
    for seen, wrong in enumerate((rng.random(100_000) < rate).tolist(), 1):
        detector.update(wrong)
        if detector.drift_detected:
            return seen
    return 100_000


def report_steps(rng: np.random.Generator, rounds: int) -> None:
    print("| labels a second | errors, from 10% | labels | knowing CUSUM | allowed |")
    print("|---" * 5 + "|")
    law = worlds.mistakes(0.1)
    for rate in (0.1, 1, 10, 1000):
        for errors in ERROR_RATES:
            change = law.chances(np.array([errors / 0.1])) - law.chances(np.ones(1))
            delays = [
                _labels_until_caught(rng, World(rng, law, rate, 1, None), change, metric="accuracy")
                for _ in range(rounds)
            ]
            best = oracle.labels_needed(rng, 0.11, errors, rate * 100 * 86_400)
            figures = (np.mean(delays), best, 1.5 * best + rate * STEP / SECOND)
            print(f"| {rate:,} | {errors:.0%} |", *(f"{n:,.0f} |" for n in figures), flush=True)
    print()
    for peer in (ADWIN, PageHinkley):
        delays = [
            np.mean([_peer_delay(rng, peer(), e) for _ in range(rounds)]) for e in ERROR_RATES
        ]
        print(f"{peer.__name__}: labels to 13%, 20%, 50%:", *(f"{n:,.0f}" for n in delays))


def _auc(chances: Array) -> float:
    negatives, positives = chances.reshape(2, -1)
    return float(
        positives @ (negatives.cumsum() - negatives / 2) / positives.sum() / negatives.sum()
    )


def _blurred(world: World, law: Law) -> Array:
    """Shuffle some scores on each side of the threshold, until the AUC is 0.03 lower."""
    sides = world.chances.reshape(-1, 2, 2, 6)  # [slice, label, predicted class, level]
    levels = sides.sum(axis=1, keepdims=True)
    shuffled = sides.sum(axis=3, keepdims=True) * levels / levels.sum(axis=3, keepdims=True)
    change = shuffled.reshape(world.chances.shape) - world.chances
    drop = _auc(world.shares @ world.chances) - _auc(world.shares @ (world.chances + change))
    return change * 0.03 / drop


def _harder(factor: float) -> Callable[[World, Law], Array]:
    return lambda world, law: law.chances(world.hardness * factor) - world.chances


def _one_slice(world: World, law: Law) -> Array:
    """The tenth of 100 slices has 1.9% of the traffic. Its errors triple."""
    return _harder(3)(world, law) * (np.arange(100) == 9)[:, None]


def report_others(rng: np.random.Generator, rounds: int) -> None:
    in_slice = {"metric": "accuracy", "segment": "group", "slice": "s9"}
    changes = [
        ("AUC down 0.03, same accuracy", worlds.scores(0.3), _blurred, {"metric": "roc_auc"}),
        *(
            (f"MAE up 15%, {tail}", worlds.errors(tail), _harder(1.15), {"metric": "mae"})
            for tail in worlds.TAILS
        ),
        ("nDCG down 10% from 0.43", worlds.lists(0.6), _harder(0.9**-2), {"metric": "ndcg"}),
        ("nDCG down 10% from 0.06", worlds.lists(0.08), _harder(0.9**-2), {"metric": "ndcg"}),
        ("errors triple in a 2% slice", worlds.mistakes(0.1), _one_slice, in_slice),
    ]
    print("| change, at 1 label a second | flat days | daily cycle |\n|---|---|---|")
    for name, law, change, labels in changes:
        cells = []
        for shapes in ([None], list(worlds.SHAPES)):
            delays = []
            for turn in range(rounds):
                slices = 100 if "slice" in labels else 10
                world = World(rng, law, 1, slices, shapes[turn % len(shapes)])
                delays.append(_labels_until_caught(rng, world, change(world, law), **labels))
            cells.append(f"{np.isfinite(delays).sum()}/{rounds}, {np.median(delays):,.0f} |")
        print(f"| {name} |", *cells, flush=True)


def report_decay(rng: np.random.Generator, rounds: int) -> None:
    law = worlds.mistakes(0.1)
    for rate in (0.1, 10):
        for healthy in (0, HEALTHY_DAYS):
            days = []
            for turn in range(rounds):
                world = World(rng, law, rate, 10, [*worlds.SHAPES][turn % len(worlds.SHAPES)])
                world.run_days(healthy)
                change, day = _harder(1.5)(world, law), 0
                while day < 30 and not world.gauge("model_incidents", metric="accuracy"):
                    world.run(
                        STEPS_A_DAY, change, (day + np.arange(STEPS_A_DAY) / STEPS_A_DAY) / 30
                    )
                    day += 1
                days.append(day if world.gauge("model_incidents", metric="accuracy") else np.inf)
            print(
                f"errors up by half over 30 days, from day {healthy}, {rate}/s: caught "
                f"{np.isfinite(days).sum()}/{rounds}, on day {np.median(days):.0f} of it (median)"
            )
