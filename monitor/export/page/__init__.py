"""The status page: one HTML document, which fetches its data or has it embedded."""

import base64
import hashlib
import json
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

from monitor.core.snapshot import Snapshot
from monitor.core.times import SECOND, wall_clock
from monitor.export.page.content import describe, describe_stopped, glance
from monitor.export.page.standing import TONES

_SCRIPTS = ("vendor/uPlot.iife.min.js", "dom.js", "charts.js", "tables.js", "model.js", "page.js")


@cache
def _read(*names: str) -> str:
    return "\n".join(files(__name__).joinpath(name).read_text("utf-8") for name in names)


@cache
def _digest(source: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"


def document(status: dict[str, Any] | None = None) -> str:
    """The page. Its policy allows only its own script and style, and no requests if saved."""
    script, style = _read(*_SCRIPTS), _read("vendor/uPlot.min.css", "page.css")
    connect = "'self'" if status is None else "'none'"
    return Template(_read("page.html")).substitute(
        policy=f"default-src 'none'; script-src '{_digest(script)}'; style-src '{_digest(style)}'; "
        f"img-src data:; connect-src {connect}; base-uri 'none'; form-action 'none'",
        licence=_read("vendor/uPlot.LICENSE"),
        version=_digest(script),
        style=style,
        script=script,
        # Escaped so that no text can end the element.
        status=json.dumps(status, allow_nan=False).replace("<", r"\u003c"),
    )


def live_status(snapshot: Snapshot, chosen: str | None) -> str:
    """A line on every model, and all about the chosen one: by default the most urgent."""
    troubles, running = snapshot.model_problems, {model.name: model for model in snapshot.models}
    reading = not snapshot.problems
    models = {name: glance(model, troubles.get(name), reading) for name, model in running.items()}
    models |= {
        name: describe_stopped(name, p) for name, p in troubles.items() if name not in running
    }
    urgency = {name: TONES.index(model["states"][0]["tone"]) for name, model in models.items()}
    chosen = chosen or min(urgency, key=urgency.__getitem__, default="")
    if chosen in running:
        models[chosen] = describe(running[chosen], troubles.get(chosen), reading)
    status = {
        "page": _digest(_read(*_SCRIPTS)),
        "time": snapshot.taken_at / SECOND,
        "age": (wall_clock() - snapshot.taken_at) // SECOND,  # the browser's clock may be wrong
        "problems": [*snapshot.problems, *filter(None, [snapshot.config_problem])],
        "models": list(models.values()),
        "elsewhere": snapshot.elsewhere,
        "opens_on": chosen,
    }
    return json.dumps(status, allow_nan=False)
