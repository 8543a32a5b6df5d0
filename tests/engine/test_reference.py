"""From JSON on any partitions, in any order and batches, to scikit-learn's numbers."""

# ruff: noqa: RUF012

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from tests.engine.memory_source import run_on
from tests.join import reference
from tests.live.support import now_ms

WAIT_MS = 100_000
CLASSES = ["a", "b", "c"]


class Binary:
    settings = {"task": "binary"}

    def events(self, dice):
        return {"score": dice.choice([0.5, dice.random()])}, {"label": dice.randrange(2)}

    def pairs(self, predictions, labels):
        return list(reference.pairs(predictions, labels, WAIT_MS))

    def expected(self, pairs, y, **weighted):
        score = column(pairs, "score")
        return {
            "accuracy": metrics.accuracy_score(y, score >= 0.5, **weighted),
            "log_loss": metrics.log_loss(y, score, labels=[0, 1], **weighted),
            "roc_auc": metrics.roc_auc_score(y, score, **weighted) if len(set(y)) == 2 else None,
        }


class Multiclass(Binary):
    settings = {"task": "multiclass", "classes": CLASSES}
    left_out = 0

    def events(self, dice):
        return {"probabilities": self.scores(dice)}, {"label": dice.choice(CLASSES)}

    def scores(self, dice):
        shares = np.array([dice.random() for _ in CLASSES])
        return (shares / shares.sum()).tolist()

    def matrix(self, pairs):
        rows = (pair["probabilities"] for pair in pairs)
        maps = (r if isinstance(r, dict) else dict(zip(CLASSES, r, strict=True)) for r in rows)
        return np.array([[own.get(name, self.left_out) for name in CLASSES] for own in maps])

    def expected(self, pairs, y, **weighted):
        scores, truth = self.matrix(pairs), y[:, None] == CLASSES
        losses = -np.log(scores[truth].clip(2**-52, 1 - 2**-52))
        return {
            "accuracy": metrics.accuracy_score(y, np.take(CLASSES, scores.argmax(1)), **weighted),
            "log_loss": None if self.left_out else np.average(losses, 0, weighted["sample_weight"]),
            "roc_auc average=macro": macro_auc(truth, scores, **weighted),
        }


class Sparse(Multiclass):
    """No `classes`, and each event scores some of them, with ties."""

    settings = {"task": "multiclass"}
    values = (0.1, 0.25, 0.3)

    def scores(self, dice):
        return {name: dice.choice(self.values) for name in dice.sample(CLASSES, dice.randint(1, 3))}


class Raw(Sparse):
    settings = {"task": "multiclass", "score_type": "raw"}
    values, left_out = (-7.5, -1, 0, 2), -1e30


class Regression(Binary):
    settings = {"task": "regression"}

    def events(self, dice):
        return {"prediction": dice.gauss(5, 2)}, {"label": dice.choice([1e9, dice.gauss(5, 2)])}

    def expected(self, pairs, y, **weighted):
        return {
            "mae": metrics.mean_absolute_error(y, column(pairs, "prediction"), **weighted),
            "rmse": metrics.root_mean_squared_error(y, column(pairs, "prediction"), **weighted),
        }


class Forecast(Regression):
    """Some events have no point forecast, and some no naive one."""

    settings = {"task": "regression", "quantiles": {0.1: "low", 0.9: "high"}, "naive": "last"}
    settings["metrics"] = {"sliced": ["interval_coverage", "interval_width", "rmsle", "naive_mae"]}

    def events(self, dice):
        served = {"low": dice.randint(0, 5), "high": dice.randint(4, 9)}
        served |= {name: dice.choice([None, dice.uniform(0, 9)]) for name in ("prediction", "last")}
        return served, {"label": dice.randint(0, 9)}

    def expected(self, pairs, y, sample_weight):
        low, high, point, last = (
            column(pairs, name).astype(float) for name in ("low", "high", "prediction", "last")
        )

        def of_known(metric, values, known):
            rows = ~np.isnan(known)
            return metric(y[rows], values[rows], sample_weight=w[rows]) if rows.any() else None

        w, mae = sample_weight, metrics.mean_absolute_error
        naive = of_known(mae, last, last + point)
        return {
            "pinball_loss quantile=0.1": metrics.mean_pinball_loss(
                y, low, alpha=0.1, sample_weight=w
            ),
            "quantile_coverage quantile=0.9": np.average(y <= high, weights=w),
            "interval_coverage": np.average((low <= y) & (y <= high), weights=w),
            "interval_width": np.average(high - low, weights=w),
            "mae": of_known(mae, point, point),
            "rmsle": of_known(metrics.root_mean_squared_log_error, point, point),
            "naive_mae": naive,
            "relative_mae": naive and of_known(mae, point, last + point) / naive,
        }


