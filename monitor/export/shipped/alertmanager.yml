route:
  receiver: tickets
  group_by: [alertname, model]
  group_wait: 1m
  group_interval: 10m
  repeat_interval: 24h
  routes:
    # One of these for each team, to match `labels: {team: risk}` on its models.
    - matchers: [team="risk"]
      receiver: risk-tickets
      routes:
        - matchers: [severity="critical"]
          receiver: risk-pager
          group_wait: 10s
          routes:
            # Models that share a pipeline or a monitor stop together.
            - &stopped-together
              matchers: [alertname=~"ModelPredictionsStopped|ModelLabelsStopped|ModelMonitorGone"]
              group_by: [alertname]
              group_wait: 2m
            # A field that breaks often degrades the model too, and that is one incident.
            - &one-fault
              matchers: [alertname=~"ModelBroken|ModelDegraded"]
              group_by: [model]
    # Models of no listed team, and the monitor itself.
    - matchers: [severity="critical"]
      receiver: pager
      group_wait: 10s
      routes:
        - *stopped-together
        - *one-fault

inhibit_rules:
  # A page about a model covers the warnings about it.
  - source_matchers: [severity="critical", model!=""]
    target_matchers: [severity="warning"]
    equal: [model]
  - source_matchers: [alertname=~"ModelPredictionsStopped|ModelLabelsStopped"]
    target_matchers: [alertname="ModelDegraded"]
    equal: [model]
  - source_matchers: [alertname="MonitorDown"]
    target_matchers: [alertname=~"Monitor.*"]
    equal: [job]
  - source_matchers: [alertname="MonitorShardsMissing"]
    target_matchers: [alertname=~"Monitor(FallingBehind|ReplicaDown|NotReady)"]
    equal: [job]
  - source_matchers: [alertname=~"MonitorFallingBehind|MonitorCheckpointFailing"]
    target_matchers: [alertname=~"MonitorCatchingUpSlowly|MonitorNotReady"]
    equal: [job]

# Add pagerduty_configs, slack_configs or webhook_configs to each. Until then alerts show only in
# Alertmanager's own page.
receivers:
  - name: pager
  - name: tickets
  - name: risk-pager
  - name: risk-tickets
