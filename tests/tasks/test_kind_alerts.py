"""The default alerts of each further kind of model, on simulated days: quiet, and then a fault."""

import numpy as np
import pytest

from monitor.core.times import DAY
from tests.stats.support import START
from tests.tasks.support import Model

ROWS, DAYS = 500, 10


def pages(model, day, fault):
    """The kinds and labels of the incidents that `fault` opens, after healthy days without any."""
    rng = np.random.default_rng(0)
    for number in range(DAYS + 2):
        times = START + number * DAY + np.arange(ROWS) * DAY // ROWS
        for stream, columns in day(rng, fault if number >= DAYS else None).items():
            rows = zip(times.tolist(), *columns.values(), strict=True)
            model.add(
                [dict(zip(["id", *columns], row, strict=True)) for row in rows], stream, times
            )
        if number == DAYS - 1:
            assert model.series(times[-1]) and model.engine.snapshot().incidents == ()
    model.series(START + (DAYS + 2) * DAY)
    return {
        " ".join([own.kind, *own.labels.values()]): own for own in model.engine.snapshot().incidents
    }


def forecasts(rng, fault):
    middle = rng.uniform(50, 100, ROWS)
    served = {"prediction": middle, "p90": middle + 12.8 * (not fault)}
    return {"predictions": served | {"label": middle + rng.normal(0, 10, ROWS)}}


def test_a_p90_whose_coverage_falls_to_a_half():
    model = Model("regression", alerts={}, quantiles={0.9: "p90"})
    found = pages(model, forecasts, True)
    assert "degraded quantile_coverage 0.9" in found and "degraded mae" not in found
    assert found["degraded quantile_coverage 0.9"].summary.startswith("Quantile coverage at 0.9 is")


def test_a_p90_that_was_too_wide_and_is_put_right():
    def day(rng, fault):
        middle = rng.uniform(50, 100, ROWS)
        served = {"prediction": middle, "p90": middle + (12.8 if fault else 25)}
        return {"predictions": served | {"label": middle + rng.normal(0, 10, ROWS)}}

    found = pages(Model("regression", alerts={}, quantiles={0.9: "p90"}), day, True)
    assert not [name for name in found if "quantile_coverage" in name]


def answers(rng, fault):
    return {
        "predictions": {},
        "judge": {"value": np.clip(rng.normal(4 - (fault == "judge"), 1, ROWS).round(), 1, 5)},
        "thumbs": {"value": 1.0 * (rng.random(ROWS) < (0.6 if fault == "thumbs" else 0.85))},
        "latency": {
            "value": rng.lognormal(6, 0.4, ROWS) * {"latency": 2, "gain": 0.5}.get(fault, 1)
        },
    }


@pytest.mark.parametrize("fault", ["judge", "thumbs", "latency", "gain"])
def test_a_rating_that_moves_the_bad_way(fault):
    outcomes = [{"name": "judge"}, {"name": "thumbs"}, {"name": "latency", "better": "lower"}]
    found = pages(Model("rated", alerts={}, outcomes=outcomes), answers, fault)
    assert set(found) == ({f"degraded outcome_mean {fault}"} if fault != "gain" else set())
    for incident in found.values():
        normal = {"judge": 3.93, "thumbs": 0.85, "latency": 437}[fault]
        assert incident.normal == pytest.approx(normal, rel=0.03)


def tags(rng, fault):
    scores = rng.beta(0.3, 0.6, (ROWS, 4))
    truth = rng.random((ROWS, 4)) < (scores[:, ::-1] if fault else scores)
    return {"predictions": {"probabilities": scores.tolist(), "label": (truth * 1).tolist()}}


def test_a_latency_that_creeps_up_for_months():
    model = Model("rated", alerts={}, outcomes=[{"name": "latency", "better": "lower"}], wait="1h")
    rng, ids = np.random.default_rng(0), np.arange(30_000)
    times = START + ids * 150 * DAY // len(ids)
    values = rng.lognormal(6, 0.3, len(ids)) * 2.5 ** (ids / len(ids))
    model.add([{"id": n} for n in ids.tolist()], "predictions", times)
    model.add([{"id": n, "value": v} for n, v in enumerate(values.tolist())], "latency", times)
    model.series(times[-1])
    assert {own.labels["metric"] for own in model.engine.snapshot().incidents} == {"outcome_mean"}


def test_a_tagger_whose_tags_are_mixed_up():
    model = Model("multilabel", alerts={}, classes=list("abcd"))
    assert set(pages(model, tags, True)) == {"degraded item_f1"}


def scores(rng, fault):
    load = [None] * ROWS if fault == "load" else rng.random(ROWS)
    return {"predictions": {"score": rng.beta(1, 3, ROWS) * (fault != "score"), "load": load}}


@pytest.mark.parametrize(("fault", "cause"), [("score", "stuck"), ("load", "missing")])
def test_a_detector_without_labels(fault, cause):
    model = Model("binary", alerts={}, feedback="none", features=["load"])
    assert f"broken {fault} {cause}" in pages(model, scores, fault)


def test_a_rated_model_without_features_is_judged():
    model = Model(
        "rated", alerts={}, outcomes=[{"name": n} for n in ("judge", "thumbs", "latency")]
    )
    pages(model, answers, None)
    judged = [own for own in model.engine.snapshot().samples if own.name == "model_judged"]
    assert [own.value for own in judged] == [1]


def test_each_quantile_has_its_own_trend():
    model = Model("regression", quantiles={0.1: "p10", 0.9: "p90"})
    model.add([{"id": n, "p10": 1, "p90": 7, "label": n} for n in range(1, 11)])
    model.series(START + 1)
    trends = model.engine.snapshot().views()["all"].trends
    assert [trends[f"model_quantile_coverage {q}"].values for q in (0.1, 0.9)] == [[0.1], [0.7]]
