"""Every exported name. The collector, reference docs, dashboards and rules all read this."""

from monitor.catalogue.alerts import ALERTS
from monitor.catalogue.entry import Entry
from monitor.catalogue.health import HEALTH
from monitor.catalogue.quality import CATALOGUE
from monitor.catalogue.replay import REPLAY

CATALOGUE.update({entry.name: entry for entry in (*ALERTS, *HEALTH, *REPLAY)})

__all__ = ["ALERTS", "CATALOGUE", "HEALTH", "REPLAY", "Entry"]
