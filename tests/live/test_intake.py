"""Watermarks and positions, on fetches that a broker gives only by chance."""

from dataclasses import replace

import numpy as np

from monitor.config import parse_config
from monitor.core.messages import Partition
from monitor.core.times import DAY, HOUR, NEVER
from monitor.live.intake import Intake, RetentionGap
from monitor.live.offsets import Progress, lowest_offsets
from monitor.sources.protocol import Fetch, Loss, PartitionState, Position
from tests.decode.support import RECORDED, messages

NOW = RECORDED + 10 * DAY
P, F = Partition("p", 0), Partition("f", 0)


def config(**settings):
    streams = {"predictions": {"topic": "p"}, "feedback": {"topic": "f"}}
    return parse_config(
        {"models": [{"name": "m", "task": "binary", "wait": "1h", **streams, **settings}]}
    )


def state(offset, caught_up_at=None, topic_id="id", trimmed=False):
    return PartitionState(
        Position(offset, topic_id), 0 if caught_up_at else 9, caught_up_at, trimmed
    )


def take(intake, states, **times):
    batches = [
        replace(messages([{"id": 1, "score": 1, "label": 1}]), topic=topic, times=np.array([time]))
        for topic, time in times.items()
    ]
    return intake.take(Fetch(batches, states), NOW)


def test_the_watermark_follows_the_slowest_partition_and_no_record_from_the_future():
    intake = Intake(config())
    take(intake, {P: state(1)}, p=RECORDED)
    assert intake.watermarks["m"].read(NOW) == (NEVER, False)
    take(intake, {P: state(2), F: state(0, NOW)}, p=NOW + 365 * DAY)
    assert intake.watermarks["m"].read(NOW) == (RECORDED, False)
    take(intake, {P: state(2, NOW), F: state(0, NOW)})
    assert intake.watermarks["m"].read(NOW) == (NOW, True)


def test_a_partition_far_ahead_is_paused_only_while_the_slowest_moves():
    intake = Intake(config())
    take(intake, {P: state(1), F: state(1)}, p=RECORDED, f=RECORDED + 2 * HOUR)
    assert intake.ahead(NOW, {}) == {F}
    assert intake.ahead(NOW + HOUR, {}) == set()


def test_a_loss_leaves_a_gap_only_for_models_that_had_not_read_past_it():
    for offset, gaps in (3, {("feedback", F)}), (5, set()):
        progress = Progress(config().models[0])
        progress.move({F: state(offset)})
        progress.lose(Loss(F, "retention", 4, resumes_at=5))
        assert progress.gaps == gaps


def test_a_topic_that_leaves_the_config_and_returns_is_not_read_again():
    progress = Progress(config().models[0])
    progress.move({P: state(7)})
    for topic in "typo", "p":
        record, progress = (
            progress.record(),
            Progress(config(predictions={"topic": topic}).models[0]),
        )
        progress.restore(record)
    assert lowest_offsets([progress.positions]) == {P: 7}


def test_a_topic_that_returns_with_fewer_partitions_holds_no_watermark():
    intake = Intake(config())
    take(intake, {P: state(5, RECORDED), Partition("p", 1): state(5, RECORDED), F: state(0, NOW)})
    take(intake, {P: state(1, NOW, "new"), F: state(0, NOW)}, p=NOW)
    assert intake.watermarks["m"].read(NOW) == (NOW, True)
    assert intake.start_positions()[0] == {P: Position(1, "new"), F: Position(0, "id")}


def test_a_position_in_a_deleted_topic_skips_nothing_in_the_new_one():
    intake = Intake(config())
    intake.progress["m"].move({P: state(1000, topic_id="old")})
    delivered = take(intake, {P: state(1), F: state(0, NOW)}, p=RECORDED)
    assert len(delivered[-1].decoded.events) == 1


def test_an_emptied_partition_hides_history_only_if_all_are_empty():
    states = {P: state(0, NOW), F: state(4, NOW, trimmed=True)}
    idle = {Partition("f", 1): state(9, NOW, trimmed=True)}
    for records, until in ({"f": RECORDED}, RECORDED), ({}, NOW):
        results = take(Intake(config()), states | idle, **records)
        assert {item.until for item in results if isinstance(item, RetentionGap)} == {until}
