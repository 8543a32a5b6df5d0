"""Fills in a model's settings from the config's `defaults`."""

from collections.abc import Mapping
from typing import Any

from monitor.catalogue.tasks import load_tasks
from monitor.config.base import unknown
from monitor.config.model import ModelConfig, foreign_keys

_STREAM_KEYS = ("predictions", "feedback", "outcomes")


def check_defaults(defaults: dict[str, Any]) -> dict[str, Any]:
    """The values are checked in each model that takes them."""
    shared = ModelConfig.model_fields.keys() - {"name"}
    for key in defaults.keys() - shared:
        raise unknown("key", key, shared)
    return defaults


def with_defaults(own: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Maps are merged key by key, and the model's own values win.

    >>> with_defaults({"labels": {"team": "risk"}}, {"labels": {"tier": 1}, "wait": "1h"})
    {'labels': {'tier': 1, 'team': 'risk'}, 'wait': '1h'}
    """
    foreign = foreign_keys(own.get("task", defaults.get("task")))
    merged: dict[str, Any] = _merge({k: v for k, v in defaults.items() if k not in foreign}, own)
    task = load_tasks().get(str(merged.get("task")))
    if task and not task.label_columns and "feedback" not in own:
        merged.pop("feedback", None)
    for key in _STREAM_KEYS:
        if isinstance(shared := defaults.get(key), dict) and isinstance(own.get(key), list):
            merged[key] = [_merge(shared, stream) for stream in own[key]]
    return merged


def _merge(shared: Any, own: Any) -> Any:
    if not (isinstance(shared, Mapping) and isinstance(own, Mapping)):
        return own
    return {**shared, **{key: _merge(shared.get(key), value) for key, value in own.items()}}
