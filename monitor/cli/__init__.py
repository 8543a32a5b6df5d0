"""The command line. Each command imports what it needs when it runs, so `--help` is quick."""

import errno
import logging
import os
import sys

import click

from monitor.cli import accept, bundle, check, demo, explain, init, replay, run, schema, state
from monitor.cli.process import tune_process
from monitor.core.errors import MonitorError


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrder,
    commands=[
        module.command
        for module in (demo, init, check, run, replay, explain, state, accept, bundle, schema)
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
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
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        click.echo(f"error: cannot write the output: {error.strerror}", err=True)
        os._exit(1)  # a plain exit would try to write it again
