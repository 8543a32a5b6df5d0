"""`monitor run`."""

import signal
from pathlib import Path

import click

from monitor.cli.options import config_option
from monitor.cli.process import import_http_server, stopped_cleanly


@click.command("run")
@config_option()
def command(config_path: Path) -> None:
    """Consume Kafka, and serve metrics, probes and a status page."""
    if hasattr(signal, "SIGHUP"):  # it asks for a reload, and must not kill a process that starts
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    from monitor.config import load_config

    config = load_config(config_path, lenient=True)
    if config.models:
        config.require_kafka()
    import_http_server()
    if config.cluster:
        from monitor.cluster import run
    else:
        from monitor.live import run
    run(config)
    stopped_cleanly.set()
