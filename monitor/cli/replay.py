"""`monitor replay`."""

import sys
from collections.abc import Iterable
from pathlib import Path

import click

from monitor.cli.inputs import config_of, input_options, span_of
from monitor.cli.options import duration_option
from monitor.core.snapshot import ModelSnapshot
from monitor.export.reports import FORMATS


@click.command("replay")
@input_options
@duration_option("--every", "Report once for each period of this length.")
@click.option(
    "--by",
    type=click.Choice(["event-time", "prediction-time"]),
    default="event-time",
    show_default=True,
    help="With --every: what was known by each period's end, or how good its predictions were.",
)
@click.option(
    "--pairs",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the joined pairs to this .parquet or .jsonl file, in place of a report.",
)
@click.option("--save-state", is_flag=True, help="Store the result for `run` to carry on from.")
@click.option("--format", "format_name", type=click.Choice(FORMATS), default="table")
def command(
    config_path: Path | None,
    task: str | None,
    predictions: tuple[str, ...],
    feedback: tuple[str, ...],
    outcomes: list[tuple[str, str]],
    model_name: str | None,
    start: int | None,
    end: int | None,
    where: list[tuple[str, str]],
    pairs: Path | None,
    every: int | None,
    by: str,
    complete: bool,
    save_state: bool,
    format_name: str,
) -> None:
    """Run the engine on files or the archive, and print the result."""
    if every == 0:
        raise click.UsageError("--every needs a length above zero, such as 1d")
    if by == "prediction-time" and not every:
        raise click.UsageError("--by prediction-time needs --every, such as --every 1d")
    if by == "prediction-time" and format_name == "incidents":
        raise click.UsageError("--format incidents follows event time; leave out --by")
    if save_state and (task or every or complete):
        raise click.UsageError("--save-state needs -c FILE, and takes no --every or --complete")
    if save_state and (not predictions or where or pairs or (start, end) != (None, None)):
        raise click.UsageError("--save-state needs files, and no --from, --to, --where or --pairs")
    if pairs and every:
        raise click.UsageError("--pairs takes no --every")
    config = config_of(config_path, task, model_name, outcomes)

    from monitor.export.left_out import left_out_sentences
    from monitor.export.reports import open_report
    from monitor.replay import Files, replay
    from monitor.replay.selection import Selection

    files = Files(predictions, feedback, outcomes)
    selection = Selection(*span_of(start, end), tuple(where))
    model = config.model(model_name)
    if pairs:
        from monitor.replay.pairs_file import write_pairs

        count = write_pairs(config, model, files, selection, complete, pairs)
        click.echo(f"Wrote {count:,} pairs to {pairs}.", err=True)
        return
    report = open_report(format_name, sys.stdout, every)
    steps: Iterable[tuple[int | None, ModelSnapshot]]
    if save_state:
        from monitor.live import first_state

        steps = [(None, first_state.save_state(config, model, files))]
    else:
        steps = replay(config, model, files, every, by != "event-time", complete, selection)
    left_out: list[str] = []
    for time, snapshot in steps:
        report.add([snapshot], time)
        left_out = left_out_sentences(snapshot)
    report.close()
    for sentence in left_out:
        click.echo(f"warning: {sentence}", err=True)
