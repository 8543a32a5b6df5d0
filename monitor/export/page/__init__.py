"""The status page: one document that either fetches its data or carries it."""

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import TextIO

from monitor.core.snapshot import ModelSnapshot, Snapshot
from monitor.core.times import SECOND
from monitor.export.page.content import describe


def _read(*names: str) -> str:
    return "\n".join(files(__name__).joinpath(name).read_text("utf-8") for name in names)


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def document(status: str = "null") -> str:
    """The page. Only its own script and style may run, and a saved one can reach nothing."""
    script = _read("vendor/uPlot.iife.min.js", "charts.js", "page.js")
    style = _read("vendor/uPlot.min.css", "page.css")
    connect = "'self'" if status == "null" else "'none'"
    return Template(_read("page.html")).substitute(
        policy=f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        f"img-src data:; connect-src {connect}; base-uri 'none'; form-action 'none'",
        licence=_read("vendor/uPlot.LICENSE"),
        style=style,
        script=script,
        status=status.replace("<", r"\u003c"),  # so that no text can end the element
    )


def live_status(snapshot: Snapshot, chosen: str | None) -> str:
    """Every model at a glance, and the chosen one, or else the first, in full."""
    chosen = chosen or next((model.name for model in snapshot.models), None)
    models = [describe(model, in_full=model.name == chosen) for model in snapshot.models]
    status = {"time": snapshot.taken_at / SECOND, "problems": snapshot.problems, "models": models}
    return json.dumps(status, allow_nan=False)


def write_page(models: Sequence[ModelSnapshot], out: TextIO) -> None:
    described = [describe(model, in_full=True, whole=True) for model in models]
    status = {"problems": [], "models": described}
    out.write(document(json.dumps(status, allow_nan=False)))
