"""`monitor init`."""

from pathlib import Path

import click

from monitor.cli.options import config_option, pairs_option


@click.command("init")
@click.option("--predictions", metavar="TOPIC|FILE", required=True, help="The predictions.")
@click.option("--feedback", metavar="TOPIC|FILE", help="Their labels, if they come separately.")
@click.option("--kafka", metavar="HOST:PORT", help="Sample topics on this broker, not files.")
@config_option(required=False)
@click.option("--task", metavar="TASK", help="The kind of model, if the sample cannot tell.")
@pairs_option("--field", "fields", "ROLE=PATH", "Where a field is, such as label=outcome, or none.")
@pairs_option("--set", "settings", "KEY=VALUE", "A key of the model, such as threshold=0.2.")
def command(
    predictions: str,
    feedback: str | None,
    kafka: str | None,
    config_path: Path | None,
    task: str | None,
    fields: list[tuple[str, str]],
    settings: list[tuple[str, str]],
) -> None:
    """Draft a config from sampled topics or files, and print it.

    If the sample can be read in several ways, it prints the flag for each and exits with 1.

    For a secured cluster, give a config that holds only `kafka`, and `schema_registry` if needed.
    """
    from monitor.inspect.choices import Choices
    from monitor.inspect.init import init

    init(predictions, feedback, kafka, config_path, Choices.parse(task, fields, settings))
