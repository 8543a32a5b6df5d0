# An example. Replace it from an overlay.
kafka:
  bootstrap_servers: kafka:9092
  group_id: ${POD_NAME} # one for each replica, so that lag tools tell them apart
  # Each key of the Secret `model-monitor` is a file:
  # security_protocol: SASL_SSL
  # sasl_mechanism: SCRAM-SHA-512
  # sasl_plain_username: monitor
  # sasl_plain_password: ${file:/etc/monitor-secrets/kafka-password}
listen: 0.0.0.0:9797
state: /var/lib/monitor/state

models:
  - /etc/monitor-teams/*.yaml # the ConfigMap `model-monitor-teams`, which is reloaded
  - name: fraud
    task: binary
    predictions: {topic: fraud.scores}
    feedback: {topic: fraud.labels}
    wait: 7d
