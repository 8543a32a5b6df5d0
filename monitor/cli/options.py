"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from monitor.core.times import parse_duration


def config_option(required: bool = True) -> Callable[[Any], Any]:
    return click.option(
        "-c",
        "--config",
        "config_path",
        type=click.Path(dir_okay=False, path_type=Path),
        required=required,
        help="The YAML config.",
    )


def duration_option(name: str, text: str, default: str | None = None) -> Callable[[Any], Any]:
    return click.option(
        name, type=parse_duration, metavar="TIME", default=default, show_default=True, help=text
    )
