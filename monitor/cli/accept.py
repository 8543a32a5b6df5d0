"""`monitor accept`."""

from pathlib import Path

import click

from monitor.cli.options import config_option


@click.command("accept", short_help="Accept a model's present behaviour as its new normal.")
@config_option()
@click.option("--model", help="The model's name, when the config has several.")
def command(config_path: Path, model: str | None) -> None:
    """Accept a model's present behaviour as its new normal, which ends its open incidents.

    The request is left with the state. A running monitor takes it up after its next checkpoint,
    and a stopped one when it starts.
    """
    from monitor.config import load_config
    from monitor.state.upkeep import accept_model

    config = load_config(config_path, lenient=True)
    name = config.model(model).name
    accept_model(config, name)
    click.echo(f"The monitor will accept the new normal of model {name!r} at its next checkpoint.")
