"""`monitor init`."""

from pathlib import Path

import click

from monitor.cli.options import config_option


@click.command("init")
@click.option("--predictions", metavar="TOPIC|FILE", required=True, help="The predictions.")
@click.option("--feedback", metavar="TOPIC|FILE", help="Their labels, if they come separately.")
@click.option("--kafka", metavar="HOST:PORT", help="Sample topics on this broker, not files.")
@config_option(required=False)
def command(
    predictions: str, feedback: str | None, kafka: str | None, config_path: Path | None
) -> None:
    """Draft a config from sampled topics or files, and print it.

    For a secured cluster, give a config that holds only `kafka`, and `schema_registry` if needed.
    """
    from monitor.inspect.init import init

    init(predictions, feedback, kafka, config_path)
