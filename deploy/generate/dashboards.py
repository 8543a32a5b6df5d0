"""The dashboards. A metric that joins the catalogue joins its task's dashboard."""

from collections.abc import Sequence
from dataclasses import replace

from grafana_foundation_sdk.builders.dashboard import Dashboard

from deploy.generate.frame import choice, dashboard, linked, model_choice, model_variables
from deploy.generate.panels import Panel, lights, lines, matrix, numbers, rows, timeline
from deploy.generate.queries import (
    CHOSEN,
    MODEL,
    POOLED,
    WINDOW,
    current,
    in_best_window,
    of_team,
    per_second,
)
from monitor.catalogue import CATALOGUE, HEALTH, Entry
from monitor.catalogue.quality import SECTIONS, measured
from monitor.catalogue.tasks import load_tasks
from monitor.metrics import ratings

TASKS = load_tasks()
LEADS = {name: task.lead for name, task in TASKS.items()}
# A band needs one line, so these labels are held to one value.
_CHOICES = ("k", "outcome", "quantile", "fpr", "share")
_HELD = {"average": 'average=~"macro|"', **{label: f'{label}="${label}"' for label in _CHOICES}}
# Gauges that only some models of a task have get a dashboard of their own.
_OPTIONAL = ("Forecasts", "Operating points", "Fairness")
_ONLY_UNLABELLED, _UNDECIDED = CATALOGUE["model_output"], CATALOGUE["model_undecided_rate"]
_OF_RATINGS = ratings.METRICS.names
_STATES = {
    0: ("no alerts", "green"),
    1: ("drifted", "orange"),
    2: ("degraded", "red"),
    3: ("catching up", "blue"),
    4: ("broken", "red"),
    5: ("not judged", "gray"),
    9: ("not running", "purple"),
}
# These appear with their first count, or only in a cluster. An empty panel would look broken.
_OFTEN_ABSENT = (
    "monitor_rejected_total",
    "monitor_model_problem",
    "monitor_lost_records_total",
    "monitor_topic_recreations_total",
    "monitor_dead_letter_failures_total",
    "monitor_shards_owned",
    "monitor_shards_missing",
    "monitor_rewinds_total",
)
_SAMPLES = CATALOGUE["model_samples"]
_MATRIX = CATALOGUE["model_confusion_matrix"]


def _legend(labels: Sequence[str]) -> str:
    return " ".join(f"{{{{{label}}}}}" for label in labels)


def _gauge(entry: Entry, scope: str, *by: str, name: str = "") -> str:
    """A query for the entry, or for the gauge `name` that has the same labels."""
    held = [_HELD[label] for label in entry.labels if label in _HELD]
    return current(f"{name or entry.name}{{{', '.join([scope, *held])}}}", *by)


def _over_time(entry: Entry) -> Panel:
    if free := [label for label in entry.labels if label not in _HELD]:
        return lines(entry, {_legend(free): _gauge(entry, CHOSEN, *free)})
    names = {
        "value": entry.name,
        "lower": f"{entry.name}_lower",
        "upper": f"{entry.name}_upper",
        "baseline": entry.name.replace("model_", "model_baseline_"),
        "estimated": f"{entry.name}_estimated",
    }
    known = {
        legend: _gauge(entry, CHOSEN, name=name)
        for legend, name in names.items()
        if name in CATALOGUE
    }
    return lines(entry, known)


def _breakdown(lead: Entry, listed: Sequence[Entry]) -> list[Panel]:
    def table(title: str, scope: str, label: str) -> Panel:
        columns = {entry: _gauge(entry, scope, label) for entry in listed}
        return rows(Entry("", title, f"The window's metrics for each {label}."), columns, span=16)

    versions = f'{WINDOW}, version!="", segment=""'
    slices = f'{WINDOW}, version="", segment="$segment"'
    difference = CATALOGUE[f"{lead.name}_difference"]
    ends = {
        f"{{{{version}}}} - {{{{against}}}}{end.replace('_', ', ')}": _gauge(
            lead, versions, "version", "against", name=difference.name + end
        )
        for end in ("", "_lower", "_upper")
    }
    by_slice = replace(lead, title=f"{lead.title} by $segment")
    return [
        table("Versions", versions, "version"),
        lines(difference, ends).height(9),
        table("Slices of $segment", slices, "slice"),
        lines(by_slice, {"{{slice}}": _gauge(lead, slices, "slice")}).height(9),
    ]


def _task(task: str) -> Dashboard:
    optional = [_ONLY_UNLABELLED, _UNDECIDED, *(e for name in _OPTIONAL for e in SECTIONS[name])]
    own = [e for e in measured() if e.name in TASKS[task].own_gauges() and e not in optional]
    if TASKS[task].has_positive_class:
        own = [replace(e, labels=()) if e.labels == ("class",) else e for e in own]
    models = f'monitor_model_info{{task="{task}"}}'
    return _quality(task, models, own, CATALOGUE[LEADS[task]], bool(TASKS[task].label_columns))


