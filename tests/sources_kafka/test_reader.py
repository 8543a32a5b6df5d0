import gzip
import random
import struct
import tracemalloc

import cramjam
import lz4.frame
import numba
import numpy as np
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from kafka.codec import snappy_encode

from monitor.core.times import FOREVER
from monitor.native.compiled import Deferred
from monitor.sources.kafka import reader, wire
from monitor.sources.kafka.reader import Chunk, read
from tests.sources_kafka.batches import (
    CODECS,
    FAR_END,
    batch,
    chunk,
    library_reading,
    marker,
    plain,
    read_all,
    sealed,
    with_payload,
)

# Repetition makes the builder keep the codec, which it drops when it saves nothing.
contents = st.none() | st.binary(max_size=8) | st.binary(max_size=4).map(lambda b: b * 90)
record_parts = st.tuples(
    st.integers(0, 2**42),
    contents,
    contents,
    st.lists(st.tuples(st.text(max_size=3), contents), max_size=2),
)


@st.composite
def fetched(draw, partition):
    """Part of a log with gaps, empty batches and transactions, cut as a broker may cut it."""
    offset, log, began, aborted = draw(st.sampled_from([0, 5, 2**33])), [], {}, []
    for _ in range(draw(st.integers(1, 8))):
        producer = draw(st.sampled_from([-1, 7, 8]))
        if producer in began and draw(st.booleans()):
            first, commit = began.pop(producer), draw(st.booleans())
            aborted += [] if commit else [(producer, first, offset)]
            log.append((offset, offset, marker(offset, producer, commit)))
        else:
            deltas = sorted(draw(st.sets(st.integers(0, 70), max_size=4)))
            span = max(deltas, default=0) + draw(st.integers(0, 2))
            codec, append_time = draw(st.integers(0, 4)), draw(st.sampled_from([0, 0x08]))
            rows = [(delta, *draw(record_parts)) for delta in deltas]
            log.append(
                (offset, offset + span, batch(offset, rows, codec, producer, append_time, span))
            )
            if producer >= 0:
                began.setdefault(producer, offset)
        offset = log[-1][1] + 1 + draw(st.sampled_from([0, 0, 3]))
    aborted += [(producer, first, FAR_END) for producer, first in began.items()]
    position = draw(st.integers(log[0][0], log[-1][1]) | st.just(log[0][0]))
    data = b"".join(data for _, last, data in log if last >= position)
    data = data[: len(data) - draw(st.sampled_from([0, 0, 1, 30, 60]))]
    return Chunk(partition, position, FAR_END, data, [a[:2] for a in aborted if a[2] >= position])


@settings(max_examples=200)
@given(st.tuples(fetched(0), fetched(1), fetched(2)), st.sampled_from([1, 700, 1 << 20]))
def test_it_reads_what_the_library_reads_under_any_budget(chunks, budget):
    expected = [library_reading(chunk) for chunk in chunks]

    rows, positions, skipped = read_all(list(chunks), budget)

    assert rows == [row for own, _ in expected for row in own]
    assert list(positions.values()) == [position for _, position in expected]
    assert skipped == []


@settings(max_examples=60)
@given(st.tuples(fetched(0), fetched(1), fetched(2)), st.sampled_from([1, 700, 1 << 20]))
def test_views_of_one_response_are_read_alike_and_left_as_they_were(chunks, budget):
    sent = b"".join(b"between" + chunk.data for chunk in reversed(chunks))
    response, views = np.frombuffer(sent, np.uint8).copy(), []
    end = len(sent)
    for own in chunks:
        views.append(own._replace(data=response.data[end - len(own.data) : end]))
        end -= len(own.data) + len("between")

    assert read_all(views, budget) == read_all(list(chunks), budget)
    assert response.tobytes() == sent


def offsets(rows):
    return [row[1] for row in rows]


def test_an_aborted_transaction_ends_at_its_own_marker():
    log = [plain(0, producer=7), plain(3, producer=8), marker(6, 8, True), plain(7, producer=7)]
    log += [marker(10, 7, False), plain(11, producer=7), marker(14, 7, True)]

    rows, positions, _ = read_all([chunk(*log)._replace(aborted=[(7, 0)])])

    assert offsets(rows) == [3, 4, 5, 11, 12, 13]
    assert positions == {0: 15}


def test_sound_batches_take_one_checksum_call_for_a_partition(monkeypatch):
    calls, checksum = [], reader.crc32c
    monkeypatch.setattr(reader, "crc32c", lambda data: calls.append(1) or checksum(data))

    rows, _, _ = read_all([chunk(*(plain(i, 1) for i in range(100)))])

    assert (len(rows), len(calls)) == (100, 1)


