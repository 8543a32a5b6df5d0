"""Incidents as JSON, for the API and for `replay --format incidents`."""

import json
import logging
import math
from collections.abc import Sequence
from typing import Any, TextIO

import xxhash

from monitor.core.errors import ConfigError
from monitor.core.incidents import Incident
from monitor.core.snapshot import ModelSnapshot
from monitor.core.times import FOREVER, SECOND

log = logging.getLogger(__name__)


def write_incidents(models: Sequence[ModelSnapshot], out: TextIO) -> None:
    """One JSON object a line, the oldest first. No lines must not pass for a clean record."""
    for model in models:
        reasons = (s.labels.get("reason") for s in model.samples if s.name == "model_judged")
        if (reason := next(reasons, None)) == "alerts_off":
            raise ConfigError("--format incidents needs the alerts, which the config switches off")
        if model.watermark < -FOREVER // 2:
            raise ConfigError("--format incidents needs a `timestamp`; map one under `fields`")
        if reason:
            log.warning("model %r is not being judged when the files end: %s", model.name, reason)
        for found in model.incidents:
            out.write(f"{json.dumps(incident_fields(model.name, found))}\n")


def incident_id(model: str, incident: Incident) -> str:
    """The same for as long as the incident is known, through restarts too."""
    identity = model, incident.kind, sorted(incident.labels.items()), incident.opened
    return xxhash.xxh3_64_hexdigest(json.dumps(identity).encode())[:10]


def incident_fields(model: str, incident: Incident) -> dict[str, Any]:
    """Times are in whole seconds."""
    times = {"began": incident.began, "opened": incident.opened, "closed": incident.closed}
    numbers = {"value": incident.value, "normal": incident.normal}
    return {
        "id": incident_id(model, incident),
        "model": model,
        "kind": incident.kind,
        "labels": dict(incident.labels),
        "pages": incident.pages,
        **{name: None if time is None else time // SECOND for name, time in times.items()},
        **{name: n if n is not None and math.isfinite(n) else None for name, n in numbers.items()},
        "summary": incident.summary,
    }
