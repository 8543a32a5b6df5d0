apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: model-monitor
spec:
  jobLabel: app.kubernetes.io/name # the rules look for job="model-monitor"
  selector:
    matchLabels: {app.kubernetes.io/name: model-monitor}
  endpoints:
    - port: http
      interval: 30s
