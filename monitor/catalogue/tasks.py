"""Finds the tasks: each file in `monitor/tasks` is one, and has its name."""

import pkgutil
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from monitor.tasks.base import TaskSpec

_PACKAGE = "monitor.tasks"


def task_names() -> list[str]:
    """Loads no task, so it is quick enough for `--help`."""
    found = pkgutil.iter_modules(import_module(_PACKAGE).__path__)
    return [module.name for module in found if not module.ispkg]


@cache
def load_tasks() -> dict[str, type["TaskSpec"]]:
    """Every task by name. Their files, and the metrics' files, may add to the catalogue."""
    for module in pkgutil.iter_modules(import_module("monitor.metrics").__path__):
        import_module(f"monitor.metrics.{module.name}")
    return {name: import_module(f"{_PACKAGE}.{name}").TASK for name in task_names()}
