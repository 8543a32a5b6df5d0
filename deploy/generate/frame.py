"""What every dashboard has around its panels: variables, links and alert annotations."""

from collections.abc import Mapping, Sequence

from grafana_foundation_sdk.builders import dashboard as build
from grafana_foundation_sdk.models import dashboard as model

from deploy.generate.panels import SOURCE, Panel
from deploy.generate.queries import MODEL, window_rank

_TAG = "model-monitor"


def _variable(name: str, query: str) -> build.QueryVariable:
    variable = build.QueryVariable(name).label(name.capitalize()).datasource(SOURCE).query(query)
    return variable.refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)


def choice(label: str, series: str) -> build.QueryVariable:
    variable = _variable(label, f"label_values({series}, {label})")
    return variable.sort(model.VariableSort.NATURAL_ASC)


def model_variables(models: str) -> list[build.QueryVariable]:
    """The model among those of the series `models`, and its window, version and segment."""
    pairs = f"model_samples{{{MODEL}}}"
    window = _variable("window", f"query_result(sort({window_rank(MODEL)}))")
    return [
        choice("model", models),
        window.regex('/window="([^"]+)"/').sort(model.VariableSort.DISABLED),
        # The pooled series have no version, which the empty group matches.
        choice("version", pairs)
        .include_all(True)
        .all_value("()")
        .current(model.VariableOption(text="All", value="$__all"))
        .description("All pools the versions that are served."),
        choice("segment", pairs),
    ]


def dashboard(
    name: str,
    variables: Sequence[build.QueryVariable],
    sections: Mapping[str, Sequence[Panel]],
) -> build.Dashboard:
    """Alerts are marked on the graphs: the chosen model's, or all where there is no choice."""
    scope = MODEL if variables else 'alertname=~"Model.*|Monitor.*"'
    alerts = (
        build.AnnotationQuery()
        .name("Alerts")
        .datasource(SOURCE)
        .icon_color("red")
        .expr(f'max by (alertname, model) (ALERTS{{alertstate="firing", {scope}}})')
        .title_format("{{alertname}}")
        .text_format("{{model}}")
    )
    others = build.DashboardLink("Dashboards").type(model.DashboardLinkType.DASHBOARDS)
    board = (
        build.Dashboard(f"Models: {name}")
        .uid(f"{_TAG}-{name}")
        .tags([_TAG])
        .time("now-6h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others.tags([_TAG]).keep_time(True))
        .annotation(alerts)
        .with_variable(
            build.DatasourceVariable("datasource").label("Data source").type("prometheus")
        )
    )
    for variable in variables:
        board.with_variable(variable)
    number = 0
    for title, panels in sections.items():
        board.with_row(build.Row(title).id(number := number + 1))
        for panel in panels:
            board.with_panel(panel.id(number := number + 1))
    return board
