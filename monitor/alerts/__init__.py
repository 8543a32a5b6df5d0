"""Degradation, drift and estimates, from the inputs that are gathered for each step of time."""

from monitor.alerts.evaluator import AlertEvaluator
from monitor.alerts.inputs import AlertInputs
from monitor.alerts.steps import Steps, merge_steps

__all__ = ["AlertEvaluator", "AlertInputs", "Steps", "merge_steps"]
