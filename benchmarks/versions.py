"""False verdicts and the coverage of differences, when real traffic is split between equals.

The file is Parquet with a row for each prediction: `timestamp` and `labelled_at` in epoch seconds,
`label`, and the outputs of two models. Each run takes a random week of it.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from monitor.config import parse_model
from monitor.config.kinds import Kind
from monitor.core.columns import Array
from monitor.core.events import FEEDBACK, PAIRS, PREDICTIONS
from monitor.core.snapshot import Sample
from monitor.core.times import DAY, FOREVER, SECOND, parse_duration
from monitor.decode import Decoder
from monitor.engine import Engine
from monitor.metrics import compare, evaluate
from monitor.metrics.intervals import ends, student
from monitor.metrics.versions.contest import Contest

Random = np.random.Generator
Design = Callable[[pl.DataFrame, Random], pl.DataFrame]
_WEEK = 7 * DAY // SECOND


def _deal(rows: pl.DataFrame, canary: Array) -> pl.DataFrame:
    return rows.with_columns(version=pl.Series(np.where(canary, "b", "a")))


def at_random(rows: pl.DataFrame, rng: Random) -> pl.DataFrame:
    return _deal(rows, rng.random(len(rows)) < 0.5)


def ramp(rows: pl.DataFrame, rng: Random) -> pl.DataFrame:
    shares = np.array([0, 0.1, 0.5, 0.9])[np.arange(len(rows)) * 4 // len(rows)]
    return _deal(rows, rng.random(len(rows)) < shares)


def by_unit(rows: pl.DataFrame, rng: Random) -> pl.DataFrame:
    units = rows["unit"].rank("dense").to_numpy()
    return _deal(rows, (rng.random(len(rows) + 1) < 0.5)[units])


def by_slice(rows: pl.DataFrame, rng: Random) -> pl.DataFrame:
    """The canary gets more of the slices with the larger errors."""
    error = (pl.col("output") - pl.col("label")).abs()
    hard = rows.select(error.mean().over("slice") > error.mean()).to_series().to_numpy()
    return _deal(rows, rng.random(len(rows)) < np.where(hard, 0.7, 0.1))


def shadow(rows: pl.DataFrame, rng: Random) -> pl.DataFrame:
    """Both predict every id, and a coin gives each the output of one of the two models."""
    heads = pl.Series(rng.random(len(rows)) < 0.5)
    sides = (
        rows.with_columns(
            version=pl.lit(version), output=pl.when(side).then("output").otherwise("other")
        )
        for version, side in (("a", heads), ("b", ~heads))
    )
    return pl.concat(sides).sort("timestamp")


DESIGNS: dict[str, tuple[Design, dict[str, object]]] = {
    "random": (at_random, {}),
    "ramp": (ramp, {}),
    "shadow": (shadow, {"shadow": ["b"]}),
    "units": (by_unit, {"unit": "unit"}),
    "units-unnamed": (by_unit, {}),
    "slices": (by_slice, {"segments": ["slice"]}),
    "slices-unnamed": (by_slice, {}),
}


def looks(
    rows: pl.DataFrame, task: str, times: Iterable[int], **settings: object
) -> Iterator[Engine]:
    """The engine at each of these times, in epoch seconds."""
    shared = {"name": "m", "task": task, "feedback": {}, "wait": "1d", "windows": []}
    model = parse_model({**shared, "baseline": "a", "alerts": {"enabled": False}, **settings})
    output = "score" if model.spec.has_positive_class else "prediction"
    labels = rows.unique("id").select("id", "label", timestamp="labelled_at")
    frames = {PREDICTIONS: rows.drop("label").rename({"output": output}), FEEDBACK: labels}
    batches = {
        label: Decoder(None, [(model, label, stream)], from_files=True).decode_frame(
            frames[label], FOREVER, str
        )[0]
        for label, stream in model.streams
    }
    engine, last = Engine(model), 0
    for time in (int(seconds) * SECOND for seconds in times):
        for label, batch in batches.items():
            new = np.flatnonzero((batch.events.times > last) & (batch.events.times <= time))
            engine.add(label, replace(batch, events=batch.events[new]))
        engine.advance(last := time)
        yield engine


def _pooled(engine: Engine) -> dict[str, float]:
    samples = evaluate(engine.model, engine.aggregates.stats, engine.watermark)
    return {name: value for name, labels, value in samples if "version" not in labels}


def _holds(samples: dict[str, float], truths: dict[str, float]) -> Iterator[tuple[str, bool]]:
    """An end that is absent claims nothing."""
    for name, truth in truths.items():
        lower, upper = samples.get(f"{name}_lower", -np.inf), samples.get(f"{name}_upper", np.inf)
        if np.isfinite(lower) or np.isfinite(upper):
            yield name, lower <= truth <= upper


def _week(rows: pl.DataFrame, rng: Random) -> pl.DataFrame:
    starts = rows.filter(pl.col("timestamp") < pl.col("timestamp").max() - _WEEK)["timestamp"]
    start = rng.choice(starts.to_numpy())
    return rows.filter(pl.col("timestamp").is_between(start, start + _WEEK))


@np.errstate(all="ignore")
def _room(engine: Engine) -> float:
    """The share by which the pairs may grow before any verdict is within reach.

    No bar is under three standard errors, and pairs that grow by a share s move a difference by
    about the root of s. This allows five times that.
    """
    contest = Contest(engine.aggregates.stats, Kind(PAIRS))
    if len(contest.counts) < 2 or not (matchup := contest.matchup("b", "a")).pairs():
        return 0
    furthest = 0.0
    for gap in matchup.gaps(contest.metrics, [0]).values():
        value, lower, upper = ends(gap.measured)
        errors = np.abs(value / (value - np.where(value > 0, lower, upper))) * student(gap.freedom)
        furthest = np.nanmax(errors, initial=furthest)
    return max(3 - furthest, 0) ** 2 / 25


def equals(
    rows: pl.DataFrame, task: str, design: str, every: int, rng: Random
) -> Iterator[tuple[str, bool]]:
    """One week of two equal versions. Looks that cannot find a verdict are skipped."""
    deal, settings = DESIGNS[design]
    week = deal(_week(rows, rng), rng)
    due, room = np.sort(-(-week["labelled_at"].to_numpy() // every) * every), 0.0

    def times() -> Iterator[int]:
        labels = 0
        while labels < len(due):
            yield (time := due[min(int(labels * (1 + room)), len(due) - 1)])
            labels = int(due.searchsorted(time, "right"))

    seen: set[float] = set()
    samples: list[Sample] = []
    for engine in looks(week, task, times(), **settings):
        samples = compare(engine.aggregates.stats).samples
        seen |= {value for name, _, value in samples if name == "model_verdict"}
        room = _room(engine)
    yield "weeks with a false winner", 1 in seen
    yield "weeks with a false verdict either way", bool(seen - {0})
    found = {name: value for name, _, value in samples}
    for _, held in _holds(found, {name: 0 for name in found if name.endswith("_difference")}):
        yield "differences whose interval holds 0", held


def sampled_units(
    rows: pl.DataFrame, task: str, truths: dict[str, float], rng: Random
) -> Iterator[tuple[str, bool]]:
    """Intervals from 100 units drawn with replacement, against the value of the whole file."""
    drawn = pl.DataFrame({"unit": rng.choice(rows["unit"].unique().sort().to_numpy(), 100)})
    some = drawn.with_row_index("draw").join(rows, on="unit").drop("id").with_row_index("id")
    for name, settings in (("with", {"unit": "draw"}), ("without", {})):
        (engine,) = looks(some, task, some["labelled_at"].top_k(1).to_numpy(), **settings)
        yield from (
            (f"intervals {name} `unit`", held) for _, held in _holds(_pooled(engine), truths)
        )


def late_labels(rows: pl.DataFrame, task: str, rng: Random) -> Iterator[tuple[str, bool]]:
    """Part of a week in which the lower half of the labels is made up to four days later."""
    week = _week(rows, rng)
    late = (pl.col("label") <= pl.col("label").median()) & (pl.col("label") < pl.col("label").max())
    delays = pl.Series(rng.integers(0, 4 * DAY // SECOND, len(week)))
    week = week.with_columns(labelled_at=pl.col("labelled_at") + late * delays)
    now = week["timestamp"][int(rng.integers(len(week) // 7, len(week)))]
    week, times = week.filter(pl.col("timestamp") <= now), np.array([now, now + _WEEK])
    young, final = map(_pooled, looks(week, task, times, wait="5d"))
    truths = {name: value for name, value in final.items() if f"{name}_lower" in final}
    yield from (("intervals that hold the final value", held) for _, held in _holds(young, truths))
    yield from (("intervals with both ends", f"{name}_upper" in young) for name in truths)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--task", choices=["binary", "regression"], required=True)
    parser.add_argument("--outputs", nargs=2, required=True, help="the columns of two models")
    parser.add_argument("--unit", nargs="+", default=["timestamp"], help="columns that name a unit")
    parser.add_argument("--slice", default="label", help="a column to slice by")
    parser.add_argument("--cases", nargs="+", default=[*DESIGNS, "sampled-units", "late-labels"])
    parser.add_argument("--every", default="1m", help="how often the verdicts are read")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    rows = pl.read_parquet(given.file).select(
        pl.col("timestamp", "labelled_at").cast(pl.Int64),
        "label",
        output=given.outputs[0],
        other=given.outputs[1],
        unit=pl.concat_str(given.unit, separator="/"),
        slice=given.slice,
    )
    rows = rows.sort("timestamp").with_row_index("id")
    (engine,) = looks(rows, given.task, rows["labelled_at"].top_k(1).to_numpy())
    truths, every = _pooled(engine), parse_duration(given.every) // SECOND
    for case in given.cases:
        rng, found = np.random.default_rng(given.seed), defaultdict(list)
        for _ in range(given.runs):
            if case == "sampled-units":
                results = sampled_units(rows, given.task, truths, rng)
            elif case == "late-labels":
                results = late_labels(rows, given.task, rng)
            else:
                results = equals(rows, given.task, case, every, rng)
            for what, result in results:
                found[what].append(result)
        for what, own in found.items():
            print(f"{case:16}{what:40}{np.mean(own):7.1%} of {len(own)}", flush=True)


if __name__ == "__main__":
    main()
