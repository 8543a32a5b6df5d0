apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: model-monitor
spec:
  serviceName: model-monitor
  # Each replica reads everything and keeps its own state. Two give availability, not speed.
  replicas: 1
  podManagementPolicy: Parallel
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60 # for the last checkpoint
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: model-monitor}
      containers:
        - name: monitor
          image: model-monitor:0.1.0
          args: [run, --config, /etc/monitor/monitor.yaml]
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: http, containerPort: 9797}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/monitor, readOnly: true}
            - {name: teams, mountPath: /etc/monitor-teams, readOnly: true}
            - {name: secrets, mountPath: /etc/monitor-secrets, readOnly: true}
            - {name: state, mountPath: /var/lib/monitor}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: model-monitor}
        - name: teams
          configMap: {name: model-monitor-teams, optional: true}
        - name: secrets
          secret: {secretName: model-monitor, optional: true, defaultMode: 288} # 0440
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
