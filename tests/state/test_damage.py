import threading

import pytest

from monitor.core.errors import MonitorError
from monitor.state import Checkpoints, manifest
from monitor.state import checkpoints as module
from monitor.state.store import open_store
from tests.state.support import (
    files,
    flip,
    generation,
    health,
    store,
    store_as,
    stored,
    values,
    write,
)

HARMS = {
    "last bit": flip,
    "header bit": lambda path: flip(path, 17),
    "length bit": lambda path: flip(path, 6),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-8]),
    "emptied": lambda path: path.write_bytes(b""),
    "deleted": lambda path: path.unlink(),
}
CASES = [(kind, harm) for kind in (".checkpoint", ".pack", ".sealed") for harm in HARMS]
CASES.remove((".checkpoint", "deleted"))  # the same as a crash just before the commit


@pytest.mark.parametrize(("kind", "harm"), CASES)
def test_damage_falls_back_to_the_checkpoint_before(local, folder, caplog, kind, harm):
    store(local, generation(1), generation(2))
    victim = files(local, kind)[-1]
    HARMS[harm](folder / victim)
    with Checkpoints.open(local) as checkpoints:
        assert values(checkpoints.load()) == values(generation(1))
        assert health(checkpoints, "damaged_checkpoints_total") == 1
        assert victim in caplog.text
        assert write(checkpoints, generation(3))
    assert victim not in files(local)
    flip(folder / files(local, ".checkpoint")[-1])
    assert stored(local) == values(generation(1))  # the sound one was kept, not the damaged


def test_with_no_usable_checkpoint_it_refuses_and_says_the_way_out(local, folder):
    store(local, generation(1), generation(1))
    flip(folder / files(local, ".sealed")[0])
    before = files(local)
    with pytest.raises(MonitorError, match=r"does not match its checksum.*'fraud'.*--reset"):
        stored(local)
    assert files(local) == before


def test_data_without_its_manifests_is_not_a_first_start(config):
    store(config, generation(1), generation(2))
    open_store(config).delete(files(config, ".checkpoint"))
    with pytest.raises(MonitorError, match="files are gone"):
        stored(config)


def test_a_newer_format_is_refused_untouched(config):
    store(config, generation(1))
    store_as(manifest.FORMAT + 1, config, generation(2))
    before = files(config)
    with pytest.raises(MonitorError, match="from a newer release"):
        stored(config)
    assert files(config) == before


def test_damage_found_after_the_start_stops_the_service_and_saves_nothing(
    local, folder, monkeypatch
):
    store(local, generation(1), generation(2))
    flip(folder / files(local, ".sealed")[-1])
    disk_is_slow, check = threading.Lock(), module.check_sealed

    def slow_check(*arguments):
        if threading.current_thread() is not threading.main_thread():
            with disk_is_slow:
                pass
        check(*arguments)

    monkeypatch.setattr(module, "CHECK_SECONDS", 0)
    monkeypatch.setattr(module, "check_sealed", slow_check)
    with Checkpoints.open(local) as checkpoints:
        with disk_is_slow:
            assert "models/fraud/run2" in checkpoints.load()
            checkpoints.begin(generation(3))
        with pytest.raises(MonitorError, match="may be wrong and none were saved"):
            checkpoints.poll(wait=True)
    with Checkpoints.open(local) as checkpoints, disk_is_slow:
        assert values(checkpoints.load()) == values(generation(1))


def test_a_failure_that_comes_before_the_check_is_blamed_on_the_damage(local, folder, monkeypatch):
    store(local, generation(1), generation(2))
    flip(folder / files(local, ".sealed")[-1])
    failed, check = threading.Event(), module.check_sealed

    def slow_check(*arguments):
        if threading.current_thread() is not threading.main_thread():
            failed.wait()
        check(*arguments)

    def serve():
        with Checkpoints.open(local) as checkpoints:
            checkpoints.load()
            failed.set()
            raise IndexError

    monkeypatch.setattr(module, "CHECK_SECONDS", 0)
    monkeypatch.setattr(module, "check_sealed", slow_check)
    with pytest.raises(MonitorError, match="does not match its checksum"):
        serve()
    with Checkpoints.open(local) as checkpoints:
        assert values(checkpoints.load()) == values(generation(1))


def test_a_sealed_file_that_decays_in_use_is_reported_when_it_retires(local, folder, caplog):
    with Checkpoints.open(local) as checkpoints:
        checkpoints.load()
        write(checkpoints, generation(1))
        flip(folder / files(local, ".sealed")[0])
        assert write(checkpoints, generation(2))
        assert health(checkpoints, "damaged_checkpoints_total") == 1
    assert "damaged in use" in caplog.text


def test_a_damaged_copy_of_a_sound_object_is_fetched_again(remote):
    store(remote, generation(1))
    [copy] = remote.checkpoint.s3.cache.glob(f"*/{files(remote, '.sealed')[0]}")
    flip(copy)
    assert stored(remote) == values(generation(1))


def test_a_damaged_object_falls_back(remote):
    store(remote, generation(1), generation(2))
    bucket, victim = open_store(remote), files(remote, ".sealed")[-1]
    content = bucket.read(victim)
    bucket.delete([victim])
    bucket.create(victim, content[:-1] + b"\x01")
    assert stored(remote) == values(generation(1))
