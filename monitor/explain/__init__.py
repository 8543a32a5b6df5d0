"""`monitor explain`: which part of the traffic made a model worse than it was."""

from monitor.explain.explanation import explain
from monitor.explain.question import Question

__all__ = ["Question", "explain"]
