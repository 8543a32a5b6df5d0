"""Checkpoints: offsets, join state and aggregates, stored together atomically."""

from monitor.state.checkpoints import Checkpoints
from monitor.state.compatibility import meaning, require_compatible
from monitor.state.filenames import REPORTER, model_folder, model_of
from monitor.state.history import Replaced

__all__ = [
    "REPORTER",
    "Checkpoints",
    "Replaced",
    "meaning",
    "model_folder",
    "model_of",
    "require_compatible",
]
