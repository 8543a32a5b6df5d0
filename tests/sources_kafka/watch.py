from monitor.sources.kafka import KafkaSource
from tests.services import wait_until
from tests.sources_kafka.batches import rows_of


def numbered(start, stop):
    return [b"%d" % number for number in range(start, stop)]


class Watch:
    """A source, and everything that it has returned."""

    def __init__(self, settings, *arguments, **options):
        self.source = KafkaSource({"fetch_max_wait_ms": 30, **settings}, *arguments, **options)
        self.rows, self.losses, self.paused = [], [], set()

    def poll(self):
        fetch = self.source.poll(0.02, self.paused)
        self.rows += [row for messages in fetch.messages for row in rows_of(messages)]
        self.losses += fetch.losses
        return fetch

    def until(self, condition, timeout=30):
        return wait_until(lambda: (self.poll(), condition())[1], timeout, interval=0)

    def read(self, count):
        """The values, once there are that many and every partition is at its end."""
        self.until(lambda: len(self.rows) >= count and self.caught_up)
        return [row[4] for row in self.rows]

    def problem(self):
        return self.until(self.source.problems)[0]

    @property
    def states(self):
        return self.source.partitions()

    @property
    def caught_up(self):
        known = not self.source.missing_topics()
        return known and all(state.caught_up_at for state in self.states.values())

    @property
    def positions(self):
        return {partition: state.position for partition, state in self.states.items()}

    def health(self, name, **labels):
        samples = (s for s in self.source.health() if s.name == f"monitor_{name}")
        [value] = (s.value for s in samples if labels.items() <= s.labels.items())
        return value
