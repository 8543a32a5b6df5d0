"""Vector features, from JSON to incidents. The vectors are simulated, in clusters like topics."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.alerts.inputs.counts import count
from monitor.alerts.inputs.vectors import KEYS, Vectors, count_vectors
from monitor.config import parse_config
from monitor.core.columns import Lists
from monitor.core.events import VECTOR
from monitor.core.parts import freeze
from monitor.core.times import DAY
from monitor.replay.reference import learn_reference
from tests.decode.support import decoder, messages
from tests.stats.support import START
from tests.tasks.support import Model

WIDTH, PER_DAY = 48, 1000
CENTRES = np.random.default_rng(0).normal(0, 0.6, (9, WIDTH)) + 0.4


def vectors(rng, new=0.0):
    topics = np.where(rng.random(PER_DAY) < new, 8, rng.integers(0, 8, PER_DAY))
    return CENTRES[topics] + rng.normal(0, 1, (PER_DAY, WIDTH))


class Embedded(Model):
    def __init__(self, features=("text",), **settings):
        super().__init__("regression", feedback="none", features=features, alerts={}, **settings)
        self.rng, self.days = np.random.default_rng(1), 0

    def live(self, *days):
        """The kind or cause of each open incident after these days."""
        for day in days:
            rows = day.round(4).tolist() if isinstance(day, np.ndarray) else day
            events = [{"prediction": self.rng.random(), "text": vector} for vector in rows]
            times = START + self.days * DAY + np.arange(1, PER_DAY + 1) * DAY // PER_DAY - 1
            assert self.add(events, time=times) == {}
            self.days += 1
            self.engine.advance(START + self.days * DAY)
        incidents = self.engine.snapshot().incidents
        return [own.labels.get("cause", own.kind) for own in incidents if own.closed is None]


@pytest.fixture(scope="module")
def healthy():
    model = Embedded()
    assert model.live(*(vectors(model.rng) for _ in range(8))) == []
    assert model.engine.snapshot().incidents == ()
    return model


@pytest.fixture
def model(healthy):
    resumed = Embedded().resume_from(healthy)
    resumed.days, resumed.rng = healthy.days, np.random.default_rng(2)
    return resumed


def rotated(day):
    return day @ np.linalg.qr(np.random.default_rng(3).normal(size=(WIDTH, WIDTH)))[0]


@pytest.mark.parametrize(
    ("cause", "fault"),
    [
        ("zeros", lambda day: day * (np.arange(PER_DAY) % 4 > 0)[:, None]),
        ("zeros", lambda day: [[*row[:-1], None] for row in day.tolist()]),
        ("size", lambda day: day[:, :32]),
        ("range", lambda day: day / 10),
        ("stuck", lambda day: day[[0] * PER_DAY]),
        ("replaced", rotated),
        ("missing", lambda day: [None] * PER_DAY),
    ],
)
def test_a_break_is_one_incident_that_ends_when_it_is_mended(model, cause, fault):
    assert model.live(fault(vectors(model.rng))) == [cause]
    samples = model.engine.snapshot().samples
    assert [s.labels["cause"] for s in samples if s.name == "model_broken" and s.value] == [cause]
    assert model.live(vectors(model.rng)) == []
    assert len(model.engine.snapshot().incidents) == 1


def test_a_new_topic_in_a_tenth_of_the_traffic_drifts_until_it_is_normal(model):
    assert model.live(vectors(model.rng, 0.1), vectors(model.rng, 0.1)) == ["drifted"]
    assert model.live(*(vectors(model.rng, 0.1) for _ in range(8))) == []


def test_a_vector_has_its_own_distance_and_no_psi(model):
    model.live(vectors(model.rng, 1))
    found = {
        s.name: s.value for s in model.engine.snapshot().samples if "text" in s.labels.values()
    }
    usual, new = (vectors(model.rng, share) for share in (0, 1))
    usual, new = (own / np.linalg.norm(own, axis=1, keepdims=True) for own in (usual, new))
    expected = np.linalg.norm(new.mean(0) - usual.mean(0)) / np.sqrt(usual.var(0).sum())
    assert found["model_vector_distance"] == pytest.approx(expected, rel=0.15)
    assert found["model_missing_rate"] == 0 and "model_psi" not in found


def test_state_does_not_grow_with_the_vectors(healthy):
    parts = freeze(healthy.engine.parts())
    own = [part.record for name, part in parts.items() if "vector/" in name]
    assert 0 < len(pickle.dumps(own)) < 300_000


def test_reference_files_arm_it_from_the_first_day(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "reference.jsonl"
    rows = np.concatenate([vectors(rng) for _ in range(3)]).tolist()
    lines = (
        json.dumps({"prediction": rng.random(), "text": row, "timestamp": 1e9 + 80 * place})
        for place, row in enumerate(rows)
    )
    path.write_text("\n".join(lines))
    model = Embedded({"text": "vector"}, reference={"predictions": str(path)})
    config = parse_config({"models": [{"name": "m", "task": "binary"}]})
    learn_reference(config, model.config, model.engine.reporting.evaluator)
    assert model.live(vectors(rng)) == []
    assert model.live(vectors(rng, 0.2)) == ["drifted"]


def test_a_vector_is_a_list_that_starts_with_a_number_or_the_text_of_one():
    given = [[1, 0.5], "[2.0, 3]", [1.0, "x"], ["a"], [], "word", 7, None, [1e300]]
    events = [{"id": 1, "score": 0, "label": 0, "v": value} for value in given]
    [decoded] = decoder(features=["v"]).decode(messages(events), None)
    found = decoded.events.columns[VECTOR + "v"]
    assert found.lengths.tolist() == [2, 2, 2, 0, 0, 0, 0, 0, 1]
    np.testing.assert_array_equal(found.values, [1, 0.5, 2, 3, 1, np.nan, np.inf])


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.sampled_from([1, 5, 1024]))
def test_sums_are_numpys_however_the_vectors_are_split(seed, width):
    rng = np.random.default_rng(seed)
    matrix, steps = rng.normal(size=(40, width)).astype(np.float32), rng.integers(0, 3, 40)
    matrix[:4] = 0
    column, first = Lists.from_lengths(np.full(40, width), matrix.ravel()), rng.random(40) < 0.5
    found = []
    for masks in ([None], [first, ~first]):
        table = count([rows for mask in masks for rows in count_vectors(column, steps, mask)])
        found.append(Vectors.of(np.bincount(table.keys, table.counts, KEYS)))
    np.testing.assert_array_equal(found[0].sums, found[1].sums)
    expected = (matrix[4:] / np.linalg.norm(matrix[4:], axis=1, keepdims=True)).sum(axis=0)
    np.testing.assert_allclose(found[0].sums[:width], expected, atol=2e-3)
    assert (found[1].empty, found[1].sizes[width]) == (4, 40)


def test_folding_a_long_vector_keeps_its_length():
    vector = np.abs(np.random.default_rng(0).normal(size=3072)).astype(np.float32)
    table = count(count_vectors(Lists(np.array([0, 3072]), vector), np.zeros(1, int), None))
    sums = Vectors.of(np.bincount(table.keys, table.counts, KEYS)).sums
    assert np.linalg.norm(sums) == pytest.approx(1, abs=0.1)
