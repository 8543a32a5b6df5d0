# Written by `python -m deploy.generate` from deploy/generate/gates.py. Do not edit.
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
    -max(max by (model) (-model_verdict{model="{{ variables.model }}", version="{{ variables.version }}"} unless on (model, job, instance) monitor_clock_timestamp_seconds < on (model) group_left max by (model) (monitor_clock_timestamp_seconds) - 60) == 1)
    or max(
      (max by (model) (model_verdict{model="{{ variables.model }}", version="{{ variables.version }}"} unless on (model, job, instance) monitor_clock_timestamp_seconds < on (model) group_left max by (model) (monitor_clock_timestamp_seconds) - 60) == 1
        or ((max by (model) (model_compared_samples{model="{{ variables.model }}", version="{{ variables.version }}", window="all", outcome=""} unless on (model, job, instance) monitor_clock_timestamp_seconds < on (model) group_left max by (model) (monitor_clock_timestamp_seconds) - 60) >= {{ variables.pairs }})
          unless max by (model) (model_label_completeness{model="{{ variables.model }}", version="{{ variables.version }}", window="all"} unless on (model, job, instance) monitor_clock_timestamp_seconds < on (model) group_left max by (model) (monitor_clock_timestamp_seconds) - 60) < 0.8) ^ 0)
      and max by (model) (monitor_caught_up{model="{{ variables.model }}"}) == 1
    )
    or vector(0)
