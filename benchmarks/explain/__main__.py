"""`python -m benchmarks.explain [STREAM.parquet ...]`."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
import polars as pl

from benchmarks.explain import planting
from benchmarks.explain.planting import DAY, FAULTS, Stream
from monitor.config import parse_config
from monitor.core.times import SECOND
from monitor.explain import Question, explain
from monitor.explain.explanation import Group
from monitor.replay import Files

NORMAL_DAYS = 56
_SAME = 0.5  # a group is the planted one if they share this much of the rows in either


def groups(stream: Stream, rows: pl.DataFrame, start: int) -> Sequence[Group]:
    config = parse_config({"models": [stream.model()]})
    with tempfile.TemporaryDirectory() as folder:
        rows.write_parquet(path := Path(folder, "rows.parquet"))
        return explain(config, config.models[0], Files([path]), Question(start * SECOND)).groups


def trial(stream: Stream, fault: str | None, days: int, random: np.random.Generator) -> str:
    """What came first: the planted group (`right`), another (`wrong`), or `nothing`."""
    times = stream.rows["timestamp"].to_numpy()
    start = int(random.integers(times.min() + NORMAL_DAYS * DAY, times.max() - days * DAY))
    rows = stream.rows.filter((times >= start - NORMAL_DAYS * DAY) & (times < start + days * DAY))
    during, outputs = rows["timestamp"].to_numpy() >= start, rows["healthy"].to_numpy()
    planted = np.zeros(len(rows), np.bool_)
    if fault:
        where = planting.random_group(stream, rows.filter(during), random)
        planted = planting.members(rows, where) & during
        outputs = np.where(planted, planting.broken(stream, outputs, fault, random), outputs)
    rows = rows.select("timestamp", "label", *stream.fields, pl.Series(stream.output, outputs))
    if not (found := groups(stream, rows, start)):
        return "nothing"
    first = planting.members(rows, found[0].where) & during
    return "right" if (first & planted).sum() >= _SAME * (first | planted).sum() else "wrong"


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--runs", default=50, help="For each stream and fault.")
@click.option("--days", default=21, help="How long a fault lasts.")
@click.option("--seed", default=0)
def main(paths: Sequence[Path], runs: int, days: int, seed: int) -> None:
    """Plant faults in real streams, or with no paths in simulated ones.

    A stream has `timestamp` in seconds, `label`, the output as `healthy`, and fields. Beside each
    Parquet file, a JSON file gives its `task`, `features` and `segments`.
    """
    streams = [Stream.read(path) for path in paths] or [
        planting.simulated(task, 100_000, 200) for task in ("binary", "regression")
    ]
    click.echo(f"| stream | {' | '.join(f'{f}: right, wrong' for f in FAULTS)} | false causes |")
    click.echo("|---" * (len(FAULTS) + 2) + "|")
    for stream in streams:
        cells = []
        for number, fault in enumerate((*FAULTS, None)):
            dice = (np.random.default_rng([seed, number, run]) for run in range(runs))
            results = [trial(stream, fault, days, random) for random in dice]
            shown = ("right", "wrong") if fault else ("wrong",)
            cells.append(", ".join(f"{results.count(result) / runs:.0%}" for result in shown))
        click.echo(f"| {stream.name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
