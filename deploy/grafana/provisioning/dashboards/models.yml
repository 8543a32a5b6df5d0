apiVersion: 1
providers:
  - name: model-monitor
    folder: Models
    type: file
    options:
      path: /etc/grafana/dashboards
