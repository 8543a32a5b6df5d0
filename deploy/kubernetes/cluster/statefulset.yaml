apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: model-monitor
spec:
  minReadySeconds: 20 # a rollout lets each handover finish
  volumeClaimTemplates: null
  template:
    spec:
      containers:
        - name: monitor
          env:
            - name: S3_ACCESS_KEY_ID
              valueFrom:
                secretKeyRef: {name: model-monitor, key: s3-access-key-id}
            - name: S3_SECRET_ACCESS_KEY
              valueFrom:
                secretKeyRef: {name: model-monitor, key: s3-secret-access-key}
          # The reporting worker is not ready while two configs are in use, and waiting for it
          # would hold up the rollout that ends that.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
      volumes:
        # Only copies of what is in the bucket, so a pod can start on any node.
        - name: state
          emptyDir: {sizeLimit: 20Gi}
