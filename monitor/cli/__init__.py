"""The command line. Commands import their work when they run, so that `--help` is quick."""

import importlib
import logging
import sys

import click

from monitor.cli.process import tune_process
from monitor.core.errors import MonitorError

# Each is a module here with a `command`.
_COMMANDS = ("demo", "init", "check", "run", "replay", "state", "accept", "schema")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="streaming-model-monitor")
def commands() -> None:
    """Join predictions with their delayed feedback, and report how good the model is."""


def main() -> None:
    tune_process()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("monitor").setLevel(logging.INFO)
    try:
        commands(prog_name="monitor")
    except MonitorError as error:
        click.echo(f"error: {error}", err=True)
        sys.exit(error.exit_status)
