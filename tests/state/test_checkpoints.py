import math
import random
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays
from hypothesis.strategies import just

from monitor.catalogue import CATALOGUE
from monitor.core.parts import Part
from monitor.core.records import decode_record, encode_record
from monitor.state import Checkpoints
from monitor.state.folder import Folder
from monitor.state.write_plan import MOST_PACKS
from tests.state.support import (
    files,
    generation,
    health,
    sealed,
    small,
    store,
    stored,
    values,
    write,
)


def round_trip(record):
    return decode_record(np.frombuffer(b"".join(encode_record(record)), np.uint8))


@given(
    arrays.arrays(
        arrays.scalar_dtypes() | just(np.dtype([("a", "u1"), ("b", "f8", 2)])),
        arrays.array_shapes(min_dims=0, min_side=0),
    )
)
def test_any_plain_array_comes_back_as_it_was(array):
    record = {"array": array, "transposed": array.T, "strided": np.atleast_1d(array)[::2]}
    back = round_trip(record)
    for name, original in record.items():
        assert (back[name].dtype, back[name].shape) == (original.dtype, original.shape)
        assert back[name].tobytes() == original.tobytes()


def test_json_values_come_back_exactly():
    record = {"big": 2**80, "text": "v\ud800\n", "nested": {"a": [None, 0.1, -math.inf]}}
    assert round_trip(record | {"scalar": np.int64(7)}) == record | {"scalar": 7}


def test_python_objects_are_never_stored():
    with pytest.raises(TypeError):
        encode_record({"objects": np.array([object()])})


def test_a_first_start_is_empty_and_a_restart_resumes(config):
    assert stored(config) == {}
    store(config, generation(1), generation(2))
    assert stored(config) == values(generation(2))


def test_only_changed_parts_are_read_even_after_a_restart(config):
    def unreadable():
        raise AssertionError("an unchanged part was read")

    store(config, {"big": small(1, size=10_000), "run": sealed(1), "hot": small(1)})
    with Checkpoints.open(config) as checkpoints:
        same = {name: Part(part.revision, unreadable) for name, part in checkpoints.load().items()}
        assert write(checkpoints, same | {"hot": small(2)})
        assert health(checkpoints, "checkpoint_written_bytes") < 200
        assert all(sample.name in CATALOGUE for sample in checkpoints.health())
    assert stored(config) == {"big": [1] * 10_000, "run": [1] * 1000, "hot": [2] * 4}


def test_a_part_without_a_revision_is_written_every_time(local):
    store(local, *({"a": small(value)._replace(revision=None)} for value in (1, 2)))
    assert stored(local) == {"a": [2] * 4}


def test_a_sealed_part_is_handed_back_mapped_on_the_callers_thread(config):
    adopted = []
    run = sealed(5, adopt=lambda record: adopted.append((record, threading.current_thread())))
    store(config, {"run": small(5, 1000)}, {"run": run}, {"run": run})
    [(record, thread)] = adopted
    assert thread is threading.current_thread()
    with Checkpoints.open(config) as checkpoints:
        for array in (record["values"], checkpoints.load()["run"].record["values"]):
            assert array.tolist() == [5] * 1000
            assert not array.flags.writeable and array.ctypes.data % 64 == 0


def test_files_go_once_no_kept_checkpoint_needs_them(config):
    store(config, *map(generation, range(5)))
    assert [len(files(config, kind)) for kind in (".checkpoint", ".sealed", ".pack")] == [2, 2, 2]
    assert len(files(config)) == 6


def test_other_peoples_files_are_left_alone(local, folder):
    folder.mkdir()
    (folder / "notes.txt").touch()
    store(local, *map(generation, range(3)))
    assert "notes.txt" in files(local)


def test_packs_stay_few_and_mostly_live_under_random_change(local):
    chance, parts = random.Random(0), {}
    with Checkpoints.open(local) as checkpoints:
        checkpoints.load()
        for step in range(120):
            parts[f"closed{step}"] = small(step, 2000)
            for name in chance.sample(sorted(parts), k=chance.choice([0, 0, 0, len(parts) // 3])):
                parts[name] = small(-step, chance.randrange(2000))
            parts.pop(f"closed{step - 60}", None)
            assert write(checkpoints, dict(parts))
            live = sum(part.read()["values"].nbytes + 128 for part in parts.values())
            newest = checkpoints._history.current
            assert len(newest.sizes) <= MOST_PACKS + 1
            assert sum(newest.sizes.values()) <= 2 * live
    assert stored(local) == values(parts)


def test_the_caller_does_not_wait_for_the_disk(local, monkeypatch):
    release, real = threading.Event(), Folder.write
    monkeypatch.setattr(Folder, "write", lambda *arguments: release.wait() and real(*arguments))
    with Checkpoints.open(local) as checkpoints:
        checkpoints.load()
        checkpoints.begin(generation(1))
        assert checkpoints.poll() is None and checkpoints.busy
        release.set()
        assert checkpoints.poll(wait=True) and not checkpoints.busy
