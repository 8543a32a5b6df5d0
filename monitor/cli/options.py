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


def pairs_option(name: str, key: str, form: str, text: str) -> Callable[[Any], Any]:
    """An option such as `--outcome NAME=FILE`, which may be repeated. It gives a list of pairs."""

    def split(context: click.Context, option: click.Parameter, given: list[str]) -> Any:
        for pair in given:
            if "=" not in pair[1:]:
                raise click.BadParameter(f"expected {form}, not {pair!r}")
        return [tuple(pair.split("=", 1)) for pair in given]

    return click.option(name, key, metavar=form, multiple=True, callback=split, help=text)


def duration_option(name: str, text: str, default: str | None = None) -> Callable[[Any], Any]:
    return click.option(
        name, type=parse_duration, metavar="TIME", default=default, show_default=True, help=text
    )
