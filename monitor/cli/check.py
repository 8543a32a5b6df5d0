"""`monitor check`."""

from pathlib import Path

import click

from monitor.cli.options import config_option


@click.command("check", short_help="Validate a config, and try it on sampled events.")
@config_option()
@click.option("--model", "model_name", metavar="NAME", help="Check only this model.")
@click.option("--predictions", metavar="FILE", help="Sample this file instead of the topics.")
@click.option("--feedback", metavar="FILE", help="The feedback for --predictions.")
def command(
    config_path: Path, model_name: str | None, predictions: str | None, feedback: str | None
) -> None:
    """Validate a config, and show how events parse and whether their ids meet."""
    if feedback and not predictions:
        raise click.UsageError("--feedback needs --predictions")

    from monitor.config import load_config
    from monitor.inspect.check import check

    check(load_config(config_path), model_name, predictions, feedback)
