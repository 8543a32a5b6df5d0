"""What a model is compared with, and what raises an alert."""

from monitor.config.base import File, Section


class ReferenceConfig(Section):
    predictions: File
    """A file of predictions from a healthy period."""
    feedback: File | None = None
    """Their feedback, unless the predictions carry labels."""


class AlertsConfig(Section):
    enabled: bool = True
    """Whether degradation, drift and estimates are computed."""
