"""Models that read silence as an answer, through the real join."""

import numpy as np
import polars as pl
import pytest

from monitor.config import parse_model
from monitor.core.times import HOUR, MINUTE, SECOND
from monitor.decode import Decoder
from monitor.engine import Engine
from tests.alerts.support import START

HOURS = 60


def play(seed, per_hour, lost=(0, 0), worse_from=HOURS, batch_hours=0, wait="10m"):
    """Gauges after each hour. The feedback of the hours in `lost` never arrives."""
    rng = np.random.default_rng(seed)
    hours = np.sort(rng.uniform(0, HOURS, HOURS * per_hour))
    flagged = rng.random(len(hours)) < 0.3
    chance = np.where(hours < worse_from, np.where(flagged, 0.8, 0.05), 0.275)
    heard = hours + rng.exponential(MINUTE / HOUR, len(hours))
    if batch_hours:
        heard = np.ceil(heard / batch_hours) * batch_hours
    sent = (rng.random(len(hours)) < chance) & ((heard < lost[0]) | (heard >= lost[1]))
    rows = pl.DataFrame({"id": np.arange(len(hours)), "prediction": flagged * 1, "label": 1})
    model = parse_model(
        {"name": "m", "task": "binary", "feedback": {}, "default_label": 0, "wait": wait}
    )
    engine = Engine(model)
    for (stream, settings), times, kept in zip(
        model.streams, (hours, heard), (np.ones_like(sent), sent), strict=True
    ):
        frame = rows.with_columns(timestamp=START + (times * HOUR).astype(np.int64)).filter(kept)
        decoder = Decoder(None, [(model, stream, settings)], from_files=True)
        engine.add(stream, decoder.decode_frame(frame, None, str)[0])
    timeline = []
    for hour in range(1, HOURS + 1):
        engine.advance(START + hour * HOUR - SECOND)
        timeline.append(gauges(engine))
    return timeline, engine


def gauges(engine):
    samples = engine.reporting.evaluator.samples()
    return {(s.name.removeprefix("model_"), *list(s.labels.values())[1:]): s.value for s in samples}


def incidents(found):
    return sum(value for key, value in found.items() if key[0] == "incidents")


@pytest.mark.parametrize("per_hour", [60, 400, 4000])
@pytest.mark.parametrize("lost", [(10, 16), (40, 46), (40.02, 40.07)])
def test_an_outage_raises_nothing_and_stays_out_of_the_reference(per_hour, lost):
    timeline, _ = play(1, per_hour, lost)
    assert incidents(timeline[-1]) == 0
    assert timeline[-1]["reference", "precision"] == pytest.approx(0.8, abs=0.04)
    assert timeline[-1]["alerts_paused",] == 0
    if lost[1] - lost[0] > 1:
        assert timeline[lost[1] - 1]["alerts_paused",] == 1


def test_a_real_drop_is_caught_after_an_outage():
    timeline, _ = play(2, 2000, lost=(30, 34), worse_from=50)
    assert [found["degraded", "accuracy"] for found in timeline[1:]] == [0] * 49 + [1] * 10


def test_feedback_that_always_comes_in_batches_is_no_outage():
    timeline, _ = play(3, 2000, worse_from=45, batch_hours=4, wait="5h")
    assert not any(found["alerts_paused",] for found in timeline[24:])
    assert (timeline[45]["degraded", "accuracy"], timeline[-1]["degraded", "accuracy"]) == (0, 1)


def test_waits_that_are_cut_short_raise_nothing():
    _, engine = play(4, 2000, lost=(58, np.inf), batch_hours=4, wait="5h")
    engine.finish(complete=True)
    assert incidents(gauges(engine)) == 0
