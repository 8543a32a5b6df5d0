"""Gauges and views, as pure functions of a model's summaries."""

from monitor.metrics.gauges import evaluate, evaluate_slices
from monitor.metrics.plots import views

__all__ = ["evaluate", "evaluate_slices", "views"]
