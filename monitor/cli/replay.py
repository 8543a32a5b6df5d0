"""`monitor replay`."""

import sys
from collections.abc import Iterable
from pathlib import Path

import click

from monitor.catalogue.tasks import task_names
from monitor.cli.options import config_option, duration_option
from monitor.core.snapshot import ModelSnapshot
from monitor.export.reports import FORMATS

_FILE = click.Path(allow_dash=True)  # or a folder or a pattern


def _named_file(context: click.Context, option: click.Parameter, given: str) -> tuple[str, str]:
    name, equals, path = given.partition("=")
    if not (name and equals):
        raise click.BadParameter(f"expected NAME=FILE, not {given!r}")
    return name, str(_FILE.convert(path, option, context))


@click.command("replay")
@config_option(required=False)
@click.option(
    "--task",
    type=click.Choice(task_names()),
    help="Stands in for a config, when the fields have their usual names.",
)
@click.option(
    "--predictions",
    type=_FILE,
    multiple=True,
    required=True,
    help="JSON, CSV or Parquet: a file, folder or pattern; - is standard input. Repeatable.",
)
@click.option("--feedback", type=_FILE, multiple=True, help="The labels, if they are apart.")
@click.option(
    "--outcome",
    "outcomes",
    metavar="NAME=FILE",
    multiple=True,
    callback=lambda context, option, given: [_named_file(context, option, one) for one in given],
    help="A business stream.",
)
@click.option("--model", "model_name", metavar="NAME", help="Which model, if there are several.")
@duration_option("--every", "Report once for each period of this length.")
@click.option(
    "--by",
    type=click.Choice(["event-time", "prediction-time"]),
    default="event-time",
    show_default=True,
    help="With --every: what was known by each period's end, or how good its predictions were.",
)
@click.option("--complete", is_flag=True, help="End the waits still open at the newest event.")
@click.option("--save-state", is_flag=True, help="Store the result for `run` to carry on from.")
@click.option("--format", "format_name", type=click.Choice(FORMATS), default="table")
def command(
    config_path: Path | None,
    task: str | None,
    predictions: tuple[str, ...],
    feedback: tuple[str, ...],
    outcomes: list[tuple[str, str]],
    model_name: str | None,
    every: int | None,
    by: str,
    complete: bool,
    save_state: bool,
    format_name: str,
) -> None:
    """Run the engine on files, and print the result."""
    if (config_path is None) == (task is None):
        raise click.UsageError("give either -c FILE or --task TASK")
    if every == 0:
        raise click.UsageError("--every needs a length above zero, such as 1d")
    if by == "prediction-time" and not every:
        raise click.UsageError("--by prediction-time needs --every, such as --every 1d")
    if by == "prediction-time" and format_name == "incidents":
        raise click.UsageError("--format incidents follows event time; leave out --by")
    if save_state and (task or every or complete):
        raise click.UsageError("--save-state needs -c FILE, and takes no --every or --complete")

    from monitor.config import load_config, parse_config
    from monitor.export.left_out import left_out_sentences
    from monitor.export.reports import open_report
    from monitor.replay import Files, replay

    if config_path:
        config = load_config(config_path)
    else:
        config = parse_config({"models": [{"name": model_name or "model", "task": task}]})
    files = Files(predictions, feedback, outcomes)
    report = open_report(format_name, sys.stdout, every)
    model = config.model(model_name)
    steps: Iterable[tuple[int | None, ModelSnapshot]]
    if save_state:
        from monitor.live import first_state

        steps = [(None, first_state.save_state(config, model, files))]
    else:
        steps = replay(config, model, files, every, by != "event-time", complete)
    left_out: list[str] = []
    for time, snapshot in steps:
        report.add([snapshot], time)
        left_out = left_out_sentences(snapshot)
    report.close()
    for sentence in left_out:
        click.echo(f"warning: {sentence}", err=True)
