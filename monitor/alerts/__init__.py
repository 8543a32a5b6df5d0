"""Degradation, drift and estimates. `Evidence` sees facts; the `Judge` sees only its `Steps`."""

from monitor.alerts.evidence import Evidence
from monitor.alerts.judge import Judge
from monitor.alerts.steps import Steps, merge_steps

__all__ = ["Evidence", "Judge", "Steps", "merge_steps"]
