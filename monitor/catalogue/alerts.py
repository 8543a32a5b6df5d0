"""Gauges of degradation, drift and estimates."""

from monitor.catalogue.entry import Entry

ALERTS: tuple[Entry, ...] = ()
