"""The dashboard that compares a model's versions."""

from dataclasses import replace

from grafana_foundation_sdk.builders.dashboard import Dashboard

from deploy.generate.frame import choice, dashboard, model_variables
from deploy.generate.panels import Panel, lights, lines, timeline
from deploy.generate.queries import MODEL, current
from monitor.catalogue import CATALOGUE, Entry

_VERDICTS = {-1: ("worse", "red"), 0: ("not known yet", "text"), 1: ("better", "green")}
# What tells apart the series of one metric.
_VARIANTS = ("age", "outcome", "average", "k", "quantile", "fpr", "share")
_SCOPE = f'{MODEL}, window="$window", version!="", segment=""'


def _by(series: str, *labels: str, prefix: str = "") -> dict[str, str]:
    legend = " ".join(f"{{{{{label}}}}}" for label in labels)
    return {prefix + legend: current(series, *labels)}


def _plain(name: str, *labels: str) -> Panel:
    return lines(
        CATALOGUE[name], _by(f'{name}{{{_SCOPE}, age="", outcome=""}}', "version", *labels)
    )


def versions() -> Dashboard:
    verdict, couple = CATALOGUE["model_verdict"], ("version", "against")
    series = f"{verdict.name}{{{MODEL}}}"
    verdicts = _by(series, *couple, "metric", *_VARIANTS)
    ((legend, query),) = verdicts.items()
    value = Entry("", "$metric", "Each version's own value, over whatever it got in the window.")
    difference = Entry(
        "",
        "$metric difference, with its 95% interval",
        "The first version less the second, on the ids or the time that they have in common.",
    )
    ends: dict[str, str] = {}
    for end, prefix in (("", ""), ("_lower", "lower: "), ("_upper", "upper: ")):
        gaps = f"model_${{metric}}_difference{end}{{{_SCOPE}}}"
        ends |= _by(gaps, *couple, *_VARIANTS, prefix=prefix)
    mix = CATALOGUE["model_slice_mix_gap"]
    ((mix_legend, gap),) = _by(f"{mix.name}{{{MODEL}}}", *couple, "of").items()
    sections: dict[str, list[Panel]] = {
        "Verdicts: a version, what it is compared with, and the metric": [
            lights(verdict, query, legend, _VERDICTS, span=24).height(6),
            timeline(replace(verdict, title="History"), verdicts, _VERDICTS, span=24),
        ],
        "Window $window": [
            lines(value, _by(f"model_${{metric}}{{{_SCOPE}}}", "version", *_VARIANTS), span=12),
            lines(difference, ends, span=12),
        ],
        "What stands behind them": [
            _plain("model_predictions"),
            _plain("model_compared_samples", "against", "basis"),
            lines(mix, {mix_legend: f"{gap} or on () vector(0)"}),
        ],
    }
    variables = [*model_variables(verdict.name)[:2], choice("metric", series)]
    return dashboard("versions", variables, sections)
