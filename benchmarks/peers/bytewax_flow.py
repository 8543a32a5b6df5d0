"""Bytewax on one worker. A dict over whole batches is faster than its keyed join."""

from typing import Any

import bytewax.operators as op
from bytewax.connectors.kafka import KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.testing import TestingSink, run_main

from benchmarks.peers.histograms import HistogramJoin, answers
from benchmarks.peers.job import decoders, finish, librdkafka, start

job, join, flow = start(), HistogramJoin(), Dataflow("join")


def consume(stream: str, add: Any) -> None:
    decode = decoders(job)[stream].decode_lines

    def count(messages: list[Any]) -> list[None]:
        add(decode(b"\n".join([message.value for message in messages])))
        return []

    topics, settings = [job.topics[stream]], librdkafka(job)
    source = KafkaSource([job.broker], topics, tail=False, add_config=settings, batch_size=2000)
    counted = op.flat_map_batch(f"count_{stream}", op.input(stream, flow, source), count)
    op.output(f"end_{stream}", counted, TestingSink([]))


consume("predictions", join.add_predictions)
consume("feedback", join.add_feedback)
run_main(flow)
finish(answers(join.cells))
