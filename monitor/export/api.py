"""The JSON API, for programs that poll. `docs/api.md` is its contract."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from monitor.core.snapshot import ModelSnapshot, Snapshot
from monitor.core.times import NEVER, SECOND, parse_instant
from monitor.export.incidents import incident_fields
from monitor.export.page import standing
from monitor.export.page.content import glance

Query: TypeAlias = Mapping[str, str]
Answer: TypeAlias = dict[str, Any]

_BOUNDS = ("lower", "upper")


class Refusal(Exception):
    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status


def answer(route: Callable[[Snapshot, Query], Answer], snapshot: Snapshot, query: Query) -> Answer:
    """Raises Refusal. An empty list must never stand for "this process does not know"."""
    if not (snapshot.models or snapshot.model_problems):
        reasons = filter(None, [snapshot.elsewhere, *snapshot.problems])
        raise Refusal(503, "; ".join(reasons) or "no model reports here")
    about = {"time": snapshot.taken_at / SECOND, "problems": list(snapshot.problems)}
    return about | route(snapshot, query)


def models(snapshot: Snapshot, query: Query) -> Answer:
    _allow(query)
    return {"models": [_outline(snapshot, *each) for each in _by_name(snapshot).items()]}


def metrics(snapshot: Snapshot, query: Query) -> Answer:
    _allow(query, "model", "window", "slices")
    if "model" not in query:
        raise Refusal(400, "name a model, as in ?model=NAME")
    [(name, model)] = _chosen(snapshot, query).items()
    sliced = model.sliced if _flag(query, "slices") and model else ()
    samples = [*model.samples, *sliced] if model else []
    if (window := query.get("window")) is not None:
        windows = dict.fromkeys(s.labels["window"] for s in samples if "window" in s.labels)
        if samples and window not in windows:
            raise Refusal(400, f"there is no such window; the model has {', '.join(windows)}")
        samples = [sample for sample in samples if sample.labels.get("window") == window]
    series = {
        (gauge, frozenset(labels.items())): {
            "name": gauge,
            "labels": {label: text for label, text in labels.items() if label != "model"},
            "value": float(value),
        }
        for gauge, labels, value in samples
    }
    for gauge, labels in list(series):
        whole, _, side = gauge.rpartition("_")
        if side in _BOUNDS and (whole, labels) in series:
            series[whole, labels][side] = series.pop((gauge, labels))["value"]
    return {"model": _outline(snapshot, name, model), "metrics": list(series.values())}


def incidents(snapshot: Snapshot, query: Query) -> Answer:
    _allow(query, "model", "open", "since")
    try:
        since = parse_instant(query["since"]) if "since" in query else NEVER
    except ValueError as error:
        raise Refusal(400, f"since: {error}") from None
    states = [_flag(query, "open")] if "open" in query else [True, False]
    found = [
        incident_fields(name, incident)
        for name, model in _chosen(snapshot, query).items()
        for incident in (model.incidents if model else ())
        if (incident.closed is None) in states
        and (incident.closed is None or incident.closed >= since)
    ]
    return {"incidents": sorted(found, key=lambda incident: incident["opened"])}


ROUTES = {f"/api/v1/{route.__name__}": route for route in (models, metrics, incidents)}


def _outline(snapshot: Snapshot, name: str, model: ModelSnapshot | None) -> Answer:
    problem = snapshot.model_problems.get(name)
    if model:
        first, *_ = glance(model, problem, not snapshot.problems)["states"]
        infos = (s.labels for s in model.samples if s.name == "monitor_model_info")
        labels = {k: v for k, v in next(infos, {}).items() if k not in ("model", "task")}
    else:
        assert problem
        first, labels = standing.set_aside(problem)._asdict(), dict(problem.labels)
    return {
        "name": name,
        "task": model.task if model else None,
        "labels": labels,
        "status": first["tone"],
        "state": first["text"],
        "problem": problem.text if problem else None,
        "watermark": model.watermark / SECOND if model and model.watermark > NEVER else None,
        "open_incidents": sum(i.closed is None for i in model.incidents) if model else 0,
    }


def _by_name(snapshot: Snapshot) -> dict[str, ModelSnapshot | None]:
    """A model that is set aside has None."""
    running = {model.name: model for model in snapshot.models}
    return {name: running.get(name) for name in (*running, *snapshot.model_problems)}


def _chosen(snapshot: Snapshot, query: Query) -> dict[str, ModelSnapshot | None]:
    known = _by_name(snapshot)
    if (name := query.get("model")) is None:
        return known
    if name not in known:
        raise Refusal(404, "there is no such model; /api/v1/models lists them")
    return {name: known[name]}


def _flag(query: Query, name: str) -> bool:
    if (given := query.get(name, "false").lower()) not in ("true", "false"):
        raise Refusal(400, f"{name} is true or false")
    return given == "true"


def _allow(query: Query, *names: str) -> None:
    if query.keys() - set(names):
        raise Refusal(400, f"unknown parameter; this path takes {', '.join(names) or 'none'}")
