# Written by `python -m deploy.generate` from monitor/export/shipped/rules.yml. Do not edit.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: model-monitor
spec:
  groups:
  - name: model-quality
    rules:
    - record: model:degraded:current
      expr: |
        max by (model, metric, version, segment, slice) (
          label_replace(
            model_degraded == 1 and on (model, job, instance, version) monitor_caught_up == 1,
            "version", "$1", "exported_version", "(.*)"
          )
          or (
            model_degraded == 1 and on (model, job, instance) monitor_caught_up{version=""} == 1
          )
        )
    - alert: ModelDegraded
      expr: max by (model) (model:degraded:current{version="", segment=""})
      keep_firing_for: 15m
      labels:
        severity: critical
        team: '{{ with printf `monitor_model_info{model=%[1]q} or on (model) last_over_time(monitor_model_info{model=%[1]q}[1d])` $labels.model | query }}{{ or (first . | label "exported_team") (first . | label "team") "none" }}{{ else }}none{{ end }}'
      annotations:
        summary: '{{ $labels.model }} has got worse.'
        description: '{{ $pooled := printf `model=%q, segment="", against=""` $labels.model -}} {{ range printf `max by (metric, outcome, quantile, limit) (model_degraded{%s, slice=""} == 1)` $pooled | query -}} {{ $own := printf `%s, metric=%q, outcome=%q, quantile=%q` $pooled .Labels.metric .Labels.outcome .Labels.quantile -}} {{ .Labels.metric }}{{ with .Labels.outcome }} of {{ . }}{{ end }}{{ with .Labels.quantile }} at {{ . }}{{ end }} {{- with .Labels.limit }} is {{ . }}{{ else }} {{- range printf `max(model_degraded_value{%s})` $own | query }} is {{ printf "%.3g" .Value }}{{ end }} {{- range printf `max(model_degraded_normal{%s})` $own | query }}, normally {{ printf "%.3g" .Value }}{{ end }} {{- range printf `min(model_degraded_since_timestamp_seconds{%s})` $own | query }}, since {{ .Value | humanizeTimestamp }}{{ end }} {{- end }}. {{ end }} {{- range printf `sort_desc(topk(3, max by (segment, slice) (model_degraded_share{model=%q})))` $labels.model | query -}} {{ .Value | humanizePercentage
          }} of it is where {{ .Labels.segment }} is {{ .Labels.slice }}. {{ end }} {{- range printf `model:broken:current{model=%q}` $labels.model | query -}} The field {{ .Labels.field }} is broken ({{ .Labels.cause }}). {{ end }}'
        runbook: docs/runbooks.md#modeldegraded
        runbook_url: http://127.0.0.1:9797/runbooks#modeldegraded
    - record: model:broken:current
      expr: |
        max by (model, field, cause) (
          model_broken == 1 and on (model, job, instance) monitor_caught_up == 1
        )
    - alert: ModelBroken
      expr: count by (model) (model:broken:current)
      keep_firing_for: 15m
      labels:
        severity: critical
        team: '{{ with printf `monitor_model_info{model=%[1]q} or on (model) last_over_time(monitor_model_info{model=%[1]q}[1d])` $labels.model | query }}{{ or (first . | label "exported_team") (first . | label "team") "none" }}{{ else }}none{{ end }}'
      annotations:
        summary: '{{ $value }} of the fields of {{ $labels.model }} are broken.'
        description: '{{ range printf `model:broken:current{model=%q}` $labels.model | query -}} The field {{ .Labels.field }} is broken ({{ .Labels.cause }}) {{- range printf `min(model_broken_since_timestamp_seconds{model=%q, field=%q})` $labels.model .Labels.field | query }}, since {{ .Value | humanizeTimestamp }}{{ end }}. {{ end }}'
        runbook: docs/runbooks.md#modelbroken
        runbook_url: http://127.0.0.1:9797/runbooks#modelbroken
    - alert: ModelNotJudged
      expr: |
        group by (model, reason) (
          model_judged{reason!~"learning|alerts_off"} == 0
          and on (model, job, instance) monitor_caught_up == 1
        )
        unless on (model) model_judged == 1
      for: 1h
      labels:
        severity: warning
        team: '{{ with printf `monitor_model_info{model=%[1]q} or on (model) last_over_time(monitor_model_info{model=%[1]q}[1d])` $labels.model | query }}{{ or (first . | label "exported_team") (first . | label "team") "none" }}{{ else }}none{{ end }}'
      annotations:
        summary: 'A fault in {{ $labels.model }} would go unnoticed: {{ $labels.reason }}.'
        runbook: docs/runbooks.md#modelnotjudged
        runbook_url: http://127.0.0.1:9797/runbooks#modelnotjudged
    - alert: ModelVersionDegraded
      expr: max by (model, version) (model:degraded:current{version!="", segment=""})
      for: 5m
      keep_firing_for: 15m
      labels:
        severity: warning
        team: '{{ with printf `monitor_model_info{model=%[1]q} or on (model) last_over_time(monitor_model_info{model=%[1]q}[1d])` $labels.model | query }}{{ or (first . | label "exported_team") (first . | label "team") "none" }}{{ else }}none{{ end }}'
      annotations:
        summary: Version {{ $labels.version }} of {{ $labels.model }} is worse than the one it is compared with.
        runbook: docs/runbooks.md#modelversiondegraded
        runbook_url: http://127.0.0.1:9797/runbooks#modelversiondegraded
    - alert: ModelSliceDegraded
      expr: max by (model, segment) (model:degraded:current{segment!=""})
      for: 5m
      keep_firing_for: 15m
      labels:
        severity: warning
        team: '{{ with printf `monitor_model_info{model=%[1]q} or on (model) last_over_time(monitor_model_info{model=%[1]q}[1d])` $labels.model | query }}{{ or (first . | label "exported_team") (first . | label "team") "none" }}{{ else }}none{{ end }}'
      annotations:
        summary: '{{ $labels.model }} has got worse for some values of {{ $labels.segment }}.'
        runbook: docs/runbooks.md#modelslicedegraded
        runbook_url: http://127.0.0.1:9797/runbooks#modelslicedegraded
    - alert: ModelDrifted
      expr: |
        count by (model) (max by (model, field) (
          model_drifted == 1 and on (model, job, instance) monitor_caught_up == 1
        ))
      for: 5m
      keep_firing_for: 15m
      labels:
        severity: warning
        team: '{{ with printf `monitor_model_info{model=%[1]q} or on (model) last_over_time(monitor_model_info{model=%[1]q}[1d])` $labels.model | query }}{{ or (first . | label "exported_team") (first . | label "team") "none" }}{{ else }}none{{ end }}'
      annotations:
        summary: '{{ $value }} of the fields of {{ $labels.model }} have drifted.'
        runbook: docs/runbooks.md#modeldrifted
        runbook_url: http://127.0.0.1:9797/runbooks#modeldrifted
    - record: model_window:samples:enough
      expr: |
        bottomk by (model) (1, max by (model, window) (
          (
            model_samples{exported_version="", segment="", age=""} >= 500
            unless model_samples * (1 - model_baseline_accuracy) < 20
          )
          and on (model, job, instance, version) monitor_caught_up == 1
        ))
    - alert: ModelNoBetterThanBaseline
      expr: |
        group by (model) (
          (
            model_log_loss{exported_version="", segment="", age=""} >= model_baseline_log_loss
            or (
              model_accuracy{exported_version="", segment="", age=""} <= model_baseline_accuracy
              unless model_log_loss{exported_version="", segment="", age=""}
            )
            or (
              model_mae{exported_version="", segment="", age=""} >= model_baseline_mae
              and model_rmse{exported_version="", segment="", age=""} >= model_baseline_rmse
            )
          )
          and on (model, window) model_window:samples:enough
          and on (model, job, instance, version) monitor_caught_up == 1
        )
      for: 30m
      keep_firing_for: 15m
      labels:
        severity: warning
        team: '{{ with printf `monitor_model_info{model=%[1]q} or on (model) last_over_time(monitor_model_info{model=%[1]q}[1d])` $labels.model | query }}{{ or (first . | label "exported_team") (first . | label "team") "none" }}{{ else }}none{{ end }}'
      annotations:
        summary: '{{ $labels.model }} does no better than a constant prediction.'
        runbook: docs/runbooks.md#modelnobetterthanbaseline
        runbook_url: http://127.0.0.1:9797/runbooks#modelnobetterthanbaseline
  - name: model-streams
    interval: 1m
    rules:
    - record: model_stream_outcome:monitor_events:live5m
      expr: |
        max by (model, stream, outcome) (
          increase(monitor_events_total{outcome=~"accepted|rejected"}[5m])
          and on (model, job, instance) min_over_time(monitor_caught_up[5m]) == 1
        )
    - record: model_stream:monitor_matched:live5m
      expr: |
        max by (model, stream) (
          increase(monitor_matched_total{stream!="predictions"}[5m])
          and on (model, job, instance) min_over_time(monitor_caught_up[5m]) == 1
        )
    - record: model_stream_outcome:monitor_events:recent
      expr: |
        sum_over_time(model_stream_outcome:monitor_events:live5m[15m]) / 5
        and on (model, stream) (
          sum by (model, stream) (sum_over_time(model_stream_outcome:monitor_events:live5m[15m]))
          / 5 >= 200
        )
        or sum_over_time(model_stream_outcome:monitor_events:live5m[6h]) / 5
    - record: model_stream:monitor_matched:recent
      expr: |
        sum_over_time(model_stream:monitor_matched:live5m[15m]) / 5
        and on (model, stream) (
          sum by (model, stream) (sum_over_time(model_stream_outcome:monitor_events:live5m[15m]))
          / 5 >= 200
        )
        or sum_over_time(model_stream:monitor_matched:live5m[6h]) / 5
    - record: model_stream:monitor_silence_seconds:allowed
      expr: |
        clamp_min(3 * max by (model, stream) (
          monitor_event_gap_seconds
          > ignoring (stream) group_left monitor_event_gap_seconds{stream="predictions"}
          or monitor_event_gap_seconds{stream="predictions"}
          + ignoring (stream) group_right 0 * monitor_event_gap_seconds
        ), 300)
        and on (model, stream) max_over_time(monitor_events_total{outcome="accepted"}[3d]) >= 30
    - alert: ModelPredictionsStopped
      expr: |
        min by (model) (
          (
            monitor_clock_timestamp_seconds
            - ignoring (stream) monitor_last_event_timestamp_seconds{stream="predictions"}
          )
          and on (model, job, instance) monitor_caught_up == 1
        )
        > on (model) model_stream:monitor_silence_seconds:allowed{stream="predictions"}
      for: 2m
      keep_firing_for: 5m
      labels:
        severity: critical
        team: '{{ with printf `monitor_model_info{model=%[1]q} or on (model) last_over_time(monitor_model_info{model=%[1]q}[1d])` $labels.model | query }}{{ or (first . | label "exported_team") (first . | label "team") "none" }}{{ else }}none{{ end }}'
      annotations:
        summary: '{{ $labels.model }} has made no prediction for {{ $value | humanizeDuration }}.'
        runbook: docs/runbooks.md#modelpredictionsstopped
        runbook_url: http://127.0.0.1:9797/runbooks#modelpredictionsstopped
    - record: model_stream:monitor_silence_seconds:excessive
      expr: |
        min by (model, stream) (
          (
            monitor_last_event_timestamp_seconds{stream="predictions"}
            - ignoring (stream) group_right monitor_last_event_timestamp_seconds
          )
          and on (model, job, instance) monitor_caught_up == 1
        )
        > model_stream:monitor_silence_seconds:allowed
    - alert: ModelLabelsStopped
      expr: max by (model) (model_stream:monitor_silence_seconds:excessive{stream="feedback"})
      for: 2m
      keep_firing_for: 5m
      labels:
        severity: critical
        team: '{{ with printf `monitor_model_info{model=%[1]q} or on (model) last_over_time(monitor_model_info{model=%[1]q}[1d])` $labels.model | query }}{{ or (first . | label "exported_team") (first . | label "team") "none" }}{{ else }}none{{ end }}'
      annotations:
        summary: '{{ $labels.model }} has had no feedback for {{ $value | humanizeDuration }}.'
        runbook: docs/runbooks.md#modellabelsstopped
        runbook_url: http://127.0.0.1:9797/runbooks#modellabelsstopped
    - alert: ModelOutcomeStopped
      expr: model_stream:monitor_silence_seconds:excessive{stream!="feedback"}
      for: 2m
      keep_firing_for: 5m
      labels:
        severity: warning
        team: '{{ with printf `monitor_model_info{model=%[1]q} or on (model) last_over_time(monitor_model_info{model=%[1]q}[1d])` $labels.model | query }}{{ or (first . | label "exported_team") (first . | label "team") "none" }}{{ else }}none{{ end }}'
      annotations:
        summary: '{{ $labels.model }} has had no {{ $labels.stream }} event for {{ $value | humanizeDuration }}.'
        runbook: docs/runbooks.md#modeloutcomestopped
        runbook_url: http://127.0.0.1:9797/runbooks#modeloutcomestopped
    - alert: ModelIdsNotMeeting
      expr: |
        model_stream:monitor_matched:recent
        / on (model, stream) (model_stream_outcome:monitor_events:recent{outcome="accepted"} >= 20)
        < 0.1
      for: 10m
      labels:
        severity: warning
        team: '{{ with printf `monitor_model_info{model=%[1]q} or on (model) last_over_time(monitor_model_info{model=%[1]q}[1d])` $labels.model | query }}{{ or (first . | label "exported_team") (first . | label "team") "none" }}{{ else }}none{{ end }}'
      annotations:
        summary: Only {{ $value | humanizePercentage }} of the {{ $labels.stream }} events of {{ $labels.model }} meet a prediction.
        runbook: docs/runbooks.md#modelidsnotmeeting
        runbook_url: http://127.0.0.1:9797/runbooks#modelidsnotmeeting
    - alert: ModelEventsRejected
      expr: |
        (model_stream_outcome:monitor_events:recent{outcome="rejected"} >= 5)
        / on (model, stream) sum by (model, stream) (model_stream_outcome:monitor_events:recent)
        > 0.01
      for: 10m
      labels:
        severity: warning
        team: '{{ with printf `monitor_model_info{model=%[1]q} or on (model) last_over_time(monitor_model_info{model=%[1]q}[1d])` $labels.model | query }}{{ or (first . | label "exported_team") (first . | label "team") "none" }}{{ else }}none{{ end }}'
      annotations:
        summary: '{{ $value | humanizePercentage }} of the {{ $labels.stream }} events of {{ $labels.model }} are rejected.'
        runbook: docs/runbooks.md#modeleventsrejected
        runbook_url: http://127.0.0.1:9797/runbooks#modeleventsrejected
    - alert: ModelEventsLate
      expr: |
        max by (model, stream) (increase(monitor_events_total{outcome="late"}[1h]) >= 5)
        / max by (model, stream) (
          sum without (outcome) (increase(monitor_events_total{outcome=~"accepted|late"}[1h]))
        )
        > 0.01
      for: 5m
      labels:
        severity: warning
        team: '{{ with printf `monitor_model_info{model=%[1]q} or on (model) last_over_time(monitor_model_info{model=%[1]q}[1d])` $labels.model | query }}{{ or (first . | label "exported_team") (first . | label "team") "none" }}{{ else }}none{{ end }}'
      annotations:
        summary: '{{ $value | humanizePercentage }} of the {{ $labels.stream }} events of {{ $labels.model }} came too late to count. The monitor''s log says why.'
        runbook: docs/runbooks.md#modeleventslate
        runbook_url: http://127.0.0.1:9797/runbooks#modeleventslate
  - name: model-monitor
    rules:
    - alert: ModelNotRunning
      expr: |
        group by (model, cause) (monitor_model_problem{cause!="change"})
        unless on (model) monitor_model_up == 1
        unless on (model) monitor_model_problem{cause="change"}
      for: 5m
      labels:
        severity: critical
        team: '{{ with printf `monitor_model_info{model=%[1]q} or on (model) last_over_time(monitor_model_info{model=%[1]q}[1d])` $labels.model | query }}{{ or (first . | label "exported_team") (first . | label "team") "none" }}{{ else }}none{{ end }}'
      annotations:
        summary: '{{ $labels.model }} is not being watched. The monitor''s status page says why.'
        runbook: docs/runbooks.md#modelnotrunning
        runbook_url: http://127.0.0.1:9797/runbooks#modelnotrunning
    - alert: ModelChangeRefused
      expr: group by (model) (monitor_model_problem{cause="change"})
      for: 5m
      labels:
        severity: warning
        team: '{{ with printf `monitor_model_info{model=%[1]q} or on (model) last_over_time(monitor_model_info{model=%[1]q}[1d])` $labels.model | query }}{{ or (first . | label "exported_team") (first . | label "team") "none" }}{{ else }}none{{ end }}'
      annotations:
        summary: A change to {{ $labels.model }} was refused, so it runs on its earlier settings.
        runbook: docs/runbooks.md#modelchangerefused
        runbook_url: http://127.0.0.1:9797/runbooks#modelchangerefused
    - alert: ModelThresholdMissing
      expr: min by (model) (model_undecided_rate{version="", segment=""}) > 0
      for: 5m
      labels:
        severity: warning
        team: '{{ with printf `monitor_model_info{model=%[1]q} or on (model) last_over_time(monitor_model_info{model=%[1]q}[1d])` $labels.model | query }}{{ or (first . | label "exported_team") (first . | label "team") "none" }}{{ else }}none{{ end }}'
      annotations:
        summary: A version of {{ $labels.model }} has no threshold, so it is not being judged.
        runbook: docs/runbooks.md#modelthresholdmissing
        runbook_url: http://127.0.0.1:9797/runbooks#modelthresholdmissing
    - alert: ModelSeriesLeftOut
      expr: max by (model) (monitor_series_left_out) > 0
      for: 15m
      keep_firing_for: 15m
      labels:
        severity: warning
        team: '{{ with printf `monitor_model_info{model=%[1]q} or on (model) last_over_time(monitor_model_info{model=%[1]q}[1d])` $labels.model | query }}{{ or (first . | label "exported_team") (first . | label "team") "none" }}{{ else }}none{{ end }}'
      annotations:
        summary: '{{ $value }} series of {{ $labels.model }} are over its limit, and are left out.'
        runbook: docs/runbooks.md#modelseriesleftout
        runbook_url: http://127.0.0.1:9797/runbooks#modelseriesleftout
    - record: model_instance:monitors_up:last
      expr: |
        group by (model, job, instance) (monitor_model_info)
        * on (job) group_left count by (job) (up == 1)
        or on (model) (
          model_instance:monitors_up:last
          unless on (job, instance) monitor_ready == 1
          unless (
            model_instance:monitors_up:last <= on (job) group_left count by (job) (up == 1)
            unless on (job, instance) up
          )
          and on (model) last_over_time(monitor_model_info[1d])
        )
    - alert: ModelMonitorGone
      expr: |
        group by (model) (model_instance:monitors_up:last)
        unless on (model) monitor_model_info
        and on () up{job="model-monitor"} == 1
      for: 5m
      labels:
        severity: critical
        team: '{{ with printf `monitor_model_info{model=%[1]q} or on (model) last_over_time(monitor_model_info{model=%[1]q}[1d])` $labels.model | query }}{{ or (first . | label "exported_team") (first . | label "team") "none" }}{{ else }}none{{ end }}'
      annotations:
        summary: The monitor of {{ $labels.model }} does not answer, and no other watches it.
        runbook: docs/runbooks.md#modelmonitorgone
        runbook_url: http://127.0.0.1:9797/runbooks#modelmonitorgone
    - alert: MonitorConfigNotApplied
      expr: count by (job) (monitor_config_applied == 0)
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: The monitor's main config is invalid, or has a change that needs a restart.
        runbook: docs/runbooks.md#monitorconfignotapplied
        runbook_url: http://127.0.0.1:9797/runbooks#monitorconfignotapplied
    - alert: MonitorDown
      expr: absent(up{job="model-monitor"} == 1)
      for: 5m
      labels:
        severity: critical
        job: model-monitor
      annotations:
        summary: No monitor answers, so no model is being watched.
        runbook: docs/runbooks.md#monitordown
        runbook_url: http://127.0.0.1:9797/runbooks#monitordown
    - alert: MonitorReplicaDown
      expr: count by (job) (up{job="model-monitor"} == 0) and on (job) up == 1
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: '{{ $value }} of the monitor''s replicas do not answer.'
        runbook: docs/runbooks.md#monitorreplicadown
        runbook_url: http://127.0.0.1:9797/runbooks#monitorreplicadown
    - alert: MonitorShardsMissing
      expr: max by (job) (monitor_shards_missing) > 0
      for: 5m
      keep_firing_for: 5m
      labels:
        severity: critical
      annotations:
        summary: '{{ $value }} of the cluster''s shards are silent, so its numbers stand still.'
        runbook: docs/runbooks.md#monitorshardsmissing
        runbook_url: http://127.0.0.1:9797/runbooks#monitorshardsmissing
    - record: job_model:monitor_behind_seconds:min
      expr: |
        time() - max by (job, model) (monitor_clock_timestamp_seconds)
        unless on (model) monitor_model_problem{cause="topic"}
    - alert: MonitorFallingBehind
      expr: |
        max by (job) (
          job_model:monitor_behind_seconds:min > 600
          and job_model:monitor_behind_seconds:min >= job_model:monitor_behind_seconds:min offset 10m
        )
      for: 5m
      keep_firing_for: 15m
      labels:
        severity: critical
      annotations:
        summary: The monitor is {{ $value | humanizeDuration }} behind and is not gaining.
        runbook: docs/runbooks.md#monitorfallingbehind
        runbook_url: http://127.0.0.1:9797/runbooks#monitorfallingbehind
    - alert: MonitorCatchingUpSlowly
      expr: max by (job) (job_model:monitor_behind_seconds:min) > 600
      for: 1h
      labels:
        severity: warning
      annotations:
        summary: After an hour the monitor is still {{ $value | humanizeDuration }} behind.
        runbook: docs/runbooks.md#monitorcatchingupslowly
        runbook_url: http://127.0.0.1:9797/runbooks#monitorcatchingupslowly
    - alert: MonitorNotReady
      expr: count by (job) (monitor_ready == 0)
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: A monitor is not ready. Its /readyz gives the cause.
        runbook: docs/runbooks.md#monitornotready
        runbook_url: http://127.0.0.1:9797/runbooks#monitornotready
    - alert: MonitorCheckpointFailing
      expr: count by (job) (monitor_checkpoint_failing == 1)
      for: 5m
      keep_firing_for: 5m
      labels:
        severity: warning
      annotations:
        summary: A monitor cannot save its state.
        runbook: docs/runbooks.md#monitorcheckpointfailing
        runbook_url: http://127.0.0.1:9797/runbooks#monitorcheckpointfailing
    - alert: MonitorFileSetAside
      expr: max by (job, topic) (monitor_files_set_aside) > 0
      for: 5m
      labels:
        severity: warning
      annotations:
        summary: A file of {{ $labels.topic }} cannot be read. The monitor's log says which and why.
        runbook: docs/runbooks.md#monitorfilesetaside
        runbook_url: http://127.0.0.1:9797/runbooks#monitorfilesetaside
    - alert: MonitorArchiveFailing
      expr: count by (job) (monitor_archive_failing == 1)
      for: 5m
      keep_firing_for: 5m
      labels:
        severity: warning
      annotations:
        summary: A monitor cannot write its archive, so its state is growing.
        runbook: docs/runbooks.md#monitorarchivefailing
        runbook_url: http://127.0.0.1:9797/runbooks#monitorarchivefailing
    - alert: MonitorDataLost
      expr: |
        group by (job) (
          (
            monitor_lost_records_total > 0
            unless monitor_lost_records_total == monitor_lost_records_total offset 1h
          )
          or (
            monitor_topic_recreations_total > 0
            unless monitor_topic_recreations_total == monitor_topic_recreations_total offset 1h
          )
          or (
            monitor_damaged_checkpoints_total > 0
            unless monitor_damaged_checkpoints_total == monitor_damaged_checkpoints_total offset 1h
          )
        )
      labels:
        severity: warning
      annotations:
        summary: Records or a checkpoint were lost in the last hour. The monitor's log has details.
        runbook: docs/runbooks.md#monitordatalost
        runbook_url: http://127.0.0.1:9797/runbooks#monitordatalost
