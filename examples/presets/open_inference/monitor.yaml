# Open Inference Protocol (V2) responses, as structured CloudEvents. The events in this folder are simulated.
#   monitor replay -c monitor.yaml --predictions predictions.jsonl --feedback feedback.jsonl --complete
models:
  - name: iris
    task: multiclass
    classes: [setosa, versicolor, virginica]
    wait: 1h
    predictions:
      topic: inference-logs
      preset: open_inference
    feedback:
      topic: iris-labels
      fields: {id: [request, row]}
