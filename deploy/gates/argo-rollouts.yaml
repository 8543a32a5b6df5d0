# Written by `python -m deploy.generate` from deploy/generate/gates.py. Do not edit.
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
            -max(max by (model) (-model_verdict{model="{{args.model}}", version="{{args.version}}"} unless on (model, job, instance) monitor_clock_timestamp_seconds < on (model) group_left max by (model) (monitor_clock_timestamp_seconds) - 60) == 1)
            or max(
              (max by (model) (model_verdict{model="{{args.model}}", version="{{args.version}}"} unless on (model, job, instance) monitor_clock_timestamp_seconds < on (model) group_left max by (model) (monitor_clock_timestamp_seconds) - 60) == 1
                or ((max by (model) (model_compared_samples{model="{{args.model}}", version="{{args.version}}", window="all", outcome=""} unless on (model, job, instance) monitor_clock_timestamp_seconds < on (model) group_left max by (model) (monitor_clock_timestamp_seconds) - 60) >= {{args.pairs}})
                  unless max by (model) (model_label_completeness{model="{{args.model}}", version="{{args.version}}", window="all"} unless on (model, job, instance) monitor_clock_timestamp_seconds < on (model) group_left max by (model) (monitor_clock_timestamp_seconds) - 60) < 0.8) ^ 0)
              and max by (model) (monitor_caught_up{model="{{args.model}}"}) == 1
            )
            or vector(0)
    - name: enough-is-known
      initialDelay: "{{args.minutes}}m"
      successCondition: result[0] == 1
      failureCondition: result[0] == -1
      provider:
        prometheus:
          address: "{{args.prometheus}}"
          query: |
            -max(max by (model) (-model_verdict{model="{{args.model}}", version="{{args.version}}"} unless on (model, job, instance) monitor_clock_timestamp_seconds < on (model) group_left max by (model) (monitor_clock_timestamp_seconds) - 60) == 1)
            or max(
              (max by (model) (model_verdict{model="{{args.model}}", version="{{args.version}}"} unless on (model, job, instance) monitor_clock_timestamp_seconds < on (model) group_left max by (model) (monitor_clock_timestamp_seconds) - 60) == 1
                or ((max by (model) (model_compared_samples{model="{{args.model}}", version="{{args.version}}", window="all", outcome=""} unless on (model, job, instance) monitor_clock_timestamp_seconds < on (model) group_left max by (model) (monitor_clock_timestamp_seconds) - 60) >= {{args.pairs}})
                  unless max by (model) (model_label_completeness{model="{{args.model}}", version="{{args.version}}", window="all"} unless on (model, job, instance) monitor_clock_timestamp_seconds < on (model) group_left max by (model) (monitor_clock_timestamp_seconds) - 60) < 0.8) ^ 0)
              and max by (model) (monitor_caught_up{model="{{args.model}}"}) == 1
            )
            or vector(0)
