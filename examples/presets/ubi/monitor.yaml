# OpenSearch User Behavior Insights queries and events. The events in this folder are simulated.
#   monitor replay -c monitor.yaml --predictions predictions.jsonl --feedback feedback.jsonl --complete
models:
  - name: search
    task: ranking
    wait: 10m
    predictions: {topic: ubi_queries, preset: ubi}
    feedback: {topic: ubi_events, preset: ubi}
