"""The status page: one HTML document, which fetches its data or has it embedded."""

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
    """The page. Its policy allows only its own script and style, and no requests if saved."""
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
    """A summary of every model, and full details of the chosen one (by default the first)."""
    chosen = chosen or next((model.name for model in snapshot.models), None)
    models = [describe(model, in_full=model.name == chosen) for model in snapshot.models]
    problems = [*snapshot.problems, *filter(None, [snapshot.config_problem])]
    for name, problem in snapshot.model_problems.items():
        fate = "keeps its last good settings" if problem.cause == "change" else "is not watched"
        problems.append(f"{name} {fate}: {problem.text}")
    status = {"time": snapshot.taken_at / SECOND, "problems": problems, "models": models}
    return json.dumps(status, allow_nan=False)


def write_page(models: Sequence[ModelSnapshot], out: TextIO) -> None:
    described = [describe(model, in_full=True, whole=True) for model in models]
    out.write(document(json.dumps({"problems": [], "models": described}, allow_nan=False)))
