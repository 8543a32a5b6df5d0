"""Turns an incident, from the state or given as JSON, into a question."""

import json
from collections.abc import Sequence

from monitor.alerts.incidents import IncidentLog
from monitor.config import Config, ModelConfig
from monitor.core.errors import ConfigError, MonitorError
from monitor.core.incidents import Incident
from monitor.core.times import FOREVER, SECOND
from monitor.explain.question import Question
from monitor.export.incidents import incident_id
from monitor.state.describe import stored_records


def choose(
    config: Config, model_name: str | None, given: str | None
) -> tuple[ModelConfig, Incident, Question]:
    """`given` is an id or a line of JSON. With none, the most urgent incident is taken."""
    if given and given.lstrip().startswith("{"):
        owner, incident = _parsed(given)
        model = config.model(model_name or (owner if len(config.models) > 1 else None))
        return model, incident, question_of(model, incident)
    models = [config.model(model_name)] if model_name else config.models
    histories = _stored(config, [model.name for model in models])
    found = [
        (model, incident)
        for model in models
        for incident in histories.get(model.name, ())
        if given in (None, incident_id(model.name, incident))
    ]
    if not found:
        raise MonitorError(
            f"the state in {config.state} has no {'such ' * bool(given)}incident; a new one is "
            "there after the next checkpoint. Or give the time to explain with --from"
        )
    model, incident = max(found, key=lambda pair: _urgency(pair[1]))
    return model, incident, question_of(model, incident, histories[model.name])


def question_of(
    model: ModelConfig, incident: Incident, others: Sequence[Incident] = ()
) -> Question:
    start, end = incident.began, FOREVER if incident.closed is None else incident.closed
    earlier = [(i.began, i.closed or FOREVER) for i in others if i.pages and i.began < start]
    if (outcome := incident.labels.get("outcome")) in model.outcome_names:
        wait = model.wait_for(outcome)  # an outcome counts when its wait ends
        end = end if incident.closed is None else end - wait
        return Question(start - wait, end, series=incident.labels, abnormal=earlier)
    metric = incident.labels.get("metric")
    return Question(
        start,
        end,
        metric=metric if f"model_{metric}" in model.spec.gauges() else None,
        series=incident.labels,
        by_label_time=incident.kind == "degraded",
        field=incident.labels.get("field"),
        abnormal=earlier,
    )


def _urgency(incident: Incident) -> tuple[bool, bool, bool, int]:
    """Pages before the rest, open ones first, and then the newest."""
    is_open = incident.closed is None
    of_quality = incident.kind == "degraded" and "outcome" not in incident.labels
    return incident.pages, is_open, is_open and of_quality, incident.opened


def _stored(config: Config, models: Sequence[str]) -> dict[str, list[Incident]]:
    histories = {}
    for model, record in stored_records(config, models, "alerts/incidents").items():
        (log := IncidentLog()).restore(record)
        histories[model] = list(log)
    return histories


def _parsed(line: str) -> tuple[str | None, Incident]:
    try:
        given = json.loads(line)
        began, closed = round(float(given["began"]) * SECOND), given.get("closed")
        closed = None if closed is None else round(float(closed) * SECOND)
        labels = {str(label): str(text) for label, text in given.get("labels", {}).items()}
        summary = str(given.get("summary", ""))
        return str(given.get("model")), Incident(
            given["kind"], labels, began, began, closed, summary
        )
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
        raise ConfigError(
            "--incident: expected an id, or one line of `monitor replay --format incidents`"
        ) from None
