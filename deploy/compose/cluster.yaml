# Written by `python -m deploy.generate` from the demo's config. Do not edit.
cluster: {shards: 8}
kafka:
  bootstrap_servers: ${KAFKA_BOOTSTRAP_SERVERS:-localhost:9092}
  group_id: monitor-demo-cluster
listen: ${MONITOR_LISTEN:-127.0.0.1:9797}
state: ${MONITOR_STATE:-./state}
archive: {path: "${MONITOR_STATE:-./state}/archive", retention: 1d}

models:
  - name: card-fraud
    task: binary
    predictions: {topic: fraud.scores}
    feedback:
      - topic: fraud.reviews
      # Only the demo needs this empty topic. It appears once the simulated past has been written,
      # and the watermark waits for it, so that none of that past arrives late.
      - &started {topic: demo.started}
    outcomes: [{name: sale, topic: fraud.sales}]
    wait: 25s
    windows: &windows [5m, 1h, 1d, 1000]
    segments: [country]
    features: [amount, account_age_days, device]
    costs: {false_positive: 8, false_negative: 60}
    false_positive_rates: [0.01]
    top_shares: [0.05]
    fairness: {country: US}
    alerts: &alerts {step: 5s, cycle: 30m}  # quick, for a demo; real traffic repeats daily

  - name: ticket-routing
    task: multiclass
    classes: [billing, delivery, returns, account]
    predictions: {topic: tickets.routes}
    feedback: [{topic: tickets.resolutions}, *started]
    outcomes: [{name: escalation, topic: tickets.escalations, better: lower}]
    wait: 25s
    windows: *windows
    segments: [channel]
    features: [words, language]
    alerts: *alerts

  - name: delivery-time
    task: regression
    predictions: {topic: deliveries.estimates}
    feedback: [{topic: deliveries.arrivals}, *started]
    outcomes: [{name: tip, topic: deliveries.tips}]
    wait: 25s
    windows: *windows
    segments: [city]
    features: [distance_km, basket_size]
    alerts: *alerts

  - name: product-search
    task: ranking
    k: [5]
    predictions: {topic: search.results}
    feedback: [{topic: search.clicks}, *started]
    outcomes: [{name: purchase, topic: search.purchases}]
    wait: 25s
    windows: *windows
    segments: [platform]
    features: [query_words]
    alerts: *alerts
