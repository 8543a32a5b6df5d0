"""What every dashboard has around its panels: variables, links and alert annotations."""

from collections.abc import Mapping, Sequence

from grafana_foundation_sdk.builders import dashboard as build
from grafana_foundation_sdk.models import dashboard as model

from deploy.generate.panels import SOURCE, Panel
from deploy.generate.queries import MODEL, TEAM, window_rank

_TAG = "model-monitor"


def _variable(name: str, query: str) -> build.QueryVariable:
    variable = build.QueryVariable(name).label(name.capitalize()).datasource(SOURCE).query(query)
    return variable.refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)


def choice(label: str, series: str) -> build.QueryVariable:
    variable = _variable(label, f"label_values({series}, {label})")
    return variable.sort(model.VariableSort.NATURAL_ASC)


def model_choice(models: str) -> build.QueryVariable:
    """Among the chosen team's models that have the series `models`."""
    own = f"max by (model) ({models} and on (model) monitor_model_info{{{TEAM}}})"
    variable = _variable("model", f"query_result({own})").regex('/model="([^"]+)"/')
    return variable.sort(model.VariableSort.NATURAL_ASC)


def linked(panel: Panel) -> Panel:
    """A click on a model opens it on its task's dashboard. See `of_team`."""
    target = "${__field.labels.task}?var-model=${__field.labels.model:percentencode}"
    link = build.DashboardLink("Open ${__field.labels.model}").type(model.DashboardLinkType.LINK)
    return panel.data_links([link.url(f"/d/{_TAG}-{target}&${{__url_time_range}}")])


def model_variables(models: str) -> list[build.QueryVariable]:
    """The model among those of the series `models`, and its window, version and segment."""
    pairs = f'{{__name__=~"model_samples|model_predictions", {MODEL}}}'
    window = _variable("window", f"query_result(sort({window_rank(MODEL)}))")
    return [
        model_choice(models),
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
        .link(others.tags([_TAG]).keep_time(True).include_vars(True))
        .annotation(alerts)
        .with_variable(
            build.DatasourceVariable("datasource").label("Data source").type("prometheus")
        )
    )
    team = choice("team", "monitor_model_info").include_all(True).all_value(".*")
    for variable in (team.current(model.VariableOption(text="All", value="$__all")), *variables):
        board.with_variable(variable)
    number = 0
    for title, panels in sections.items():
        board.with_row(build.Row(title).id(number := number + 1))
        for panel in panels:
            board.with_panel(panel.id(number := number + 1))
    return board
