global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # The rules look for this job name. The host name finds every replica of the service.
  - job_name: model-monitor
    dns_sd_configs:
      - names: [monitor]
        type: A
        port: 9797
        refresh_interval: 10s
