"""A record in the cluster's topics that no worker wrote as it is must not reach a kernel."""

import confluent_kafka
import numpy as np
import pytest

from monitor.cluster.envelopes import Assembler, DamagedEnvelope, Envelope, Fragmenter
from monitor.cluster.shuffle_batch import ShuffleBatch
from monitor.config import parse_model
from monitor.core.times import wall_clock
from monitor.decode import Decoder
from tests.cluster.support import Cluster
from tests.decode.support import messages
from tests.live.support import binary_model

EVENTS = {
    "ranking": {"items": [1, 2, 3]},
    "multiclass": {"probabilities": {"a": 0.25, "b": 0.75}},
    "binary": {"score": 0.5},
}


def record_of(task):
    model = parse_model({"name": "m", "task": task, "segments": ["shop"], "feedback": {}})
    batch = messages([{"id": n, "shop": n % 2, **EVENTS[task]} for n in range(6)])
    [decoded] = Decoder(None, [(model, *model.streams[0])]).decode(batch, None)
    assert len(decoded.events) == 6
    return ShuffleBatch.of(decoded, batch).record()


def spoiled(record):
    """The record with one array gone, cut short, or pointing outside what it indexes."""
    for name, array in record.items():
        if isinstance(array, np.ndarray) and len(array):
            yield {**record, name: array[:-1]}
            yield {**record, name: "text"}
            if "offsets:" in name or "codes:" in name:
                for place, value in [(0, -5), (1, 1 << 30), (-1, 1 << 30), (2, -(1 << 30))]:
                    wrong = array.astype(np.int64)
                    wrong[place] = value
                    yield {**record, name: wrong}


@pytest.mark.parametrize("task", EVENTS)
def test_sizes_offsets_and_codes_are_checked(task):
    cases = list(spoiled(record := record_of(task)))
    assert len(ShuffleBatch.from_record(record).events) == 6 and len(cases) > 10
    for case in cases:
        with pytest.raises(DamagedEnvelope):
            ShuffleBatch.from_record(case)


def test_any_changed_byte_is_noticed():
    [(key, value)] = Fragmenter().split(Envelope({"kind": "events"}, [record_of("ranking")]))
    for place in range(len(value)):
        changed = np.frombuffer(value, np.uint8).copy()
        changed[place] ^= 0x10
        with pytest.raises(DamagedEnvelope, match="checksum"):
            Assembler(0).add(0, key, changed)


def test_a_cluster_drops_damaged_records_and_dead_letters_what_its_join_rejects(kafka, tmp_path):
    model, predictions, _ = binary_model(kafka, (2, 1), repeats="all", limits={"events_per_id": 2})
    dead = kafka.create_topic()
    with Cluster(tmp_path, kafka.address, model, shards=2, dead_letter_topic=dead) as cluster:
        worker = cluster.add()
        cluster.until()
        record = record_of("ranking") | {"model": "m", "stream": "predictions"}
        [offsets] = (name for name in record if "offsets:" in name)
        head = {"kind": "events", "sent_at": wall_clock()}
        [(key, value)] = Fragmenter().split(
            Envelope(head, [record | {offsets: record[offsets] << 30}])
        )
        values = [bytes(value), bytes(value)[:-100]]
        kafka.produce(f"{cluster.group}-shuffle", values, keys=[key] * 2, partitions=[0, 1])

        events = [{"id": n % 4, "score": n / 100} for n in range(12)] + [{"id": 9, "score": 7}]
        times = [wall_clock() // 1000 - 100 + n for n in range(13)]
        kafka.produce(predictions, events, times_ms=times, partitions=[n % 2 for n in range(13)])
        seen = cluster.until(lambda s: s.events("predictions") == {"accepted": 8, "rejected": 5})
        cluster.stop(worker)
    assert seen("monitor_dead_letter_failures_total") == 0
    for cause in ("0: its sizes or offsets are wrong in items", "1: its checksum does not match"):
        assert f"topic {cluster.group}-shuffle partition {cause}" in worker.log.read_text()

    reader = confluent_kafka.Consumer({"bootstrap.servers": kafka.address, "group.id": dead})
    reader.assign([written := confluent_kafka.TopicPartition(dead, 0, 0)])
    letters = reader.consume(5, timeout=30)
    assert reader.get_watermark_offsets(written, 30) == (0, 5)
    reader.close()
    assert {letter.value(): dict(letter.headers())["monitor.reason"] for letter in letters} == {
        b'{"id":0,"score":0.08}': b"too_many_events",
        b'{"id":1,"score":0.09}': b"too_many_events",
        b'{"id":2,"score":0.1}': b"too_many_events",
        b'{"id":3,"score":0.11}': b"too_many_events",
        b'{"id":9,"score":7}': b"out_of_range",
    }
