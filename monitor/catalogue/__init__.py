"""Every exported name. The collector, reference docs, dashboards and rules all read this."""

from monitor.catalogue.alerts import ALERTS
from monitor.catalogue.entry import Entry
from monitor.catalogue.health import HEALTH
from monitor.catalogue.quality import QUALITY

CATALOGUE: dict[str, Entry] = {entry.name: entry for entry in (*QUALITY, *ALERTS, *HEALTH)}

__all__ = ["ALERTS", "CATALOGUE", "HEALTH", "QUALITY", "Entry"]
