"""Several workers that share one config: Kafka decides who owns what, and carries the shuffle.

    source topics -> reader -> shuffle -> shard -> summaries -> reporter -> /metrics

An envelope may be lost, repeated or sent by a worker that was replaced. Only the shards'
checkpoints say what has been counted, and a shard asks again for whatever it lacks.
"""

from monitor.cluster.worker import run

__all__ = ["run"]