def _forecasts() -> Dashboard:
    own = SECTIONS["Forecasts"]
    return _quality("forecasts", own[0].name, own, own[0], labelled=True)


def _unlabelled() -> Dashboard:
    own = [entry for entry in SECTIONS["Outputs"] if entry is not _UNDECIDED]
    return _quality("unlabelled", _ONLY_UNLABELLED.name, own, own[0], labelled=False)


def _operating_points() -> Dashboard:
    points, ratios = SECTIONS["Operating points"], SECTIONS["Fairness"]
    slices = f'{WINDOW}, version="", segment!=""'
    sections: dict[str, list[Panel]] = {
        "Operating points, with 95% intervals": [_over_time(entry) for entry in points],
        "Versions and slices": _breakdown(points[0], [_SAMPLES, *points]),
        "Fairness": [
            lines(e, {"{{segment}} {{slice}}": _gauge(e, slices, "segment", "slice")})
            for e in ratios
        ],
    }
    names = "|".join(entry.name for entry in (*points, *ratios))
    models = f'{{__name__=~"{names}"}}'
    choices = [choice(e.labels[0], f"{e.name}{{{MODEL}}}") for e in points[:2]]
    return dashboard("operating-points", [*model_variables(models), *choices], sections)


def _quality(name: str, models: str, own: list[Entry], lead: Entry, labelled: bool) -> Dashboard:
    headlines = [entry for entry in own if entry.headline]
    others = [e for e in own if not (e.headline or e is _MATRIX or "baseline" in e.name)]
    tabled = [entry for entry in headlines if "class" not in entry.labels]
    basis = ("samples", "predictions", "label_coverage", "as_of_timestamp_seconds")
    shown = [CATALOGUE[f"model_{gauge}"] for gauge in (basis if labelled else ["predictions"])]
    sections: dict[str, list[Panel]] = {
        "Window $window": [numbers(entry, _gauge(entry, CHOSEN)) for entry in shown],
        "Headline metrics, with 95% intervals": [_over_time(entry) for entry in headlines],
        "Versions and slices": _breakdown(lead, [shown[0], *tabled]),
        "More metrics": [_over_time(entry) for entry in others],
    }
    if _MATRIX in own:
        cells = _gauge(_MATRIX, CHOSEN, *_MATRIX.labels)
        sections["More metrics"].insert(0, matrix(_MATRIX, cells, span=8).height(8))
    choices = [choice(own, f"{lead.name}{{{MODEL}}}") for own in lead.labels if own in _CHOICES]
    return dashboard(name, [*model_variables(models), *choices], sections)


def _outcomes() -> Dashboard:
    own = [entry for entry in measured() if entry.labels == ("outcome",)]
    own = [entry for entry in own if entry.name not in _OF_RATINGS]
    correlation = CATALOGUE["model_outcome_correlation"]
    strength = f'{correlation.name}{{{MODEL}, window="all", {_HELD["outcome"]}}}'
    leads = "|".join(name for name in LEADS.values() if name not in _OF_RATINGS)
    technical = f'{{__name__=~"{leads}", {CHOSEN}, {_HELD["average"]}, k=~"all|"}}'
    named = f'label_replace({technical}, "metric", "$1", "__name__", "model_(.*)")'
    about = Entry("", "Model quality", "The model's leading metrics, over the same window.")
    variants = correlation.labels[1:]
    sections: dict[str, list[Panel]] = {
        "Outcome $outcome beside model quality": [
            *(_over_time(entry) for entry in own),
            lines(about, {"{{metric}}": current(named, "metric")}, span=12),
            lines(correlation, {_legend(variants): current(strength, *variants)}, span=12),
        ],
        "Versions and slices": _breakdown(own[0], [_SAMPLES, *(e for e in own if e.headline)]),
    }
    variables = model_variables(own[0].name)
    variables.append(choice("outcome", f"{own[0].name}{{{MODEL}}}"))
    return dashboard("outcomes", variables, sections)


def _drift() -> Dashboard:
    def pooled(name: str, label: str) -> str:
        return current(f'{name}{{{MODEL}, version="", segment=""}}', label)

    def flags(name: str, label: str, on: int) -> Panel:
        query = {_legend([label]): pooled(name, label)}
        return timeline(CATALOGUE[name], query, {0: ("no", "green"), 1: _STATES[on]}, span=8)

    by_field = [e for e in CATALOGUE.values() if e.labels == ("field",) and e.unit != "flag"]
    limits = [CATALOGUE["model_reference"], CATALOGUE["model_tolerated"]]
    about = Entry("", "Reference", "What each metric is judged against.")
    sections: dict[str, list[Panel]] = {
        "Alerts": [
            flags("model_degraded", "metric", 2),
            flags("model_broken", "field", 4),
            flags("model_drifted", "field", 1),
        ],
        "Distance from the reference": [
            *(lines(entry, {"{{field}}": pooled(entry.name, "field")}) for entry in by_field),
            rows(about, {entry: pooled(entry.name, "metric") for entry in limits}, 8).height(8),
        ],
    }
    return dashboard("drift", [model_choice("monitor_model_info")], sections)


