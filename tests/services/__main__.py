"""`python -m tests.services broker` runs Kafka until it is interrupted."""

import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import click

from tests.services.broker import Broker
from tests.services.fetch import Unavailable
from tests.services.process import accepts


@click.group()
def main():
    """Run the servers that the tests use."""


@main.command()
@click.option("--port", default=9092, show_default=True)
def broker(port):
    """Run Apache Kafka on loopback. Its data is deleted when it stops."""
    if accepts(port):
        raise click.ClickException(f"port {port} is in use; choose another with --port")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        with tempfile.TemporaryDirectory() as folder, Broker(Path(folder), port) as server:
            click.echo(f"Kafka is listening on {server.address}. Stop it with Ctrl-C.")
            with suppress(KeyboardInterrupt):
                server.child.wait()
                raise click.ClickException(f"Kafka ended:\n{server.log.read_text()[-2000:]}")
    except Unavailable as error:
        raise click.ClickException(str(error)) from None


main()
