import itertools

import pytest

from monitor.core.errors import MonitorError
from monitor.state import Checkpoints, Replaced
from monitor.state.bucket import Bucket
from monitor.state.folder import Folder
from tests.state.support import generation, health, interrupt, store, stored, values, write


@pytest.mark.parametrize(("first", "second"), [(None, None), (None, 0), (0, None)])
def test_a_second_process_on_one_folder_is_refused(local, first, second):
    with Checkpoints.open(local, first), pytest.raises(MonitorError, match="in use by a running"):
        stored(local, second)


def test_shards_are_apart_and_one_process_does_not_start_beside_them(config):
    store(config, generation(1), shard=0)
    assert stored(config, shard=1) == {}
    with pytest.raises(MonitorError, match="is a cluster's"):
        stored(config)


def test_a_second_process_on_one_bucket_replaces_the_first(remote):
    with Checkpoints.open(remote) as first:
        first.load()
        write(first, generation(1))
        assert stored(remote) == values(generation(1))
        with pytest.raises(Replaced, match="taken over"):
            write(first, generation(2))
    assert stored(remote) == values(generation(1))


@pytest.mark.parametrize("successor_writes", [0, 3])
def test_an_owner_frozen_at_any_step_cannot_harm_its_successor(config, successor_writes):
    kind = Bucket if config.state.startswith("s3:") else Folder
    calls = [(kind, name) for name in ("names", "write", "create", "delete")]
    expected = []

    def take_over():
        with Checkpoints.open(config, 0) as successor:
            expected.append(values(successor.load()))
            assert expected[-1] in (values(generation(2)), values(generation(3)))
            for number in range(10, 10 + successor_writes):
                assert write(successor, generation(number))
                expected.append(values(generation(number)))

    for moment in itertools.count():
        with Checkpoints.open(config, 0) as old:
            old.load()
            assert write(old, generation(2))
            with pytest.MonkeyPatch.context() as patch:
                struck = interrupt(patch, calls, moment, take_over)
                try:
                    write(old, generation(3))
                    if not struck:
                        break
                    write(old, generation(4))
                    pytest.fail("the old owner went on")
                except Replaced:
                    pass
        with Checkpoints.open(config, 0) as later:
            assert values(later.load()) == expected[-1]
            assert health(later, "damaged_checkpoints_total") == 0
    assert moment >= 12


def test_a_server_that_overwrites_is_refused(remote, monkeypatch):
    monkeypatch.setattr(Bucket, "create", lambda self, name, data: self._client.put(name, data))
    with pytest.raises(MonitorError, match="ignores If-None-Match"):
        stored(remote)
