"""Which metrics a model exports."""

from monitor.config.base import Section


class MetricsConfig(Section):
    pass
