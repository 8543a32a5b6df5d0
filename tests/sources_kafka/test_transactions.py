"""Records behind an open transaction are lag, and the source does not claim to have read them."""

from monitor.core.times import SECOND, wall_clock


def begin(kafka, topic, name):
    producer = kafka.producer({"transactional.id": f"{topic}-{name}"})
    producer.init_transactions()
    producer.list_topics(topic)
    return write(producer, topic)


def write(producer, topic):
    producer.begin_transaction()
    producer.produce(topic, b"inside")
    producer.flush()
    return producer


def test_an_open_transaction_stops_the_clock_and_counts_as_lag(kafka, watch):
    topic = kafka.create_topic()
    reading = watch(kafka.settings, [topic])
    reading.read(0)
    producer = begin(kafka, topic, "only")
    opened_at = wall_clock()
    kafka.produce(topic, [b"behind"] * 5)
    started_behind = watch(kafka.settings, [topic])

    for each in reading, started_behind:
        each.until(lambda each=each: each.states.get((topic, 0), [0, 0])[1] == 6)
        each.until(lambda: wall_clock() > opened_at + SECOND)
        assert (each.health("lag_records"), each.rows, each.source.problems()) == (6, [], [])
    assert reading.states[topic, 0].caught_up_at < opened_at
    assert started_behind.states[topic, 0].caught_up_at is None

    producer.commit_transaction()
    assert len(reading.read(6)) == 6
    reading.until(lambda: (reading.states[topic, 0].caught_up_at or 0) > opened_at + SECOND)
    assert reading.health("lag_records") == 0


def test_the_clock_moves_while_transactions_overlap_without_a_break(kafka, watch):
    topic = kafka.create_topic()
    producers = [begin(kafka, topic, name) for name in "ab"]
    reading = watch(kafka.settings, [topic])
    started_at, lags = wall_clock(), []

    def moved_on():
        producers.reverse()
        producers[1].commit_transaction()
        write(producers[1], topic)
        state = reading.states.get((topic, 0))
        lags.append(state and state.lag)
        return state and (state.caught_up_at or 0) > started_at

    reading.until(moved_on)
    assert 0 not in lags
