apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: model-monitor
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: model-monitor}
