apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [service.yaml, statefulset.yaml]
labels:
  - pairs: {app.kubernetes.io/name: model-monitor}
    includeSelectors: true
configMapGenerator:
  - name: model-monitor
    files: [monitor.yaml]
