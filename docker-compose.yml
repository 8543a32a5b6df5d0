# The whole stack on simulated traffic. After `docker compose up`:
#   http://127.0.0.1:3000  Grafana         http://127.0.0.1:9797  the monitor's status page
#   http://127.0.0.1:9090  Prometheus      http://127.0.0.1:9093  Alertmanager
name: model-monitor

x-probe: &probe
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 2m

x-monitor: &monitor
  build: .
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  restart: unless-stopped
  depends_on:
    kafka: {condition: service_healthy}

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *probe
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]

  traffic:
    <<: *monitor
    command: [demo, --kafka, "kafka:19092", --bad-after, 3m]

  monitor: &reader
    <<: *monitor
    environment:
      KAFKA_BOOTSTRAP_SERVERS: kafka:19092
      MONITOR_LISTEN: 0.0.0.0:9797
      MONITOR_STATE: /var/lib/monitor/state
    ports: ["127.0.0.1:9797:9797"]
    volumes:
      - ./monitor/demo/config.yaml:/etc/monitor/monitor.yaml:ro
      - state:/var/lib/monitor
    stop_grace_period: 1m
    healthcheck:
      <<: *probe
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen("http://127.0.0.1:9797/readyz")

  # docker compose --profile cluster up --scale monitor=0
  workers:
    <<: *reader
    profiles: [cluster]
    deploy: {replicas: 3}
    ports: ["127.0.0.1::9797"]
    networks:
      default: {aliases: [monitor]} # the name that Prometheus looks up
    volumes:
      - ./deploy/compose/cluster.yaml:/etc/monitor/monitor.yaml:ro
      - cluster-state:/var/lib/monitor

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./deploy/alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9093/-/ready"]

  grafana:
    image: grafana/grafana:12.3.1
    restart: unless-stopped
    depends_on:
      prometheus: {condition: service_healthy}
    environment:
      # Anyone who reaches the port may look, and there is no account to log in to.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fleet.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./monitor/export/shipped/dashboards:/etc/grafana/dashboards:ro
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  alertmanager:
  cluster-state:
  kafka:
  prometheus:
  state:
