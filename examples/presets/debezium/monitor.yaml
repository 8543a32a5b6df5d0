# Debezium's inserts, updates and deletes. The events in this folder are simulated.
#   monitor replay -c monitor.yaml --predictions predictions.jsonl --feedback feedback.jsonl
models:
  - name: fraud
    task: binary
    wait: 1h
    predictions: {topic: shop.public.scores, preset: debezium, fields: {id: payment_id}}
    feedback: {topic: shop.public.reviews, preset: debezium, fields: {id: payment_id, label: is_fraud}}
