# An overlay to copy: workers that share the load, with their state in a bucket.
# The Secret `model-monitor` holds `s3-access-key-id` and `s3-secret-access-key`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base, disruption-budget.yaml]
replicas:
  - {name: model-monitor, count: 4} # any number up to `cluster.shards`; more stand by
configMapGenerator:
  - name: model-monitor
    behavior: replace
    files: [monitor.yaml]
patches:
  - path: statefulset.yaml
images:
  - {name: model-monitor, newName: registry.example.com/model-monitor}
