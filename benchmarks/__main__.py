"""`python -m benchmarks`."""

import compileall
import contextlib
import signal
import sys
import time
from pathlib import Path

import click

from benchmarks.harness import report
from benchmarks.harness.bench import Bench, Row
from benchmarks.harness.process import ROOT, WORK, BenchmarkError
from benchmarks.suites import LONG, SUITES

_CASES = "\n\n".join(f"{suite}: {', '.join(cases)}" for suite, cases in SUITES.items())


@click.command(
    epilog=f"{_CASES}\n\nThese run only when named: {', '.join(LONG)}.",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
@click.option("--only", multiple=True, metavar="CASE", help="Run just this case. Repeat for more.")
@click.option("--scale", default=1.0, help="Multiplies the size of every input.")
@click.option("--repeat", default=1, help="Take the median of this many runs of each program.")
@click.option("--kafka", metavar="HOST:PORT", help="Use this broker, and start none.")
@click.option("--chart", type=Path, help="Only draw the saved main suite, to this SVG file.")
def main(
    suites: tuple[str, ...],
    only: tuple[str, ...],
    scale: float,
    repeat: int,
    kafka: str | None,
    chart: Path | None,
) -> None:
    """Measure speed and memory on simulated traffic. Needs Linux, Java 17 and Maven.

    Results, the peers' environments and the broker's data are kept in .bench/.
    """
    if chart:
        try:
            return report.chart(chart)
        except BenchmarkError as error:
            raise click.ClickException(str(error)) from None
    chosen = {
        suite: [name for name in SUITES[suite] if (name in only if only else name not in LONG)]
        for suite in suites or SUITES
    }
    if unknown := set(only).difference(*chosen.values()):
        raise click.UsageError(f"no case is named {', '.join(sorted(unknown))}; see --help")
    WORK.mkdir(exist_ok=True)
    compileall.compile_dir(
        ROOT / "monitor", quiet=1
    )  # as pip does, but not for an editable install
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the children are stopped too
    with contextlib.ExitStack() as stack:
        bench = Bench(stack, scale, repeat, kafka)
        failed = [name for suite, names in chosen.items() for name in _run(bench, suite, names)]
    if failed:
        raise click.ClickException(f"these cases failed: {', '.join(failed)}")
    return None


def _run(bench: Bench, suite: str, names: list[str]) -> list[str]:
    """Print and save a suite's results, and return the cases that failed."""
    rows: list[Row] = []
    failed = []
    for name in names:
        began = time.monotonic()
        try:
            rows += [{"case": name, **row} for row in SUITES[suite][name](bench)]
            report.save(suite, rows, bench.scale)
            click.echo(f"{suite} {name}: took {time.monotonic() - began:.0f} s", err=True)
        except BenchmarkError as error:
            failed.append(name)
            click.echo(f"{suite} {name}: {error}", err=True)
    if rows:
        click.echo(f"\n## {suite}\n\n{report.markdown(rows)}\n")
    return failed


main()
