"""Gauges of model quality."""

from monitor.catalogue.entry import Entry

QUALITY: tuple[Entry, ...] = ()
