"""The options of the commands that read files or the archive."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from monitor.catalogue.tasks import task_names
from monitor.cli.options import config_option, pairs_option
from monitor.core.times import FOREVER, NEVER, parse_instant

if TYPE_CHECKING:
    from monitor.config import Config

_FILE = click.Path(allow_dash=True)  # or a folder or a pattern
_WHEN = "A date or time in UTC, such as 2026-03-02T14:00, or how long ago, such as 6h."


def _named_file(context: click.Context, option: click.Parameter, given: str) -> tuple[str, str]:
    name, equals, path = given.partition("=")
    if not (name and equals):
        raise click.BadParameter(f"expected NAME=FILE, not {given!r}")
    return name, str(_FILE.convert(path, option, context))


_OPTIONS = (
    config_option(required=False),
    click.option(
        "--task",
        type=click.Choice(task_names()),
        help="Stands in for a config, when the fields have their usual names.",
    ),
    click.option(
        "--model", "model_name", metavar="NAME", help="Which model, if there are several."
    ),
    click.option(
        "--predictions",
        type=_FILE,
        multiple=True,
        help="JSON, CSV or Parquet: a file, folder or pattern; - is standard input. Repeatable. "
        "Without it, the config's archive is read.",
    ),
    click.option("--feedback", type=_FILE, multiple=True, help="The labels, if they are apart."),
    click.option(
        "--outcome",
        "outcomes",
        metavar="NAME=FILE",
        multiple=True,
        callback=lambda context, option, given: [_named_file(context, option, g) for g in given],
        help="A business stream.",
    ),
    click.option(
        "--from",
        "start",
        type=parse_instant,
        metavar="WHEN",
        help=f"Predictions from this time on. {_WHEN}",
    ),
    click.option(
        "--to", "end", type=parse_instant, metavar="WHEN", help="Predictions before this time."
    ),
    pairs_option(
        "--where", "where", "FIELD=VALUE", "Only predictions with this value. Repeatable."
    ),
    click.option("--complete", is_flag=True, help="End the waits still open at the newest event."),
)


def input_options(command: Callable[..., None]) -> Any:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def config_of(
    path: Path | None, task: str | None, model_name: str | None, outcomes: list[tuple[str, str]]
) -> "Config":
    if (path is None) == (task is None):
        raise click.UsageError("give either -c FILE or --task TASK")

    from monitor.config import load_config, parse_config

    if path:
        return load_config(path)
    model = {"name": model_name or "model", "task": task}
    return parse_config({"models": [{**model, "outcomes": [{"name": n} for n in dict(outcomes)]}]})


def span_of(start: int | None, end: int | None) -> tuple[int, int]:
    span = NEVER if start is None else start, FOREVER if end is None else end
    if span[0] >= span[1]:
        raise click.UsageError("--to must be later than --from")
    return span
