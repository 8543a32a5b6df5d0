"""The monitor's own health. Counters start from zero in each process."""

from monitor.catalogue.entry import Entry, Unit


def _gauge(name: str, title: str, definition: str, unit: Unit, *labels: str) -> Entry:
    return Entry(f"monitor_{name}", title, definition, unit, "gauge", labels)


def _counter(name: str, title: str, definition: str, *labels: str) -> Entry:
    return Entry(f"monitor_{name}_total", title, definition, "count", "counter", labels)


# fmt: off
HEALTH = (
    _gauge("model_info", "Model", "Always 1, for each configured model, with its `labels`.",
           "flag", "model", "task"),
    _gauge("model_up", "Runs as configured",
           "0 while the model is set aside, its last change is refused or a topic is unreadable.",
           "flag", "model"),
    _gauge("model_problem", "Why it does not",
           "1 while the model is not up, by cause: start, change, topic or workers.",
           "flag", "model", "cause"),
    _counter("events", "Events",
             "Events read, by outcome: accepted, duplicate, filtered, late or rejected.",
             "model", "stream", "outcome"),
    _counter("rejected", "Rejects", "Rejected events, by reason.", "model", "stream", "reason"),
    _counter("matched", "Matched",
             "Events that were counted in a pair (predictions) or met a prediction (the rest).",
             "model", "stream"),
    _counter("expired", "Expired", "Events whose wait ended without a match.", "model", "stream"),
    _gauge("waiting", "Waiting", "Events with an open wait and no match yet.",
           "count", "model", "stream"),
    _gauge("waiting_age_seconds", "Age of what waits",
           "Age of the predictions that still wait, at percentile 50, 90 and 99.",
           "seconds", "model", "percentile"),
    _gauge("wait_seconds", "Wait", "The stream's configured wait.", "seconds", "model", "stream"),
    _gauge("last_event_timestamp_seconds", "Last event",
           "Event time of the stream's newest accepted event.", "timestamp", "model", "stream"),
    _gauge("event_gap_seconds", "Usual longest gap",
           "The stream's longest silence in 14 days; in a quiet stream's first day, 8 h or more.",
           "seconds", "model", "stream"),
    _gauge("clock_timestamp_seconds", "Watermark", "The model's event-time clock.",
           "timestamp", "model"),
    _gauge("caught_up", "Caught up", "0 while the model reads a backlog.", "flag", "model"),
    _gauge("held_bytes", "Held events", "Size of the events held to join, in memory or on disk.",
           "bytes", "model", "place"),
    _gauge("lag_records", "Lag",
           "Records in the topic that are not read yet, with those behind an open transaction.",
           "count", "topic"),
    _gauge("kafka_up", "Kafka reachable", "0 while no broker answers.", "flag"),
    _counter("kafka_throttled_seconds", "Throttled",
             "Seconds for which a broker's quota held the monitor's requests back."),
    _gauge("topic_up", "Topic readable", "0 while the topic is missing or refused.",
           "flag", "topic"),
    _counter("consumer_restarts", "Consumer restarts",
             "Times the Kafka consumer was replaced after an error or a stall."),
    _counter("lost_records", "Lost records",
             "Offsets that could not be read, by cause: retention, truncation or corrupt.",
             "topic", "cause"),
    _counter("topic_recreations", "Recreated topics",
             "Times the topic was found deleted and created again.", "topic"),
    _counter("dead_letter_failures", "Dead-letter failures",
             "Rejected messages that could not be written to the dead-letter topic."),
    _gauge("checkpoint_timestamp_seconds", "Last checkpoint",
           "When the last checkpoint was completed.", "timestamp"),
    _gauge("checkpoint_duration_seconds", "Checkpoint time",
           "How long the last checkpoint took.", "seconds"),
    _gauge("checkpoint_written_bytes", "Checkpoint size", "What the last checkpoint wrote.",
           "bytes"),
    _gauge("checkpoint_failing", "Checkpoint failing", "1 while checkpoints cannot be written.",
           "flag"),
    _counter("checkpoint_failures", "Checkpoint failures", "Checkpoints that were not written."),
    _counter("damaged_checkpoints", "Damaged checkpoints",
             "Checkpoints that were found damaged and passed over for an earlier one."),
    _gauge("shards_owned", "Shards owned", "Shards that this worker of a cluster holds.", "count"),
    _gauge("shards_missing", "Shards missing",
           "Shards that the reporting worker does not hear from. The numbers then stand still.",
           "count"),
    _counter("rewinds", "Rewinds",
             "Times this worker read its partitions again for a shard that lacked events."),
    _gauge("config_applied", "Config applied",
           "0 while the main config file is invalid, or has a change that needs a restart.",
           "flag"),
    _counter("config_reloads", "Reloads", "Times the models were read again from the config."),
    _gauge("ready", "Ready", "1 when /readyz answers 200.", "flag"),
    _gauge("snapshot_age_seconds", "Snapshot age", "Age of the numbers in this scrape.", "seconds"),
)
# fmt: on
