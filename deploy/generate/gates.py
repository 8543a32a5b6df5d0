"""Canary gates for Argo Rollouts and Flagger. Both ask Prometheus the same question."""

from collections.abc import Callable
from textwrap import indent

from deploy.generate.queries import current

_COMPLETE_ENOUGH = 0.8

_ARGO = """\
# A canary step that fails as soon as the version is known to be worse. After `minutes` it passes,
# or pauses the rollout as inconclusive if too little is known. See docs/versions.md.
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: model-verdict
spec:
  args:
    - name: model
    - name: version
    - {name: pairs, value: "1000"}
    - {name: minutes, value: "60"}
    - {name: prometheus, value: "http://prometheus.monitoring:9090"}
  metrics:
    - name: not-worse
      interval: 1m
      count: "{{args.minutes}}"
      failureLimit: 0
      successCondition: result[0] >= 0
      provider:
        prometheus:
          address: "{{args.prometheus}}"
          query: |
QUERY
    - name: enough-is-known
      initialDelay: "{{args.minutes}}m"
      successCondition: result[0] == 1
      failureCondition: result[0] == -1
      provider:
        prometheus:
          address: "{{args.prometheus}}"
          query: |
QUERY
"""
_FLAGGER = """\
# Gives 1 to go on, 0 while too little is known, and -1 if the version is worse. A Canary passes
# `model`, `version` and `pairs` as templateVariables. See docs/versions.md.
apiVersion: flagger.app/v1beta1
kind: MetricTemplate
metadata:
  name: model-verdict
spec:
  provider:
    type: prometheus
    address: http://prometheus.monitoring:9090
  query: |
QUERY
"""


def _query(argument: Callable[[str], str]) -> str:
    """-1 if any verdict is. 1 if one is, or if enough pairs show none. Otherwise 0."""
    model = f'model="{argument("model")}"'
    version = f'{model}, version="{argument("version")}"'
    verdicts = f"model_verdict{{{version}}}"
    pairs = current(f'model_compared_samples{{{version}, window="all", outcome=""}}', "model")
    labels = current(f'model_label_completeness{{{version}, window="all"}}', "model")
    return "\n".join(
        [
            f"-max({current(f'-{verdicts}', 'model')} == 1)",
            "or max(",
            f"  ({current(verdicts, 'model')} == 1",
            f"    or (({pairs} >= {argument('pairs')})",
            f"      unless {labels} < {_COMPLETE_ENOUGH}) ^ 0)",
            f"  and max by (model) (monitor_caught_up{{{model}}}) == 1",
            ")",
            "or vector(0)",
        ]
    )


def gates() -> dict[str, str]:
    """Each file's text, by its name."""
    argo = _query(lambda name: f"{{{{args.{name}}}}}")
    flagger = _query(lambda name: f"{{{{ variables.{name} }}}}")
    return {
        "argo-rollouts.yaml": _ARGO.replace("QUERY", indent(argo, " " * 12)),
        "flagger.yaml": _FLAGGER.replace("QUERY", indent(flagger, " " * 4)),
    }
