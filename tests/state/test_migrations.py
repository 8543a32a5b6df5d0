"""How upgrades are run and stored, and the step from format 1."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from monitor.config import parse_model
from monitor.core.errors import ConfigError
from monitor.core.parts import Part
from monitor.core.times import NEVER
from monitor.state import REPORTER, Checkpoints, migrations, require_compatible
from monitor.state.migrations import StoredModel
from monitor.state.migrations.to_format_2 import id_paths, shards
from monitor.state.migrations.to_format_3 import leader_epochs
from monitor.state.upkeep import reset_model
from tests.state.support import configured, files, sealed, small, store_as, stored, upgraded, write


@pytest.fixture
def config(tmp_path):
    return configured({"state": str(tmp_path)})


def use_step(monkeypatch, upgrade):
    monkeypatch.setattr(migrations, "_steps", lambda format: [SimpleNamespace(upgrade=upgrade)])


def double(model):
    model.records["counts"] = {"values": model.records["counts"]["values"] * 2}


def test_only_changed_parts_get_a_new_revision_and_are_written_again(config, monkeypatch):
    def upgrade(model):
        double(model)
        model.records["edited"]["values"][0] = 9
        model.records["moved"] = model.records.pop("run")

    use_step(monkeypatch, upgrade)
    old = {"counts": small(1), "edited": small(2, 1), "same": small(3, 1), "run": sealed(4)}
    store_as(2, config, {f"models/fraud/{name}": part for name, part in old.items()})
    sealed_files = files(config, ".sealed")
    with Checkpoints.open(config) as checkpoints:
        saved = checkpoints.load()
        assert {part.revision for part in saved.values()} & {"r1", "r2", "r3", "r4"} == {"r3", "r4"}
        parts = {name: Part(part.revision, part.record.copy) for name, part in saved.items()}
        parts["models/fraud/moved"] = sealed(4)
        # Even an owner that comes back to the old revision does not get the old bytes.
        parts["models/fraud/counts"] = Part("r1", lambda: {"values": np.full(4, 2)})
        assert write(checkpoints, parts) and write(checkpoints, parts)
    assert files(config, ".sealed") == sealed_files
    expected = {"counts": [2] * 4, "edited": [9], "same": [3], "moved": [4] * 1000}
    assert stored(config) == {f"models/fraud/{name}": own for name, own in expected.items()}


@pytest.mark.parametrize(
    ("shard", "role"), [(None, "process"), (0, "shard"), (REPORTER, "reporter")]
)
def test_a_step_is_told_whose_state_it_has(config, monkeypatch, shard, role):
    use_step(monkeypatch, lambda m: m.records.update(told={"of": [m.role, m.config.name]}))
    assert upgraded(2, config, {"about": {}}, shard)["told"] == {"of": [role, "fraud"]}


def test_a_reset_leaves_the_other_models_to_be_upgraded(config, monkeypatch):
    use_step(monkeypatch, double)
    store_as(2, config, {"models/fraud/counts": small(1), "models/gone/counts": small(3, 1)})
    assert reset_model(config, "fraud")
    assert stored(config) == {"models/gone/counts": [6]}


@pytest.mark.parametrize("format", [1, 2])
def test_format_1_parts_are_upgraded_in_a_format_2_checkpoint_too(format):
    assert {id_paths, shards} <= set(migrations._steps(format))


def test_a_shard_of_format_1_gains_what_format_2_added():
    records = {"unjudged/5": {"length": 1}, "unjudged/6": {"opened_at": 5}}
    shards.upgrade(StoredModel(records, "shard", None))
    assert records == {
        "unjudged/5": {"length": 1, "opened_at": NEVER},
        "unjudged/6": {"opened_at": 5},
        "cuts": {"cuts": []},
    }


@pytest.mark.parametrize("where", [{}, {"kind": 1}])
def test_the_ids_of_format_1_are_still_guarded(where):
    def start(**stream):
        predictions = {"topic": "scores", "where": where, **stream}
        model = parse_model({"name": "fraud", "task": "binary", "predictions": predictions})
        meaning = {
            "the id of predictions in topic scores" + ' where {"kind": 1}' * len(where): ["id"]
        }
        id_paths.upgrade(StoredModel({"about": {"meaning": meaning}}, "process", model))
        require_compatible(model, meaning, Path())

    start()
    start(preset="kserve_v1")
    with pytest.raises(ConfigError, match="id of predictions"):
        start(fields={"id": "other"})


def test_positions_of_format_2_have_no_known_epoch():
    records = {"about": {}, "progress": {"positions": [["feedback", "labels", 0, 7, "id"]]}}
    leader_epochs.upgrade(StoredModel(records, "process", None))
    assert records["progress"]["positions"] == [["feedback", "labels", 0, 7, "id", -1]]
