"""No peer, but the most that the product could do: its source and its decoder alone."""

import gc

from benchmarks.peers.job import finish, start
from monitor.config import parse_config
from monitor.core.times import wall_clock
from monitor.decode import Decoder
from monitor.sources.kafka import KafkaSource

job = start()
gc.enable()
config = parse_config(job.config)
[model] = config.models
decoders = {
    stream.topic: Decoder(config, [(model, name, stream)]) for name, stream in model.streams
}
source, left = KafkaSource(config.kafka, config.topics, {}), job.messages
decoded_events = 0
while left:
    for messages in source.poll(0.4).messages:
        [decoded] = decoders[messages.topic].decode(messages, wall_clock())
        decoded_events += len(decoded.events)
        left -= len(messages)
finish({"samples": decoded_events / 2})
