"""A regression's estimated MAE and RMSE, against the errors that the labels would show."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.alerts import AlertEvaluator, AlertInputs, merge_steps
from monitor.config import parse_model
from monitor.core.events import PAIRS, PREDICTIONS
from monitor.core.parts import freeze
from monitor.core.times import DAY, HOUR
from tests.stats.support import START, changes, text
from tests.tasks.support import Model

SETTINGS = {"feedback": {}, "wait": "3d", "windows": ["1d", 500], "features": ["load", "site"]}


def day_of(rng, number, rows=2000, far=0.2, level=1.0):
    """Errors grow with the load, and are three times as large at the far site."""
    load, sites = rng.random(rows), np.where(rng.random(rows) < far, "far", "near")
    errors = level * rng.normal(0, 1 + 2 * load) * np.where(sites == "far", 3, 1)
    times = START + number * DAY + np.arange(rows) * DAY // rows
    return times, load, sites, errors


class Regression(Model):
    def __init__(self):
        super().__init__("regression", alerts={}, **SETTINGS)
        self.rng, self.days = np.random.default_rng(0), 0

    def day(self, labelled=1.0, **world):
        """The day's estimates over its true MAE and RMSE. Its first labels come at once."""
        times, load, sites, errors = day_of(self.rng, self.days, **world)
        rows = zip(times.tolist(), load, sites, strict=True)
        self.add([{"id": t, "prediction": 9, "load": x, "site": s} for t, x, s in rows], time=times)
        if known := round(labelled * len(times)):
            labels = [{"id": int(t), "label": 9 + e} for t, e in zip(times, errors, strict=True)]
            self.add(labels[:known], "feedback", times[:known])
        self.days += 1
        series = self.series(START + self.days * DAY)
        found = [series(f"model_{name}_estimated", window="1d") for name in ("mae", "rmse")]
        return found[0] and np.array(found) / [np.abs(errors).mean(), np.sqrt((errors**2).mean())]


def test_it_follows_a_harder_mix_without_labels_and_survives_a_restart():
    model = Regression()
    assert model.day(labelled=0.04) is None
    assert model.day() == pytest.approx(1, abs=1e-4)
    model.day()
    resumed = Regression().resume_from(model)
    resumed.days = model.days
    assert resumed.day(labelled=0, far=0.9) == pytest.approx(1, abs=0.1)


def test_the_first_labels_show_that_the_errors_have_doubled():
    model = Regression()
    model.day(), model.day()
    assert model.day(labelled=0, level=2) == pytest.approx(0.5, abs=0.06)
    assert model.day(labelled=0.5, level=2) == pytest.approx(1, abs=0.15)


def batches(rng, days, rows):
    for number in range(days):
        times, load, sites, errors = day_of(rng, number, rows)
        common = {"draw": rng.integers(0, 2**32, rows, np.uint32), "prediction": 9 + 0 * load}
        common |= {"version": rng.choice(["a", "b"], rows), "predicted_at": times}
        features = {"number.load": load, "text.site": text(sites)}
        yield PREDICTIONS, changes(times, **common, **features), errors
        yield PAIRS, changes(times + 6 * HOUR, label=9 + errors, **common), errors


def estimates(evaluator):
    found = (s for s in evaluator.samples() if s.name.endswith("_estimated"))
    return {(s.name, s.labels["window"], s.labels.get("version")): s.value for s in found}


MODEL = parse_model({"name": "m", "task": "regression", "alerts": {"step": "6h"}, **SETTINGS})


@settings(max_examples=3)
@given(st.integers(0, 2**32))
def test_a_replay_and_a_live_run_on_two_shards_agree(seed):
    rng, whole = np.random.default_rng(seed), AlertInputs(MODEL)
    shards = [AlertInputs(MODEL), AlertInputs(MODEL)]
    for kind, batch, _ in batches(rng, 6, 8000):
        whole.add(kind, batch)
        for place, shard in enumerate(shards):
            shard.add(kind, batch[batch.columns["draw"] % 2 == place])
    replay, live, end = AlertEvaluator(MODEL), AlertEvaluator(MODEL), START + 6 * DAY
    replay.update(whole.close(end), end)
    for watermark in range(START + 6 * HOUR, end + 1, 6 * HOUR):
        for steps in merge_steps([shard.close(watermark) for shard in shards]):
            live.update(steps, watermark)
        live.samples()
    assert len(estimates(replay)) == 2 * 3 * 3
    assert estimates(live) == pytest.approx(estimates(replay))


def test_a_long_past_takes_bounded_memory_and_still_counts():
    inputs, evaluator, errors = AlertInputs(MODEL), AlertEvaluator(MODEL), []
    for kind, batch, own in batches(np.random.default_rng(0), 60, 3000):
        inputs.add(kind, batch)
        errors.append(own)
    evaluator.update(inputs.close(START + 60 * DAY), START + 60 * DAY)
    found = estimates(evaluator)["model_mae_estimated", "all", None]
    assert found == pytest.approx(np.abs(errors).mean(), rel=0.06)
    assert len(freeze(evaluator.parts())["estimates"].record["made/ids"]) < 20_000
