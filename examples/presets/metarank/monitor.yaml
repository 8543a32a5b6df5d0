# Metarank rankings and interactions, which share one topic. The events in this folder are simulated.
#   monitor replay -c monitor.yaml --predictions predictions.jsonl --feedback feedback.jsonl --complete
models:
  - name: search
    task: ranking
    wait: 10m
    segments: [source]
    predictions:
      topic: metarank-events
      preset: metarank
      fields: {source: "fields[name=source].value"}
    feedback: {topic: metarank-events, preset: metarank}
