"""river's detectors and NannyML, at their defaults."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from river.drift import ADWIN, PageHinkley

from benchmarks.alerts import worlds
from benchmarks.alerts.quick import ERROR_RATES
from benchmarks.alerts.worlds import STEPS_A_DAY, World
from monitor.core.columns import Array

_RATE = 0.1
_DAYS = 20
_CHUNK = 864  # a tenth of one day's reference, as NannyML chooses by default


def nannyml(
    python: Path,
    kind: str,
    jobs: Sequence[tuple[pl.DataFrame, pl.DataFrame]],
    chunk: int,
    metrics: Sequence[str],
) -> list[Any]:
    """For each reference and analysis: each metric's `value` and `alert` by chunk."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for index, frames in enumerate(jobs):
            for period, frame in zip(("reference", "analysis"), frames, strict=True):
                frame.select("score", "prediction", "label").write_csv(
                    folder / f"{index}.{period}.csv"
                )
        script = Path(__file__).with_name("nannyml_peer.py")
        subprocess.run([python, "-P", script, folder, kind, str(chunk), *metrics], check=True)
        return [json.loads((folder / f"{index}.json").read_text()) for index in range(len(jobs))]


def _mistakes(rng: np.random.Generator, world: World, days: int) -> Array:
    counts = world.draw(days * STEPS_A_DAY).sum(axis=1)
    return np.concatenate([rng.permutation(np.repeat([0, 0, 1, 1], step)) for step in counts])


def _frame(rng: np.random.Generator, wrong: Array) -> pl.DataFrame:
    label = rng.integers(0, 2, len(wrong))
    return pl.DataFrame(
        {"score": (label ^ wrong) * 1.0, "prediction": label ^ wrong, "label": label}
    )


def _onsets(alerts: Sequence[bool]) -> int:
    return int((np.diff(np.array(alerts, int), prepend=0) > 0).sum())


def report(rng: np.random.Generator, rounds: int, python: Path | None) -> None:
    """Each peer watches the pooled error rate only, so it has the fewest chances to be wrong."""
    law, shapes = worlds.mistakes(0.1), list(worlds.SHAPES)
    print(f"| false incidents per 100 days at {_RATE}/s | flat days | daily cycle |\n|---|---|---|")
    streams = [
        [
            _mistakes(
                rng, World(rng, law, _RATE, 10, shapes[turn % 3] if cycle else None), _DAYS + 1
            )
            for turn in range(rounds)
        ]
        for cycle in (False, True)
    ]
    scale = 100 / (rounds * _DAYS)
    for peer in (ADWIN, PageHinkley):
        alarms = [0, 0]
        for index, group in enumerate(streams):
            for stream in group:
                detector = peer()
                for seen, wrong in enumerate(stream.tolist()):
                    detector.update(wrong)
                    alarms[index] += detector.drift_detected and seen >= 10 * _CHUNK
        print(f"| {peer.__name__} |", *(f"{count * scale:.1f} |" for count in alarms))
    if python is None:
        return

    day = 10 * _CHUNK
    changed = [
        (rng.random(4 * day) < np.repeat([0.1, rate], [day, 3 * day])).astype(int)
        for rate in ERROR_RATES
        for _ in range(rounds)
    ]
    frames = [_frame(rng, wrong) for wrong in (*streams[0], *streams[1], *changed)]
    answers = nannyml(
        python, "realised", [(f[:day], f[day:]) for f in frames], _CHUNK, ["accuracy"]
    )
    alerts = [answer["accuracy"]["alert"] for answer in answers]
    flat, cyclic, *caught = (alerts[i : i + rounds] for i in range(0, len(alerts), rounds))
    print("| NannyML |", *(f"{sum(map(_onsets, group)) * scale:.1f} |" for group in (flat, cyclic)))
    delays = [
        np.mean([([*each, True].index(True) + 1) * _CHUNK for each in group]) for group in caught
    ]
    print("\nNannyML: labels to 13%, 20%, 50%:", *(f"{delay:,.0f}" for delay in delays))
