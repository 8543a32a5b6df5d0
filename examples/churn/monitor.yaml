# The files beside this config are simulated.
kafka:
  bootstrap_servers: localhost:9092
  group_id: monitor
models:
  - name: churn
    task: binary
    predictions: {topic: churn.scores}
    feedback: {topic: churn.labels}
    wait: 3d
    windows: [1d, 7d]
    segments: [plan]