@pytest.mark.parametrize("codec", CODECS.values(), ids=CODECS)
@pytest.mark.parametrize("damaged", range(3))
def test_a_flip_of_any_checked_byte_loses_only_its_batch(codec, damaged):
    log = [plain(3 * i, codec=codec) for i in range(3)]
    assert log[0][22] == codec
    for at in range(16, len(log[damaged])):
        copy = [bytearray(data) for data in log]
        copy[damaged][at] ^= 0x40

        rows, positions, skipped = read_all([chunk(*copy, end=9)])

        assert offsets(rows) == [offset for offset in range(9) if offset // 3 != damaged]
        assert skipped[0][0] == 3 * damaged
        if at > 26:  # past the batch's own word on how many offsets it has
            assert (skipped, positions) == ([(3 * damaged, 3)], {0: 9})


@pytest.mark.parametrize("end", [0, 3])
def test_batches_written_after_the_broker_noted_the_end_wait_for_the_next_fetch(end):
    rows, positions, skipped = read_all([chunk(plain(0), plain(3), plain(6), end=end)])

    assert (offsets(rows), positions, skipped) == (list(range(end)), {0: end}, [])


@pytest.mark.parametrize("first", [1, 50, 1000])
def test_a_first_offset_that_cannot_be_right_is_not_followed(first):
    rows, positions, skipped = read_all([chunk(plain(0), plain(first), plain(6), end=99)])

    assert (offsets(rows), positions, skipped) == ([0, 1, 2, 6, 7, 8], {0: 9}, [(3, 3)])


def test_times_that_are_absent_or_absurd_do_not_wrap():
    data = bytearray(batch(0, [(0, 0, None, b"", [])]))
    log = []
    for offset, milliseconds in enumerate([-1, -(2**62), 2**62]):
        struct.pack_into(">q", data, 0, offset)
        struct.pack_into(">q", data, 27, milliseconds)
        log.append(sealed(data))

    messages, _ = read("topic", [chunk(*log)], 1 << 20)

    assert messages.times.tolist() == [-1, -1, FOREVER // 1000 * 1000]


COMPRESSORS = {
    "gzip": (1, lambda data: gzip.compress(data, 1)),
    "raw snappy": (2, lambda data: bytes(cramjam.snappy.compress_raw(data))),
    "java snappy": (2, snappy_encode),
    "lz4": (3, lambda data: lz4.frame.compress(data, store_size=False)),
    "zstd": (4, zstandard.ZstdCompressor(write_content_size=False).compress),
}


@pytest.mark.parametrize(("codec", "compress"), COMPRESSORS.values(), ids=COMPRESSORS)
def test_a_batch_that_expands_past_the_limit_is_skipped_in_bounded_memory(codec, compress):
    def holding(first, size):
        data = batch(first, [(0, 0, None, bytes(size), [])])
        return with_payload(data, compress(data[61:]), codec)

    limit = 1 << 20
    log = chunk(holding(0, limit - 20), holding(1, 32 * limit), holding(2, 10))
    read_all([chunk(plain(0))])  # compiling is not what is measured
    tracemalloc.start()
    rows, positions, skipped = read_all([log], largest=limit)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert [(row[1], len(row[4])) for row in rows] == [(0, limit - 20), (2, 10)]
    assert (positions, skipped) == ({0: 3}, [(1, 1)])
    assert peak < 16 * limit


def test_a_claim_of_many_records_allocates_nothing_for_them():
    liar = bytearray(plain(0, span=2**31 - 2))
    struct.pack_into(">i", liar, 57, 2**31 - 1)

    rows, _, skipped = read_all([chunk(sealed(liar), plain(3))])

    assert (offsets(rows), skipped) == ([3, 4, 5], [(0, 3)])


@pytest.mark.parametrize("codec", [0, 4])
def test_one_reading_stops_at_its_budget(codec):
    log = chunk(*(batch(i, [(0, 0, None, bytes(1000), [])], codec) for i in range(100)))

    messages, [progress] = read("topic", [log], 10_000)

    assert 9 <= len(messages) <= 11
    assert (progress.position, progress.finished) == (len(messages), False)


@pytest.fixture
def checked_kernels(monkeypatch):
    """The kernels compiled again so that an index out of bounds raises."""
    for name, value in vars(wire).copy().items():
        if isinstance(value, Deferred):
            monkeypatch.setattr(wire, name, value := value.target)
        if hasattr(value, "py_func"):
            monkeypatch.setattr(wire, name, numba.njit(boundscheck=True)(value.py_func))


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data))
        noise = rng.choice(
            [b"", b"\0", b"\x01", b"\xff" * 11, b"\xfe" * 9 + b"\x01", rng.randbytes(2)]
        )
        data[at : at + rng.choice([0, len(noise), len(noise), 5])] = noise
    return bytes(data)


def test_no_input_crashes_it_or_is_read_out_of_bounds(checked_kernels):
    rng = random.Random(1)
    rows = [(i, 5 * i, b"key", b"ab" * 9, [("h", b"v"), ("null", None)]) for i in range(3)]
    seeds = [batch(10, rows, codec, producer) for codec in range(5) for producer in (-1, 7)]
    read_some = refused = 0
    for _ in range(4000):
        seed, style = rng.choice(seeds), rng.randrange(4)
        if style == 0:
            data = mutated(plain(0) + seed + marker(13, 7, False), rng)
        elif style == 1:
            data = sealed(mutated(seed, rng).ljust(21))
        elif style == 2:
            codec, compress = rng.choice([(0, bytes), *COMPRESSORS.values()])
            data = with_payload(seed, compress(mutated(seeds[0][61:], rng)), codec)
        else:  # frames too short for a header
            data = b"".join(sealed(seed[: rng.randint(21, 70)]) for _ in range(9))
        fetch = Chunk(0, rng.choice([0, 11]), 100, data, [(7, 11)])

        got, positions, skipped = read_all([fetch], rng.choice([1, 1 << 16]), largest=1 << 16)

        seen = offsets(got) + [first + i for first, count in skipped for i in range(count)]
        assert offsets(got) == sorted(offsets(got))
        assert len(set(seen)) == len(seen)
        assert all(fetch.position <= offset < positions[0] <= 100 for offset in seen)
        read_some += bool(got)
        refused += bool(skipped)
    assert min(read_some, refused) > 500
