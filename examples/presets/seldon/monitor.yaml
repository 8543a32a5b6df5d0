# Seldon Core 1's logger: responses and feedback share one topic. The events in this folder are simulated.
#   monitor replay -c monitor.yaml --predictions predictions.jsonl --feedback feedback.jsonl --complete
models:
  - name: income
    task: binary
    wait: 1h
    predictions: {topic: seldon-logs, preset: seldon}
    feedback: {topic: seldon-logs, preset: seldon}
