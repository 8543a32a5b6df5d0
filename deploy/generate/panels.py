"""Kinds of panel. Each takes its title, description and unit from a catalogue entry."""

from collections.abc import Mapping
from typing import Any

from grafana_foundation_sdk.builders import common as options
from grafana_foundation_sdk.builders import prometheus, stat, statetimeline, table, timeseries
from grafana_foundation_sdk.builders.dashboard import FieldColor
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from monitor.catalogue import Entry

Panel = timeseries.Panel | stat.Panel | table.Panel | statetimeline.Panel
States = Mapping[int, tuple[str, str]]  # the text and colour of each value

SOURCE = common.DataSourceRef(type_val="prometheus", uid="${datasource}")
_UNITS = {
    "ratio": "percentunit",
    "count": "short",
    "seconds": "s",
    "timestamp": "dateTimeFromNow",
    "bytes": "bytes",
    "flag": "none",
    "number": "none",
}


def _describe(panel: Any, entry: Entry, span: int, height: int = 8) -> None:
    notes = (("", entry.definition), ("**Use.** ", entry.use), ("**Misleads.** ", entry.misleads))
    panel.title(entry.title).datasource(SOURCE).span(span).height(height)
    panel.description("\n\n".join(lead + text for lead, text in notes if text))
    panel.unit("ops" if entry.kind == "counter" else _UNITS[entry.unit])


def _queries(by_legend: Mapping[str, str]) -> list[Any]:
    return [
        prometheus.Dataquery().expr(query).legend_format(legend).ref_id(chr(ord("A") + index))
        for index, (legend, query) in enumerate(by_legend.items())
    ]


def _set(**properties: object) -> list[model.DynamicConfigValue]:
    """Field overrides. `custom_x` sets `custom.x`."""
    return [model.DynamicConfigValue(k.replace("_", "."), v) for k, v in properties.items()]


def _fixed(colour: str) -> dict[str, str]:
    return {"mode": "fixed", "fixedColor": colour}


def _mappings(states: States) -> list[model.ValueMapping]:
    shown = {str(value): model.ValueMappingResult(*look) for value, look in states.items()}
    return [model.ValueMap(shown)]


def _transform(name: str, **settings: object) -> model.DataTransformerConfig:
    return model.DataTransformerConfig(id_val=name, options=settings)


def lines(entry: Entry, by_legend: Mapping[str, str], span: int = 8) -> timeseries.Panel:
    """`lower` and `upper` draw a band around `value`; `baseline` and the like are dashed."""
    panel = timeseries.Panel().targets(_queries(by_legend)).line_width(2)
    _describe(panel, entry, span)
    panel.show_points(common.VisibilityMode.AUTO)
    panel.legend(options.VizLegendOptions().show_legend(True))
    panel.tooltip(options.VizTooltipOptions().mode(common.TooltipDisplayMode.MULTI))
    edge = _set(
        color=_fixed("blue"),
        custom_lineWidth=0,
        custom_showPoints="never",
        custom_hideFrom={"legend": True, "tooltip": False, "viz": False},
    )
    dashed = _set(custom_lineStyle={"fill": "dash", "dash": [6, 6]}, custom_lineWidth=1)
    looks = {
        "value": _set(color=_fixed("blue")),
        "lower": edge,
        "upper": edge + _set(custom_fillBelowTo="lower", custom_fillOpacity=20),
        "baseline": dashed + _set(color=_fixed("orange")),
        "estimated": dashed + _set(color=_fixed("purple")),
    }
    for legend, look in looks.items():
        if legend in by_legend:
            panel.override_by_name(legend, look)
    return panel


def numbers(entry: Entry, query: str, legend: str = "", span: int = 6) -> stat.Panel:
    scaled = f"1000 * {query}" if entry.unit == "timestamp" else query  # Grafana counts in ms
    panel = stat.Panel().with_target(_queries({legend: scaled})[0].instant())
    _describe(panel, entry, span, height=4)
    panel.color_mode(common.BigValueColorMode.NONE).graph_mode(common.BigValueGraphMode.NONE)
    if legend:
        panel.text_mode(common.BigValueTextMode.VALUE_AND_NAME)
    return panel.reduce_options(options.ReduceDataOptions().calcs(["lastNotNull"]))


def lights(entry: Entry, query: str, legend: str, states: States, span: int) -> stat.Panel:
    panel = numbers(entry, query, legend, span).mappings(_mappings(states))
    return panel.color_mode(common.BigValueColorMode.BACKGROUND)


def timeline(entry: Entry, by_legend: Mapping[str, str], states: States, span: int) -> Panel:
    panel = statetimeline.Panel().targets(_queries(by_legend)).mappings(_mappings(states))
    _describe(panel, entry, span)
    panel.color_scheme(FieldColor().mode(model.FieldColorModeId.FIXED).fixed_color("text"))
    panel.legend(options.VizLegendOptions().show_legend(False))
    return panel.merge_values(True).fill_opacity(80)


def _table(entry: Entry, queries: Mapping[str, str], span: int) -> table.Panel:
    targets = [query.instant().format(PromQueryFormat.TABLE) for query in _queries(queries)]
    panel = table.Panel().targets(targets)
    _describe(panel, entry, span, height=9)
    return panel


def rows(entry: Entry, columns: Mapping[Entry, str], span: int = 24) -> table.Panel:
    """A column for each of several queries, joined on their labels."""
    panel = _table(entry, {column.title: query for column, query in columns.items()}, span)
    titles = {f"Value #{chr(ord('A') + i)}": column.title for i, column in enumerate(columns)}
    panel.with_transformation(_transform("merge")).unit("none")
    panel.with_transformation(
        _transform("organize", excludeByName={"Time": True}, renameByName=titles)
    )
    for column in columns:
        panel.override_by_name(column.title, _set(unit=_UNITS[column.unit]))
    return panel


def matrix(entry: Entry, query: str, span: int) -> table.Panel:
    panel = _table(entry, {"": query}, span)
    panel.with_transformation(
        _transform(
            "groupingToMatrix", rowField="actual", columnField="predicted", valueField="Value"
        )
    )
    shaded = _set(
        color={"mode": "continuous-blues"}, custom_cellOptions={"type": "color-background"}
    )
    return panel.override_by_field_type("number", shaded)
