"""Quix Streams. A dict is faster than its state stores, and msgspec than its JSON reader."""

from typing import Any

from quixstreams import Application

from benchmarks.peers.histograms import HistogramJoin, answers
from benchmarks.peers.job import decoders, finish, librdkafka, start

job, join = start(), HistogramJoin()
settings, left = librdkafka(job), job.messages
app = Application(
    broker_address=job.broker,
    consumer_group=settings["group.id"],
    auto_offset_reset="earliest",
    commit_interval=60,
    auto_create_topics=False,
    use_changelog_topics=False,
    loglevel="WARNING",
    consumer_extra_config={
        key: settings[key]
        for key in ("enable.metrics.push", "fetch.queue.backoff.ms", "queued.min.messages")
    },
    producer_extra_config={"enable.metrics.push": "false"},
)


def consume(stream: str, add: Any) -> None:
    decode = decoders(job)[stream].decode

    def count(body: bytes) -> None:
        global left
        add((decode(body),))
        left -= 1
        if not left:
            finish(answers(join.cells))

    app.dataframe(app.topic(job.topics[stream], value_deserializer="bytes")).update(count)


consume("predictions", join.add_predictions)
consume("feedback", join.add_feedback)
app.run()
