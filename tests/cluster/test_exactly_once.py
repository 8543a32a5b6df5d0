"""Shards and the merge, with no Kafka: whatever envelopes do, the numbers are one engine's."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.cluster.envelopes import Assembler, Envelope, Fragmenter
from monitor.cluster.merged_model import MergedModel
from monitor.cluster.model_share import ModelShare
from monitor.cluster.offset_ranges import UNREAD, LogTruncation, OffsetRange, earlier
from monitor.cluster.shuffle_batch import ShuffleBatch
from monitor.cluster.summaries import SummaryReplica, SummarySender
from monitor.config import load_config, parse_model
from monitor.core.messages import Partition
from monitor.core.parts import Part, freeze
from monitor.core.reject_log import RejectLog
from monitor.core.times import DAY, MINUTE, NEVER, SECOND, wall_clock
from monitor.decode import Decoder
from monitor.demo import CONFIG_PATH
from monitor.engine import Engine
from monitor.sources.protocol import Position
from monitor.sources.simulated import Traffic
from tests.cluster.support import numbers
from tests.decode.support import messages
from tests.live.support import Series

START = 20_000 * DAY


def pieces(envelope, fragmenter=None):
    cut = (fragmenter or Fragmenter()).split(envelope)
    return [(key, np.frombuffer(value, np.uint8)) for key, value in cut]


def posted(envelope):
    assembler = Assembler(0)
    return [assembler.add(offset, *piece) for offset, piece in enumerate(pieces(envelope))][-1]


def series(snapshot):
    return Series.of([*snapshot.samples, *snapshot.sliced])


class Shards:
    def __init__(self, model, count):
        self.model, self.shares = model, [ModelShare(model) for _ in range(count)]
        self.merged, self._now = MergedModel(model), START
        self._decoders = [(n, s.topic, Decoder(None, [(model, n, s)])) for n, s in model.streams]

    def decode(self, batch):
        for stream, topic, decoder in self._decoders:
            if topic == batch.topic:
                yield stream, decoder.decode(batch, None)[0]

    def send(self, batches=(), watermark=None, to=None, lost=()):
        """One envelope. Returns what each shard wants first."""
        self._now = watermark or self._now
        spans, records = [], [[] for _ in self.shares]
        for batch in filter(len, batches):
            first, last = batch.offsets[[0, -1]].tolist()
            ends = Position(first, "id") if first else UNREAD, Position(last + 1, "id")
            for stream, decoded in self.decode(batch):
                spans.append(OffsetRange(stream, Partition(batch.topic, 0), *ends, False))
                for shard, share in ShuffleBatch.of(decoded, batch).split(len(self.shares)):
                    records[shard].append({"stream": stream, **share.record()})
        times = [(topic, 0, watermark, watermark) for _, topic, _ in self._decoders if watermark]
        wanted, topics = {}, [batch.topic for batch in batches]
        for shard in range(len(self.shares)) if to is None else to:
            head, own = posted(
                Envelope(
                    {"ranges": spans, "times": times, "lost": lost, "with_records": topics},
                    records[shard],
                )
            )
            own = [(record["stream"], ShuffleBatch.from_record(record)) for record in own]
            wanted[shard] = self.shares[shard].receive(head, own)
        return wanted

    def count(self):
        for share in self.shares:
            share.count(RejectLog(), self._now)

    def merge(self):
        self.count()
        copies = [SummaryReplica() for _ in self.shares]
        for copy, share in zip(copies, self.shares, strict=True):
            copy.apply(posted(SummarySender(0).envelope(share.summary())))
        self.merged.evaluate_alerts([copy.parts for copy in copies])
        self.merged.merge([copy.parts for copy in copies])

    def series(self):
        self.merge()
        return series(self.merged.snapshot())


def stored(parts):
    saved = freeze(parts)
    records = posted(Envelope({}, [part.record for part in saved.values()])).records
    return {n: p._replace(record=r) for (n, p), r in zip(saved.items(), records, strict=True)}


@pytest.mark.parametrize("task", range(4))
def test_handovers_of_shards_and_reporter_change_no_metric_and_no_alert(task):
    model, dice = load_config(CONFIG_PATH).models[task], random.Random(task)
    engine, cluster = Engine(model), Shards(model, 3)
    stride = (6 if model.name == "card-fraud" else 2) * MINUTE  # an alert needs a healthy past
    traffic = Traffic(START, START + 4 * stride, seed=1)
    rounds = [(traffic.until(t), t) for t in range(START, START + 6 * stride, stride)]
    checkpoint = 0, [stored(share.parts()) for share in cluster.shares]
    for now, (batches, watermark) in enumerate(rounds):
        for batch in batches:
            for stream, decoded in cluster.decode(batch):
                engine.add(stream, decoded)
        engine.advance(watermark)
        cluster.send(batches, watermark)
        cluster.merge()

        # One shard falls back to its checkpoint, and all get the events since in other batches.
        shard = dice.randrange(3)
        cluster.shares[shard] = ModelShare(model)
        cluster.shares[shard].restore(checkpoint[1][shard])
        for again, then in rounds[checkpoint[0] : now + 1]:
            cluster.send([batch[: dice.randrange(len(batch))] for batch in again])
            assert not any(cluster.send(again, then).values())
            cluster.merge()
        if now % 2:
            checkpoint = now + 1, [stored(share.parts()) for share in cluster.shares]
            judged, cluster.merged = stored(cluster.merged.parts()), MergedModel(model)
            cluster.merged.restore(judged)
            for share in cluster.shares:
                share.forget_evaluated(cluster.merged.evaluated_until)

    expected, seen = series(engine.snapshot()), cluster.series()
    assert numbers(seen).keys() == numbers(expected).keys()
    for (name, labels), value in numbers(expected).items():
        binned = any(word in name for word in ("auc", "average_precision", "threshold", "baseline"))
        assert seen[name, labels] == pytest.approx(value, abs=2e-3 * binned + 1e-9, rel=1e-9), name
    degraded = [value for (name, _), value in seen.items() if name == "model_degraded"]
    assert any(degraded) == (model.name == "card-fraud")


def binary(**more):
    streams = {"predictions": {"topic": "t", "where": {"env": "prod"}}}
    return parse_model({"name": "m", "task": "binary", "wait": "1h", **streams, **more})


EVENTS = messages(
    [
        {"score": 2 if n % 7 == 0 else 0.9, "label": 1, "env": "test" if n % 5 < 2 else "prod"}
        | ({"id": n} if n % 2 else {})
        for n in range(40)
    ]
)
RANGES = st.tuples(st.integers(0, 39), st.integers(1, 40), st.sets(st.integers(0, 2)))


@settings(max_examples=40)
@given(st.lists(RANGES, max_size=6))
def test_envelopes_that_are_lost_repeated_or_cut_elsewhere_count_each_event_once(envelopes):
    cluster = Shards(binary(), 3)
    for start, length, reached in envelopes:
        cluster.send([EVENTS[start : start + length]], to=reached)
    for wanted in cluster.send([EVENTS[39:]]).values():
        for position in wanted.values():
            cluster.send([EVENTS[max(position.offset, 0) :]])
    cluster.count()
    ledgers = [share.counting.ledger.counts["predictions"] for share in cluster.shares]
    outcomes = [sum(c[what] for c in ledgers) for what in ("accepted", "filtered", "rejected")]
    assert outcomes == [21, 16, 3]


def test_each_shard_inherits_only_its_share_of_what_waits():
    model = binary(feedback={"topic": "f"})
    single, cluster = Shards(model, 1), Shards(model, 4)
    single.send([messages([{"id": n, "score": 0.5, "env": "prod"} for n in range(4000)])])
    single.count()
    for shard, share in enumerate(cluster.shares):
        share.inherit(stored(single.shares[0].parts()), shard, 4)
    held = [sum(map(len, share.counting.runs())) for share in cluster.shares]
    assert sum(held) == 4000 and max(held) < 1100
    assert cluster.series()("monitor_waiting", stream="predictions") == 4000


def test_a_reject_keeps_its_place_in_kafka():
    cluster = Shards(binary(), 2)
    cluster.send([EVENTS[:10]])
    cluster.merge()
    [note] = cluster.merged.snapshot().rejects
    assert (note.reason, note.position) == ("out_of_range", "topic t partition 0 offset 7")


def test_an_envelope_after_a_gap_and_a_partition_that_nobody_reads_hold_the_watermark():
    cluster = Shards(binary(), 2)
    cluster.send([EVENTS[:10]], to=[0])
    cluster.send([EVENTS[10:]], START)
    cluster.count()
    assert [share.counting.watermark == START for share in cluster.shares] == [True, False]
    cluster.shares[0].expect({"t": 2}, START)
    cluster.send(watermark=START + SECOND)
    cluster.count()
    assert cluster.shares[0].counting.watermark == START
    cluster.shares[0].expect({"t": 1}, START + MINUTE)  # created again, with one partition
    cluster.count()
    assert cluster.shares[0].counting.watermark == START + SECOND


def test_deleted_feedback_blinds_only_the_shards_that_had_not_read_it():
    cluster = Shards(binary(feedback={"topic": "f"}, default_label=0), 2)
    labels = replace(messages([{"id": n, "label": 1} for n in range(20)]), topic="f")
    cluster.send([labels[:10]], to=[0])
    cluster.send([labels], lost=[("feedback", "f", 0, 4, START, True)])
    blind = [share.counting.join.held.feedback.gaps for share in cluster.shares]
    assert blind == [[], [(NEVER - 1, START - 1)]]


@pytest.mark.parametrize("others_have_records", [True, False])
def test_an_emptied_partition_blinds_a_shard_only_if_all_are_empty(others_have_records):
    share = ModelShare(binary(feedback={"topic": "f"}, default_label=0))
    share.expect({"f": 2}, START)
    for number, lost in enumerate([[("feedback", "f", 0, 4, START, False)], []]):
        assert not share.counting.join.held.feedback.gaps
        span = OffsetRange("feedback", Partition("f", number), UNREAD, Position(5, "id"), False)
        news = {"ranges": [span], "times": [("f", number, START, START)], "lost": lost}
        share.receive(news | {"with_records": ["f"] * (number and others_have_records)}, [])
        share.count(RejectLog(), START)
    assert bool(share.counting.join.held.feedback.gaps) != others_have_records


def test_a_slow_shard_is_not_missing_but_a_silent_one_is():
    sender, copy = SummarySender(0), SummaryReplica()
    for second in (0, 4):
        envelope = sender.envelope({})
        copy.apply(Envelope(envelope.head | {"sent_at": second * SECOND}))
    assert not copy.silent(newest=14 * SECOND, now=25 * SECOND)
    assert copy.silent(newest=17 * SECOND, now=17 * SECOND)
    assert copy.silent(newest=4 * SECOND, now=MINUTE)


def test_past_the_limit_a_slice_is_shown_whole_or_pooled():
    cluster = Shards(binary(segments=["city"], limits={"slices": 5}), 3)
    cities = random.Random(1).choices("abcdefgh", k=400)
    event = {"score": 0.9, "label": 1, "env": "prod"}
    cluster.send([messages([event | {"id": n, "city": c} for n, c in enumerate(cities)])])
    seen = cluster.series()
    counts = {c: seen("model_samples", segment="city", slice=c) for c in [*"abcdefgh", "__other__"]}
    named = {city: count for city, count in counts.items() if count and len(city) == 1}
    assert named and named == {city: cities.count(city) for city in named}
    assert sum(named.values()) + counts["__other__"] == 400


@pytest.mark.parametrize(
    ("counted", "restarted", "first_new"),
    [
        (Position(15, "new"), False, 15),
        (Position(9, "new"), False, None),
        (Position(15, "old"), False, None),
        (Position(15, None), False, 15),
        (Position(15, "old"), True, 0),
        (Position(9, "old"), True, None),
        (Position(15, "new"), True, None),
        (UNREAD, False, None),
    ],
)
def test_offsets_of_a_recreated_topic_are_not_taken_for_the_old_ones(counted, restarted, first_new):
    start = Position(10, "old" if restarted else "new")
    span = OffsetRange("feedback", Partition("t", 0), start, Position(20, "new"), restarted)
    assert OffsetRange.from_json(json.loads(json.dumps(span))).first_new(counted) == first_new
    assert earlier(Position(3, "new"), Position(9, "old")) == Position(9, "old")


def test_large_envelopes_fit_a_brokers_limit_and_one_that_lacks_a_piece_is_dropped():
    one, other, assembler = Fragmenter(), Fragmenter(), Assembler(0)
    first, broken, second = (
        pieces(Envelope({"n": n}, [{"a": np.arange(300_000)}]), fragmenter)
        for n, fragmenter in enumerate([one, other, other])
    )
    assert len(first) == 3 and all(len(value) < 1_000_000 for _, value in first)
    log = [first[0], broken[0], first[1], broken[2], (b"foreign", first[0][1]), *second, first[2]]
    whole = []
    for offset, piece in enumerate(log):
        assert assembler.offset == 0  # until the first envelope is whole
        whole += filter(None, [assembler.add(offset, *piece)])
    assert [envelope.head["n"] for envelope in whole] == [2, 0] and assembler.offset == len(log)
    assert (whole[1].records[0]["a"] == np.arange(300_000)).all()


def test_summaries_send_only_changes_and_a_missed_one_is_noticed():
    sender, copy = SummarySender(0), SummaryReplica()
    a, b, c = (Part(revision, {"value": revision}.copy) for revision in "abc")
    assert copy.apply(sender.envelope({"x": a, "y": b, "z": c}))
    change = sender.envelope({"x": a, "y": c})
    assert len(change.records) == 1 and copy.apply(change)
    assert copy.parts == freeze({"x": a, "y": c})
    assert copy.apply(sender.envelope({}, folders=("other/",))) and copy.parts == freeze(
        {"x": a, "y": c}
    )
    sender.envelope({"x": b})
    assert not copy.apply(sender.envelope({"x": b}))
    sender.start_over()
    assert copy.apply(sender.envelope({"x": b})) and copy.parts == freeze({"x": b})


def test_events_that_come_after_their_step_was_evaluated_still_reach_the_alerts():
    model, dice = binary(), random.Random(0)
    engine, cluster, events = Engine(model), Shards(model, 3), []
    for step in range(40):
        first, right = len(events), 0.9 if step < 30 else 0.4
        for n in range(300):
            label = (dice.random() < right) == n % 2
            events.append({"id": first + n, "score": n % 2, "label": label, "env": "prod"})
        watermark = START + step * 5 * MINUTE
        late = np.full(300, watermark - 12 * MINUTE)
        batch = replace(messages(events[first:]), times=late, offsets=np.arange(300) + first)
        for stream, decoded in cluster.decode(batch):
            engine.add(stream, decoded)
        engine.advance(watermark)
        cluster.send([batch], watermark)
        cluster.merge()
    seen, expected = cluster.series(), series(engine.snapshot())
    assert seen("model_degraded", metric="accuracy") == 1
    assert seen("model_reference", metric="accuracy") == pytest.approx(
        expected("model_reference", metric="accuracy")
    )


@pytest.mark.parametrize("fate", ["arrives", "is repeated", "is lost"])
def test_offsets_that_a_cut_log_uses_again_count_once_whatever_befalls_their_envelope(fate):
    model = binary()
    share, key = ModelShare(model), ("predictions", Partition("t", 0))
    decoder = Decoder(None, [(model, *model.streams[0])])
    log = messages([{"score": 0.9, "label": 1, "env": "prod"}] * 130)

    cut = LogTruncation("t", 0, "id", 80, 20)

    def deliver(start, end, cuts):
        rows = log[max(start, 0) : end]
        span = OffsetRange(*key, Position(start, "id"), Position(end, "id"), False, cuts)
        news = {"ranges": [span], "times": [], "lost": [], "with_records": []}
        placed = ShuffleBatch.of(decoder.decode(rows, None)[0], rows)
        wanted = share.receive(news, [("predictions", placed)])
        share.count(RejectLog(), START)
        return wanted

    deliver(-1, 100, [])
    for _ in range({"arrives": 1, "is repeated": 2, "is lost": 0}[fate]):
        deliver(80, 90, [cut])
        saved, share = stored(share.parts()), ModelShare(model)
        share.restore(saved)
    if wanted := deliver(90, 130, [cut]):
        deliver(wanted[key].offset, 130, [])
    assert share.counting.ledger.counts["predictions"]["accepted"] == 100 + 50
    deliver(80, 85, [cut, cut._replace(lost=50)])
    assert share.counting.ledger.counts["predictions"]["accepted"] == 100 + 50 + 5


def test_a_restored_shard_waits_to_hear_from_a_topic_before_taking_it_for_empty():
    model = binary(feedback={"topic": "f"}, default_label=0)
    share, successor = ModelShare(model), ModelShare(model)
    share.expect({"f": 2}, START)
    span = OffsetRange("feedback", Partition("f", 0), UNREAD, Position(5, "id"), False)
    lost = [("feedback", "f", 0, 4, START, False)]
    share.receive({"ranges": [span], "times": [], "lost": lost, "with_records": []}, [])
    successor.restore(stored(share.parts()))
    successor.count(RejectLog(), START)
    assert not successor.counting.join.held.feedback.gaps


def test_a_shard_tells_how_far_the_partitions_that_are_still_behind_have_come():
    share, now = ModelShare(binary()), wall_clock()
    times = [("t", 0, START, NEVER), ("t", 1, now, now), ("t", 2, NEVER, NEVER)]
    share.receive({"ranges": [], "times": times, "lost": [], "with_records": []}, [])
    assert share.watermark.behind(now) == {Partition("t", 0): START}
    assert share.watermark.behind(now + MINUTE) == {}  # its reader has stalled


def test_alert_inputs_stored_in_64_bits_are_evaluated():
    """Format 1 stored them that way."""
    model = binary()
    before, after = Shards(model, 1), Shards(model, 1)
    events = messages([{"score": 0.9, "label": n % 4 > 0, "env": "prod"} for n in range(400)])
    times = START + np.arange(400) // 200 * 120 * MINUTE  # the second step ends the first period
    before.send([replace(events, times=times)], START + 130 * MINUTE)
    before.count()
    saved = stored(before.shares[0].parts())
    [piece] = (part.record for name, part in saved.items() if name.startswith("unjudged/"))
    piece |= {k: v.astype(np.int64) for k, v in piece.items() if isinstance(v, np.ndarray)}
    after.shares[0].restore(saved)
    assert after.series()("model_reference", metric="accuracy") == 0.75
