"""`replay --format incidents`: what the alerts would have raised."""

import json
import logging
from collections.abc import Sequence
from typing import TextIO

from monitor.core.errors import ConfigError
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
            times = {"began": found.began, "opened": found.opened, "closed": found.closed}
            line = {
                "model": model.name,
                "kind": found.kind,
                "labels": dict(found.labels),
                **{name: None if time is None else time // SECOND for name, time in times.items()},
                "summary": found.summary,
            }
            out.write(f"{json.dumps(line)}\n")
