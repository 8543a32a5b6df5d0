"""What the alerts read: counts of keys by step of event time, which merge across shards."""