class Multilabel(Multiclass):
    settings = {"task": "multilabel", "classes": CLASSES}
    settings["metrics"] = {"sliced": ["item_f1", "hamming_loss"]}

    def events(self, dice):
        label = dice.sample(CLASSES, dice.randint(0, 3))
        return {"probabilities": self.scores(dice)}, {"label": label}

    def scores(self, dice):
        return [dice.random() for _ in CLASSES]

    def pairs(self, predictions, labels):
        found = super().pairs(predictions, labels)
        return [pair | {"label": [name in pair["label"] for name in CLASSES]} for pair in found]

    def expected(self, pairs, y, **weighted):
        scores, w = self.matrix(pairs), weighted["sample_weight"]
        served = scores >= 0.5
        seen = np.flatnonzero((y | served).any(axis=0))
        found = {
            "exact_match": metrics.accuracy_score(y, served, **weighted),
            "roc_auc average=macro": macro_auc(y, scores, **weighted),
            "item_f1": metrics.f1_score(y, served, average="samples", zero_division=1, **weighted),
        }
        if "classes" in self.settings:
            found["hamming_loss"] = metrics.hamming_loss(y, served, **weighted)
            if 0 < y.sum() < y.size:
                micro = metrics.roc_auc_score(y.ravel(), scores.ravel(), sample_weight=w.repeat(3))
                found["roc_auc average=micro"] = micro
        for average in ("micro", "macro") if len(seen) else ():
            options = {"labels": seen, "average": average, "zero_division": 0, **weighted}
            found[f"f1 average={average}"] = metrics.f1_score(y, served, **options)
        return found


class SparseTags(Multilabel):
    """No `classes`, and each event scores some tags or none, with ties."""

    settings = {"task": "multilabel", "metrics": {"sliced": ["item_f1"]}}

    def scores(self, dice):
        return {
            tag: dice.choice([0.1, 0.5, 0.7]) for tag in dice.sample(CLASSES, dice.randrange(4))
        }


class Ranking:
    settings = {"task": "ranking", "k": 3, "grace": "5s"}

    def events(self, dice):
        click = {"item": dice.randrange(6), "relevance": dice.randint(1, 3)}
        return {"items": dice.sample(range(6), 6)}, click

    def pairs(self, predictions, labels):
        found = []
        for served, clicks in reference.answers_by_prediction(predictions, labels, WAIT_MS):
            grades = ([c["relevance"] for c in clicks if c["item"] == i] for i in served["items"])
            label = [max(own, default=0) for own in grades]
            found.append(served | {"label": label, "at": served["time"] + WAIT_MS})
        return found

    def expected(self, pairs, y, **weighted):
        order = np.tile(-np.arange(6), (len(y), 1))
        return {"ndcg k=3": metrics.ndcg_score(y, order, k=3, **weighted)}


def column(pairs, name):
    return np.array([pair[name] for pair in pairs])


def macro_auc(truth, scores, **weighted):
    both = [c for c in range(len(CLASSES)) if 0 < truth[:, c].sum() < len(truth)]
    each = [metrics.roc_auc_score(truth[:, c], scores[:, c], **weighted) for c in both]
    return np.mean(each) if each else None


KINDS = [Binary, Multiclass, Sparse, Raw, Regression, Forecast, Multilabel, SparseTags, Ranking]


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=10)
@given(st.randoms(use_true_random=True))
def test_the_service_equals_the_reference(kind, dice):
    kind, now, predictions, labels = kind(), now_ms(), [], []
    # Times are distinct, and far from the edge of the hour's window.
    for offset in dice.sample(range(3 * WAIT_MS), dice.randrange(2, 120)):
        id, (served, label) = dice.randrange(25), kind.events(dice)
        event = {"id": id, "time": now - (1_000_000, 9_000_000)[id % 2] + offset}
        if dice.random() < 0.5:
            groups = {"version": dice.choice("xy"), "country": dice.choice(["de", "fr"])}
            predictions.append(event | served | groups | {"weight": dice.uniform(0.1, 3)})
        else:
            labels.append(event | label)
    bad = [{"id": 1, "time": now}] * dice.randrange(3)
    model = {"wait": f"{WAIT_MS}ms", "grace": "1d", "segments": ["country"]}
    model |= kind.settings
    series = run_on(model, {"predictions": predictions + bad, "feedback": labels}, dice)

    pairs = kind.pairs(predictions, labels)
    for window, since in ("all", 0), ("1h", now - 3_600_000):
        for labels_of_group, field, value in (
            ({}, "weight", None),
            ({"version": "x"}, "version", "x"),
            ({"segment": "country", "slice": "fr"}, "country", "fr"),
        ):
            group = [p for p in pairs if p["at"] > since and value in (None, p[field])]
            shown = labels_of_group | {"window": window}
            assert (series("model_samples", **shown) or 0) == len(group)
            y, weights = column(group, "label"), column(group, "weight")
            gauges = kind.expected(group, y, sample_weight=weights) if group else {}
            for gauge, expected in gauges.items():
                name, *more = gauge.split()
                close = None if expected is None else pytest.approx(expected, rel=1e-9, abs=1e-9)
                assert series(f"model_{name}", **shown, **dict(m.split("=") for m in more)) == close

    for stream, read in ("predictions", len(predictions + bad)), ("feedback", len(labels)):
        events = series.events(stream)
        assert sum(events.values()) == read
        settled = "monitor_matched_total", "monitor_waiting", "monitor_expired_total"
        assert sum(series(name, stream=stream) for name in settled) == events.get("accepted", 0)
    assert series.events("predictions").get("rejected", 0) == len(bad)
