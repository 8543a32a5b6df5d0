"""Gauges and views, as pure functions of a model's summaries."""

from monitor.metrics.gauges import evaluate, evaluate_slices
from monitor.metrics.plots import views
from monitor.metrics.versions.comparison import compare

__all__ = ["compare", "evaluate", "evaluate_slices", "views"]
