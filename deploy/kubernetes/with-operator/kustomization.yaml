# An overlay to copy: two replicas, scraped and alerted on by the Prometheus Operator.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
components: [../prometheus-operator]
replicas:
  - {name: model-monitor, count: 2}
images:
  - {name: model-monitor, newName: registry.example.com/model-monitor}
