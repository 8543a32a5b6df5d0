"""Version incidents follow the verdict."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from monitor.config import parse_model
from monitor.core.events import PREDICTIONS
from monitor.core.parts import freeze
from monitor.core.times import FOREVER, SECOND
from monitor.decode import Decoder
from monitor.engine import Engine
from tests.versions.traffic import HOUR, START, split, trips

LABELS = {"metric": "mae", "version": "new", "against": "old"}


class Rollout:
    def __init__(self, **settings):
        self.model = parse_model({"name": "m", "task": "regression", "wait": "1m", **settings})
        self.engine, self.rng, self.hour = Engine(self.model), np.random.default_rng(0), 0
        self.serve(0)

    def traffic(self, share, error=1.0):
        rows = trips(self.rng, 4000, self.hour * HOUR, (self.hour + 1) * HOUR, error)
        return split(self.rng, rows, share)

    def serve(self, share, worse_by=0.0, error=1.0):
        rows = self.traffic(share, error)
        rows["prediction"] += (rows.prediction - rows.label) * worse_by * (rows.version == "new")
        self.add(rows)

    def add(self, rows):
        decoder = Decoder(None, [(self.model, *self.model.streams[0])], from_files=True)
        (batch,) = decoder.decode_frame(pl.DataFrame(rows.to_dict("list")), FOREVER, str)
        self.engine.add(PREDICTIONS, batch)
        self.hour += 1
        self.engine.advance((START + self.hour * HOUR) * SECOND)

    def restart(self):
        saved, self.engine = freeze(self.engine.parts()), Engine(self.model)
        self.engine.restore(saved)

    def degraded(self):
        samples = self.engine.snapshot().samples
        wanted = "model_degraded", {"model": "m", **LABELS}
        return [sample.value for sample in samples if sample[:2] == wanted]

    def incidents(self):
        return [own for own in self.engine.snapshot().incidents if "against" in own.labels]


def hours(incident):
    times = incident.began, incident.opened, incident.closed
    return [(time / SECOND - START) / HOUR for time in times]


def test_a_worse_canary_is_an_incident_until_it_is_rolled_back():
    rollout = Rollout()
    rollout.serve(0.1, worse_by=0.5)
    assert rollout.degraded() == [1]
    rollout.restart()
    assert rollout.degraded() == [1]
    rollout.serve(0)
    assert rollout.degraded() == [0]
    (incident,) = rollout.incidents()
    assert incident.labels == LABELS
    assert hours(incident)[::2] == pytest.approx([1, 2], abs=0.02)
    assert incident.value / incident.normal == pytest.approx(1.5, abs=0.15)
    assert "for version new is 1." in incident.summary and "for old" in incident.summary


def test_a_canary_that_came_and_went_between_two_looks_is_recorded_once():
    rollout = Rollout()
    rollout.serve(0.1, worse_by=0.5)
    rollout.serve(0)
    assert rollout.degraded() == rollout.degraded() == [0]
    assert len(rollout.incidents()) == 1


@pytest.mark.parametrize("later", [0, 48])
def test_an_incident_has_the_same_dates_whenever_it_is_first_looked_for(later):
    watched, unwatched = Rollout(), Rollout()
    for share in [0] * 4 + [0.02] * 12 + [0] * 2:
        for rollout in (watched, unwatched):
            rollout.serve(share, worse_by=0.18)
        if not watched.incidents():
            clear_until = watched.hour
    unwatched.hour += later
    unwatched.serve(0)
    (live,), (replayed,) = watched.incidents(), unwatched.incidents()
    assert 6 < clear_until < 16
    assert hours(live) == pytest.approx([5, clear_until + 0.5, 17], abs=0.5)
    assert hours(replayed)[::2] == pytest.approx([5, 17], abs=0.3)
    assert hours(replayed)[1] == pytest.approx(hours(live)[1], abs=3 if later else 1)


@pytest.mark.parametrize(("tolerance", "expected"), [({}, 0), ({"mae": 0.02}, 1)])
def test_a_sure_but_small_loss_is_within_the_tolerance(tolerance, expected):
    rollout = Rollout(alerts={"tolerance": tolerance})
    for _ in range(10):
        rollout.serve(0.5, worse_by=0.06)
    assert rollout.degraded() == [expected]
    samples = rollout.engine.snapshot().samples
    assert ("model_verdict", {"model": "m", **LABELS}, -1) in samples


def test_a_hard_hour_or_a_hard_slice_is_not_held_against_a_canary():
    rollout = Rollout(segments=["country"])
    easy, hard = rollout.traffic(0.05, error=2), rollout.traffic(0.6, error=8)
    rollout.add(pd.concat([easy.assign(country="fr"), hard.assign(country="jp")]))
    assert rollout.degraded() == [0]


def test_an_accepted_version_stays_accepted():
    rollout = Rollout()
    rollout.serve(0.1, worse_by=0.5)
    assert rollout.degraded() == [1]
    rollout.engine.reporting.evaluator.accept()
    rollout.restart()
    rollout.serve(0.1, worse_by=0.5)
    assert rollout.degraded() == [0]
