"""`monitor run`."""

from pathlib import Path

import click

from monitor.cli.options import config_option


@click.command("run")
@config_option()
def command(config_path: Path) -> None:
    """Consume Kafka, and serve metrics, probes and a status page."""
    from monitor.config import load_config

    config = load_config(config_path)
    config.require_live()
    if config.cluster:
        from monitor.cluster import run
    else:
        from monitor.live import run
    run(config, config_path)
