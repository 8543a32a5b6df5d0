"""Several workers that share one config: Kafka decides who owns what, and carries the shuffle.

    source topics -> reader -> blocks -> shard -> summaries -> reporter -> /metrics

A parcel may be lost, repeated or sent by a worker that was replaced. Only the shards' checkpoints
say what has been counted, and whatever is lacking is asked for again.
"""

from monitor.cluster.worker import run

__all__ = ["run"]
