import pytest

from tests.sources_kafka.watch import Watch


@pytest.fixture
def watch():
    """Call it with the arguments of `KafkaSource`. The sources close with the test."""
    watches = []

    def start(settings, topics, positions=None, **options):
        watches.append(Watch(settings, topics, positions or {}, **options))
        return watches[-1]

    yield start
    for each in watches:
        each.source.close()
