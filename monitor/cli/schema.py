"""`monitor schema`."""

import json

import click


@click.command("schema")
def command() -> None:
    """Print the config's JSON Schema, for editors."""
    from monitor.config.schema import config_schema

    click.echo(json.dumps(config_schema(), indent=2))
