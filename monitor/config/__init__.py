"""Validated settings."""

from monitor.config.load import load_config, parse_config, parse_model
from monitor.config.model import Limits, ModelConfig, Task, Window
from monitor.config.service import Config
from monitor.config.streams import OutcomeConfig, StreamConfig

__all__ = [
    "Config",
    "Limits",
    "ModelConfig",
    "OutcomeConfig",
    "StreamConfig",
    "Task",
    "Window",
    "load_config",
    "parse_config",
    "parse_model",
]
