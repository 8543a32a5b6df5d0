"""Memory follows the scores that events carry, and classes that fall out of use retire."""

import tracemalloc

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from monitor.config import parse_model
from monitor.core.events import FEEDBACK, PREDICTIONS
from monitor.core.parts import SavedPart, freeze
from monitor.core.records import decode_record, encode_record, flatten, unflatten
from monitor.core.times import DAY
from monitor.decode import Decoder
from monitor.engine import Engine
from monitor.state.migrations import StoredModel
from monitor.state.migrations.to_format_3 import classes
from tests.decode.support import messages
from tests.live.support import Series
from tests.stats.support import START


class Model:
    def __init__(self, **settings):
        usual = {"name": "m", "task": "multiclass", "feedback": {}, "wait": "1h"}
        self.config = parse_model(usual | {"alerts": {"enabled": False}} | settings)
        self.engine = Engine(self.config)

    def decode(self, stream, events, time=START):
        streams = [(self.config, *own) for own in self.config.streams if own[0] == stream]
        return Decoder(None, streams).decode(messages(events, times=[time] * len(events)), None)[0]

    def add(self, scores, labels=(), first=0, time=START):
        """The reasons for the rejects."""
        self.engine.advance(time)
        rejects = []
        for stream, field, own in (
            (PREDICTIONS, "probabilities", scores),
            (FEEDBACK, "label", labels),
        ):
            if events := [{"id": first + row, field: value} for row, value in enumerate(own)]:
                rejects += self.engine.add(stream, self.decode(stream, events, time))
        return [reject.reason for reject in rejects for _ in reject.rows]

    def restart(self, saved=None):
        saved, self.engine = saved or freeze(self.engine.parts()), Engine(self.config)
        self.engine.restore(saved)

    def series(self):
        return Series.of(self.engine.snapshot().samples)


def top(rng, rows, classes, most, shift=0.0):
    names = [[f"c{n}" for n in rng.choice(classes, most, replace=False)] for _ in range(rows)]
    scores = (rng.random((rows, most)) / most).round(2) + shift
    maps = [dict(zip(*pair, strict=True)) for pair in zip(names, scores.tolist(), strict=True)]
    return maps, [own[0] if rng.random() < 0.7 else f"c{rng.integers(classes)}" for own in names]


def macro_auc(maps, labels):
    pairs = (([y == c for y in labels], [own.get(c, -1e9) for own in maps]) for c in set(labels))
    return np.mean([roc_auc_score(*pair) for pair in pairs])


def test_a_thousand_classes_cost_only_the_three_that_are_logged():
    maps, labels = top(np.random.default_rng(0), 10_000, 1000, 3, 0.01)
    Model().add(maps[:10], labels[:10])  # compiles
    model = Model()
    tracemalloc.start()
    assert model.add(maps, labels) == []
    assert model.series()("model_samples") == 10_000
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10_000 * 1000 * 8 / 2  # half of one dense matrix


@pytest.mark.parametrize("rows_at_once", [300, 7, 1])
def test_raw_scores_give_one_auc_however_they_are_batched(rows_at_once):
    maps, labels = top(np.random.default_rng(0), 300, 4, 2, shift=-0.25)
    assert any(0 in own.values() for own in maps)
    model = Model(score_type="raw")
    for first in range(0, 300, rows_at_once):
        model.add(maps[first:][:rows_at_once], labels[first:][:rows_at_once], first)
    model.restart()
    found = model.series()("model_roc_auc", average="macro")
    assert found == pytest.approx(macro_auc(maps, labels))


def test_stray_keys_neither_widen_what_is_held_nor_shut_out_a_real_class():
    def held_bytes(model):
        model.add([{"a": 0.2, "b": 0.3, "c": 0.5}] * 5000, first=100)
        return sum(run.size_bytes for run in model.engine.runs())

    model = Model()
    strays = [{"a": 0.5} | {f"{row}.{n}x": 1e-4 for n in range(997)} for row in range(6)]
    model.add([{"a": 0.2, "b": 0.3, "c": 0.5}])
    assert model.add(strays, first=1) == ["too_many_classes"] * 3
    assert held_bytes(model) < 1.5 * held_bytes(Model())
    assert model.add([{"a": 0.1, "new": 0.9}], ["new"], first=99) == []
    assert model.series()("model_class_recall", **{"class": "new"}) == 1


def test_idle_classes_make_room_and_their_hits_and_misses_stay():
    model = Model(limits={"classes": 2})
    for month in range(8):
        hit, miss, time = f"hit{month}", f"miss{month}", START + month * 30 * DAY
        maps = [{hit: 0.9, miss: 0.1}, {hit: 0.6, miss: 0.4}, {hit: 0.2, miss: 0.8}]
        assert model.add(maps, [hit, miss, miss], 10 * month, time) == []
        assert model.add([{"third": 1}], ["third"], 9, time + 1) == ["too_many_classes"] * 2
        if month % 3 == 0:
            model.restart()
    series = model.series()
    assert (series("model_samples"), series("model_accuracy")) == (24, pytest.approx(2 / 3))
    assert series("model_class_recall", **{"class": "hit0"}) is None
    assert series("model_class_recall", **{"class": "miss7"}) == 0.5
    assert series("model_roc_auc", average="macro") == pytest.approx(1, abs=1e-12)
    assert len(model.engine.aggregates.stats.vocabulary.classes.numbers) <= 4 * 2 + 2


def test_a_class_keeps_its_place_while_a_late_label_can_need_it():
    model = Model(limits={"classes": 2}, windows=["1m"])
    model.add([{"a": 0.9}, {"b": 0.9}])
    assert model.add([{"c": 1}], (), 5, START + DAY) == ["too_many_classes"]
    assert model.add([], ["a", "b"]) == []
    assert model.series()("model_accuracy") == 1


def test_sparse_scores_survive_a_record():
    events = [{"id": 1, "probabilities": {"b": 0.5, "c": 0.1}}, {"id": 2, "prediction": "a"}]
    given = Model().decode(PREDICTIONS, events).events.columns["probabilities"]
    stored = np.frombuffer(b"".join(encode_record(flatten({"p": given}))), np.uint8)
    [found] = unflatten(decode_record(stored)).values()
    assert list(found.names) == ["b", "c"]
    np.testing.assert_array_equal(found.dense(), [[0.5, 0.1], [np.nan, np.nan]])


def test_format_2_left_raw_zeros_out_of_its_histograms():
    maps, labels = top(np.random.default_rng(0), 200, 3, 3, shift=-0.1)
    model = Model(score_type="raw")
    model.add(maps, labels)
    records = {name: dict(part.record) for name, part in freeze(model.engine.parts()).items()}
    for record in (own for own in records.values() if "histograms.rows" in own):
        kept = record["histograms.rows"][:, 0] != 0
        assert not kept.all()
        record["histograms.rows"] = record["histograms.rows"][kept]
        record["histograms.offsets"] = np.append(0, kept.cumsum())[record["histograms.offsets"]]
    records["about"] = {"meaning": {"task": "multiclass", "score_type": "raw"}}
    old = {name: own for name, own in records.items() if not name.startswith("join/")}
    classes.upgrade(StoredModel(old, "process", model.config))
    model.restart({name: SavedPart(None, own) for name, own in (records | old).items()})
    found = model.series()("model_roc_auc", average="macro")
    assert found == pytest.approx(macro_auc(maps, labels))
