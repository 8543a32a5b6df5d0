"""Degradation, broken fields, drift and estimates.

`AlertInputs` gathers changes into `Steps`, which merge across shards. The `AlertEvaluator` reads
only those.
"""

from monitor.alerts.evaluator import AlertEvaluator
from monitor.alerts.inputs.gather import AlertInputs
from monitor.alerts.inputs.steps import Steps, merge_steps, step_length

__all__ = ["AlertEvaluator", "AlertInputs", "Steps", "merge_steps", "step_length"]
