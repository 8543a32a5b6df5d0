"""Simulated traffic: the predictions, labels and business outcomes of an imaginary online shop."""

from monitor.sources.simulated.traffic import Traffic

__all__ = ["Traffic"]
