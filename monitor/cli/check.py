"""`monitor check`."""

from pathlib import Path

import click

from monitor.cli.options import config_option, pairs_option


@click.command("check", short_help="Validate a config, and try it on sampled events.")
@config_option()
@click.option("--model", "model_name", metavar="NAME", help="Check only this model.")
@click.option(
    "--predictions",
    metavar="FILE",
    multiple=True,
    help="Sample this file instead of the topics. Repeat it for more files.",
)
@click.option("--feedback", metavar="FILE", multiple=True, help="The labels for --predictions.")
@pairs_option("--outcome", "outcomes", "NAME=FILE", "A business stream for --predictions.")
def command(
    config_path: Path,
    model_name: str | None,
    predictions: tuple[str, ...],
    feedback: tuple[str, ...],
    outcomes: list[tuple[str, str]],
) -> None:
    """Validate a config, and show how sampled events parse and join."""
    if (feedback or outcomes) and not predictions:
        raise click.UsageError("--feedback and --outcome need --predictions")

    from monitor.config import load_config
    from monitor.inspect.check import check
    from monitor.replay import Files

    check(
        load_config(config_path, lenient=True), model_name, Files(predictions, feedback, outcomes)
    )
