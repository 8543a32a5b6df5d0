# KServe's logger with V1 responses, as structured CloudEvents. The events in this folder are simulated.
#   monitor replay -c monitor.yaml --predictions predictions.jsonl --feedback feedback.jsonl --complete
models:
  - name: churn
    task: binary
    wait: 1h
    predictions:
      topic: inference-logs
      preset: kserve_v1
    feedback:
      topic: churn-labels
      fields: {id: [request, row]}  # a request has several rows