def _fleet() -> Dashboard:
    signals = (
        '9 * max by (model) (monitor_model_problem{cause!="change"})',
        "3 * (1 - max by (model) (monitor_caught_up))",
        "4 * " + current("model_broken", "model"),
        "2 * " + current("model_degraded", "model"),
        f"5 * (1 - {current('model_judged', 'model')})",
        current("model_drifted", "model"),
    )
    # Green needs proof that the model is being judged.
    otherwise = "0 * max by (model) (model_judged)", "5 * max by (model) (monitor_model_info)"
    state = of_team(" or ".join([*(f"({signal} > 0)" for signal in signals), *otherwise]))
    about = Entry("", "State", "Whether any of the model's alerts is on.", "flag")
    accepted = 'monitor_events_total{stream="%s", outcome="accepted"}'

    def lead(task: str, name: str) -> Panel:
        entry = CATALOGUE[name]
        series = in_best_window(name, 'k=~"all|"', _HELD["average"])
        of_task = f'({series} and on (model) monitor_model_info{{task="{task}"}})'
        title = f"{task.capitalize()}: {entry.title}"
        by = ["model", *({"outcome"} & {*entry.labels})]
        return lines(replace(entry, title=title), {_legend(by): of_team(current(of_task, *by))})

    events = CATALOGUE["monitor_events_total"]
    sections: dict[str, list[Panel]] = {
        "Models": [
            lights(about, state, "{{model}}", _STATES, span=24),
            timeline(replace(about, title="History"), {"{{model}}": state}, _STATES, span=24),
        ],
        "Quality, in each model's shortest window with enough pairs": [
            lead(task, name) for task, name in LEADS.items()
        ],
        "Traffic": [
            lines(
                replace(events, title=stream.capitalize(), definition="Events accepted."),
                {"{{model}}": of_team(per_second(accepted % stream, "model"))},
                span=12,
            )
            for stream in ("predictions", "feedback")
        ],
    }
    return dashboard("fleet", [], {row: list(map(linked, own)) for row, own in sections.items()})


def _health_panel(entry: Entry) -> Panel:
    series = f"{entry.name}{{{MODEL}}}" if "model" in entry.labels else entry.name
    query = f"rate({series}[$__rate_interval])" if entry.kind == "counter" else series
    if "model" in entry.labels:
        by = [label for label in entry.labels if label != "model"]
        query = current(query, *by)
    else:  # each replica has its own
        by = ["instance", *entry.labels]
    if entry.unit == "timestamp":
        entry = replace(entry, title=f"{entry.title}, ago", unit="seconds")
        query = f"time() - {query}"
    if entry.name in _OFTEN_ABSENT:
        query = f"{query} or on () vector(0)"
    return lines(entry, {_legend(by) or "value": query})


def _health() -> Dashboard:
    shown = [entry for entry in HEALTH if entry.name != "monitor_model_info"]
    delay = CATALOGUE["monitor_label_delay_seconds"]
    ours = "and on (job, instance) monitor_ready"
    cpu = f"rate(process_cpu_seconds_total[$__rate_interval]) {ours}"
    memory = f"process_resident_memory_bytes {ours}"
    sections: dict[str, list[Panel]] = {
        "Model $model": [
            *(_health_panel(entry) for entry in shown if "model" in entry.labels),
            lines(delay, {"p{{percentile}}": current(f"{delay.name}{{{POOLED}}}", "percentile")}),
        ],
        "Processes": [
            lines(Entry("", "CPU", "The share of one core.", "ratio"), {"{{instance}}": cpu}),
            lines(Entry("", "Memory", "Resident memory.", "bytes"), {"{{instance}}": memory}),
            *(_health_panel(entry) for entry in shown if "model" not in entry.labels),
        ],
    }
    return dashboard("health", model_variables("monitor_model_info")[:2], sections)


def dashboards() -> dict[str, Dashboard]:
    return {
        "fleet": _fleet(),
        **{task: _task(task) for task in TASKS},
        "forecasts": _forecasts(),
        "unlabelled": _unlabelled(),
        "operating-points": _operating_points(),
        "outcomes": _outcomes(),
        "drift": _drift(),
        "health": _health(),
    }
