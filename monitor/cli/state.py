"""`monitor state`."""

from pathlib import Path

import click

from monitor.cli.options import config_option


@click.command("state", short_help="Show what is stored, or drop one model's state.")
@config_option()
@click.option(
    "--reset",
    metavar="MODEL",
    help="Drop this model's state, so that it starts again from what Kafka still holds.",
)
def command(config_path: Path, reset: str | None) -> None:
    """Show what is stored, even while the monitor runs, or drop one model's state."""
    from monitor.config import load_config
    from monitor.state.describe import describe
    from monitor.state.upkeep import reset_model

    config = load_config(config_path, lenient=True)
    if reset is None:
        click.echo(describe(config), nl=False)
    elif reset_model(config, reset):
        click.echo(f"Dropped the state of model {reset!r}.")
    else:
        click.echo(f"Nothing is stored for model {reset!r} in {config.state}.")
