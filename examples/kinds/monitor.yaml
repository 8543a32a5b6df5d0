# The files beside this config are simulated. docs/models.md has the commands.
kafka:
  bootstrap_servers: localhost:9092
  group_id: monitor
defaults:
  wait: 1h
  windows: [1d]
models:
  - name: tagger
    task: multilabel
    predictions: {topic: tags}
    segments: [channel]

  - name: demand
    task: regression
    predictions: {topic: demand, fields: {label: sold}}
    quantiles: {0.1: p10, 0.5: p50, 0.9: p90}
    naive: last_week
    segments: [store]

  - name: assistant
    task: rated
    predictions: {topic: answers}
    outcomes:
      - {name: thumbs, topic: thumbs, values: {up: 1, down: 0}}
      - {name: judge, topic: answers, fields: {value: grade}}
      - {name: latency, topic: answers, fields: {value: latency_ms}, better: lower, wait: 1s}
    segments: [language]

  - name: detector
    task: binary
    predictions: {topic: detector}
    feedback: none
    score_type: raw
    threshold: 3
    segments: [site]

  - name: search
    task: ranking
    predictions: {topic: queries}
    feedback: none
    features: {embedding: vector}
    alerts: {cycle: 1h}

  - name: eta
    task: regression
    predictions: {topic: trips}
    feedback: {topic: arrivals}
    wait: 6h
    features: [weather]
