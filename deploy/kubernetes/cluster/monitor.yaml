# An example. Every worker gets the same file.
cluster: {shards: 12}
kafka:
  bootstrap_servers: kafka:9092
  group_id: model-monitor
listen: 0.0.0.0:9797
state: s3://example-bucket/model-monitor
checkpoint:
  s3:
    endpoint: https://s3.example.com
    access_key_id: ${S3_ACCESS_KEY_ID}
    secret_access_key: ${S3_SECRET_ACCESS_KEY}
    cache: /var/lib/monitor/cache

models:
  - name: fraud
    task: binary
    predictions: {topic: fraud.scores}
    feedback: {topic: fraud.labels}
    wait: 7d
