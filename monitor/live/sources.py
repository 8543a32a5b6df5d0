"""The sources of a config's streams as one: Kafka, and each pattern of files."""

import time
from collections.abc import Callable, Mapping, Set

import xxhash

from monitor.config import Config
from monitor.core.messages import FILES, Partition
from monitor.decode import Decoder
from monitor.sources.kafka import KafkaSource
from monitor.sources.protocol import EARLIEST, Fetch, PartitionState, Position
from monitor.sources.watched import FileSource
from monitor.state.store import open_store

_BRIEF_SECONDS = 0.01


class Sources:
    """Reads the partitions that `keep` chooses. See `KafkaSource` for `positions` and `rewind`."""

    def __init__(
        self,
        config: Config,
        positions: Mapping[Partition, Position],
        rewind: Set[Partition],
        keep: Callable[[Partition], bool] = lambda _: True,
    ) -> None:
        self._patterns = [topic for topic in config.topics if topic.startswith(FILES)]
        self._files: dict[Partition, FileSource] = {}
        for partition in filter(keep, (Partition(topic, 0) for topic in self._patterns)):
            start = None if partition in rewind else positions.get(partition)
            self._files[partition] = _open_files(
                config, partition, start or Position(EARLIEST, None)
            )
        topics = set(config.topics).difference(self._patterns)
        self._kafka: KafkaSource | None = None
        self._unconfigured: dict[str, str] = {}  # a reload can add a topic to a service of files
        if not config.kafka.get("bootstrap_servers"):
            self._unconfigured = dict.fromkeys(topics, "`kafka.bootstrap_servers` is not set")
        elif topics:
            self._kafka = KafkaSource(config.kafka, topics, positions, rewind, keep)
        self._states: Mapping[Partition, PartitionState] = {}

    def poll(self, timeout_seconds: float, paused: Set[Partition]) -> Fetch:
        if self._kafka and not self._files:
            fetch = self._kafka.poll(timeout_seconds, paused)
        else:
            fetch = self._poll_all(timeout_seconds, paused)
        self._states = fetch.partitions
        return fetch

    def partitions(self) -> Mapping[Partition, PartitionState]:
        """As of the last poll."""
        return self._states

    def partition_counts(self) -> Mapping[str, int]:
        """Of the topics found so far, whether or not their partitions are kept."""
        counts = self._kafka.partition_counts() if self._kafka else {}
        return {**counts, **dict.fromkeys(self._patterns, 1)}

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        if self._kafka:
            self._kafka.commit(
                {p: at for p, at in offsets.items() if not p.topic.startswith(FILES)}
            )

    def close(self) -> None:
        for source in filter(None, [*self._files.values(), self._kafka]):
            source.close()

    def _poll_all(self, seconds: float, paused: Set[Partition]) -> Fetch:
        fetches = [source.poll(0, paused) for source in self._files.values()]
        if any(s.lag and p not in paused for f in fetches for p, s in f.partitions.items()):
            seconds = min(seconds, _BRIEF_SECONDS)
        if self._kafka:
            fetches.append(self._kafka.poll(seconds, paused))
        else:
            time.sleep(seconds)
            fetches.append(Fetch((), {}, topic_problems=self._unconfigured))
        return Fetch(
            [batch for fetch in fetches for batch in fetch.messages],
            {p: state for fetch in fetches for p, state in fetch.partitions.items()},
            [loss for fetch in fetches for loss in fetch.losses],
            [problem for fetch in fetches for problem in fetch.problems],
            [sample for fetch in fetches for sample in fetch.health],
            {topic: why for fetch in fetches for topic, why in fetch.topic_problems.items()},
        )


def _open_files(config: Config, partition: Partition, start: Position) -> FileSource:
    """A file is bad if it lacks what every stream needs. Otherwise one stream rejects its rows."""
    topic = partition.topic
    streams = [(m, *each) for m in config.models for each in m.streams if each[1].topic == topic]
    needs = [Decoder(config, [stream], from_files=True).columns.required for stream in streams]
    required = [group for group in needs[0] if all(group in own for own in needs)]
    wanted = Decoder(config, streams, from_files=True).columns._replace(required=required)
    longest = max(model.limits.message_bytes for model, _, _ in streams)
    journal = open_store(config).child("files").child(xxhash.xxh3_64_hexdigest(topic.encode()))
    return FileSource(topic, start, journal, config.checkpoint.s3, wanted, longest)
