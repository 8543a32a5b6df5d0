apiVersion: v1
kind: Service
metadata:
  name: model-monitor
spec:
  clusterIP: None
  # A monitor that is not ready must still be scraped: its metrics say what is wrong.
  publishNotReadyAddresses: true
  ports:
    - {name: http, port: 9797, targetPort: http}
