"""Checkpoints: offsets, waiting events and summaries, stored as one whole."""

from monitor.state.checkpoints import Checkpoints
from monitor.state.compatibility import meaning, require_compatible
from monitor.state.history import Replaced
from monitor.state.names import REPORTER, model_folder, model_of

__all__ = [
    "REPORTER",
    "Checkpoints",
    "Replaced",
    "meaning",
    "model_folder",
    "model_of",
    "require_compatible",
]
