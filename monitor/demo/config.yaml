# The models of `monitor demo`. Their traffic is simulated.
# To watch it through a broker, run `monitor demo --kafka HOST:PORT` and `monitor run` on this file.
kafka:
  bootstrap_servers: ${KAFKA_BOOTSTRAP_SERVERS:-localhost:9092}
  group_id: monitor-demo
listen: ${MONITOR_LISTEN:-127.0.0.1:9797}
state: ${MONITOR_STATE:-./state}

models:
  - name: card-fraud
    task: binary
    predictions: {topic: fraud.scores}
    feedback: {topic: fraud.reviews}
    outcomes: [{name: sale, topic: fraud.sales}]
    wait: 25s
    windows: &windows [5m, 1h, 1d, 1000]
    segments: [country]
    features: [amount, account_age_days, device]
    costs: {false_positive: 8, false_negative: 60}

  - name: ticket-routing
    task: multiclass
    classes: [billing, delivery, returns, account]
    predictions: {topic: tickets.routes}
    feedback: {topic: tickets.resolutions}
    outcomes: [{name: escalation, topic: tickets.escalations}]
    wait: 25s
    windows: *windows
    segments: [channel]
    features: [words, language]

  - name: delivery-time
    task: regression
    predictions: {topic: deliveries.estimates}
    feedback: {topic: deliveries.arrivals}
    outcomes: [{name: tip, topic: deliveries.tips}]
    wait: 25s
    windows: *windows
    segments: [city]
    features: [distance_km, basket_size]

  - name: product-search
    task: ranking
    k: [5]
    predictions: {topic: search.results}
    feedback: {topic: search.clicks}
    outcomes: [{name: purchase, topic: search.purchases}]
    wait: 25s
    windows: *windows
    segments: [platform]
    features: [query_words]
