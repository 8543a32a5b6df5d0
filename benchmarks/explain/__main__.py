"""`python -m benchmarks.explain [STREAM.parquet ...]`."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
import polars as pl

from benchmarks.explain import planting
from benchmarks.explain.planting import DAY, FAULTS, RELABELLED, Stream
from monitor.config import parse_config
from monitor.core.times import SECOND
from monitor.explain import Question, explain
from monitor.explain.explanation import Group
from monitor.replay import Files

NORMAL_DAYS = 56
_SAME = 0.5  # a group is the planted one if they share this much of the rows in either
# The oracle knows the group, and each pair's loss without the fault. It needs one paired test, at
# the 5% level, to show that the fault raised the loss.
_ORACLE = 1.645


def groups(stream: Stream, rows: pl.DataFrame, start: int) -> Sequence[Group]:
    config = parse_config({"models": [stream.model()]})
    with tempfile.TemporaryDirectory() as folder:
        rows.write_parquet(path := Path(folder, "rows.parquet"))
        return explain(config, config.models[0], Files([path]), Question(start * SECOND)).groups


def trial(stream: Stream, fault: str | None, days: int, random: np.random.Generator) -> set[str]:
    """What came first: the planted group (`right`), another (`wrong`), or nothing.

    The result also has `oracle` if the fault's harm can be shown at all.
    """
    times = stream.rows["timestamp"].to_numpy()
    start = int(random.integers(times.min() + NORMAL_DAYS * DAY, times.max() - days * DAY))
    rows = stream.rows.filter((times >= start - NORMAL_DAYS * DAY) & (times < start + days * DAY))
    during = rows["timestamp"].to_numpy() >= start
    healthy = {name: rows[name].to_numpy() for name in ("healthy", "label")}
    planted, served = np.zeros(len(rows), np.bool_), dict(healthy)
    if fault:
        where = planting.random_group(stream, rows.filter(during), random)
        planted = planting.members(rows, where) & during
        name, how = ("label", "inverted") if fault == RELABELLED else ("healthy", fault)
        served[name] = np.where(
            planted, planting.broken(stream, served[name], how, random), served[name]
        )
    harm = (stream.loss(*served.values()) - stream.loss(*healthy.values()))[planted]
    result = {"oracle"} if harm.sum() > _ORACLE * np.sqrt(harm @ harm) else set()
    rows = rows.with_columns(label=served["label"], **{stream.output: served["healthy"]})
    if found := groups(
        stream, rows.select("timestamp", "label", *stream.fields, stream.output), start
    ):
        first = planting.members(rows, found[0].where) & during
        same = (first & planted).sum() >= _SAME * (first | planted).sum()
        result.add("right" if same else "wrong")
    return result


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
    cases = [*FAULTS, None, RELABELLED]
    heads = [f"{fault}: right, wrong, oracle" if fault else "false causes" for fault in cases]
    click.echo(f"| stream | {' | '.join(heads)} |\n{'|---' * (len(cases) + 1)}|")
    for stream in streams:
        cells = []
        for number, fault in enumerate(cases):
            dice = (np.random.default_rng([seed, number, run]) for run in range(runs))
            results = Counter(
                word for random in dice for word in trial(stream, fault, days, random)
            )
            shown = ("right", "wrong", "oracle") if fault else ("wrong",)
            cells.append(", ".join(f"{results[word] / runs:.0%}" for word in shown))
        click.echo(f"| {stream.name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
