# Table rows in Kafka Connect's JSON envelope. The events in this folder are simulated.
#   monitor replay -c monitor.yaml --predictions predictions.jsonl --feedback feedback.jsonl
models:
  - name: fraud
    task: binary
    wait: 1h
    features: [amount]
    predictions: {topic: scores, preset: connect, fields: {id: payment_id, timestamp: scored_at}}
    feedback:
      topic: reviews
      preset: connect
      fields: {id: payment_id, label: is_fraud, timestamp: reviewed_at}
