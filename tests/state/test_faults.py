"""Failures at each step of a commit, and disks and servers that refuse."""

import errno
import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from monitor.core.errors import MonitorError
from monitor.state import Checkpoints
from monitor.state.bucket import Bucket
from tests.services import require
from tests.services.s3 import S3
from tests.state.support import (
    configured,
    files,
    generation,
    health,
    interrupt,
    sealed,
    store,
    stored,
    values,
    write,
)

# Between them these make up every step of a commit.
SYSTEM_CALLS = [(os, name) for name in ("scandir", "fsync", "link", "unlink")]
REQUESTS = [(Bucket, name) for name in ("names", "write", "create", "delete")]


def no_space():
    raise OSError(errno.ENOSPC, "No space left on device")


def die_in_commit(folder, moment):
    with Checkpoints.open(configured({"state": str(folder)})) as checkpoints:
        checkpoints.load()
        suicide = lambda: os.kill(os.getpid(), signal.SIGKILL)  # noqa: E731
        interrupt(pytest.MonkeyPatch(), SYSTEM_CALLS, moment, suicide)
        write(checkpoints, generation(3))


def kill_at_every_moment(root):
    """Runs in a process of its own, which has no threads and so can fork."""
    outcomes = []
    for moment in itertools.count():
        folder = Path(root) / str(moment)
        config = configured({"state": str(folder)})
        store(config, generation(1), generation(2))
        if not (child := os.fork()):
            die_in_commit(folder, moment)
            os._exit(0)
        if not os.waitpid(child, 0)[1]:
            break
        with Checkpoints.open(config) as checkpoints:  # no lock is left behind
            outcomes.append(
                [values(generation(n)) for n in (2, 3)].index(values(checkpoints.load()))
            )
            assert health(checkpoints, "damaged_checkpoints_total") == 0
            assert not files(config, ".tmp")
            assert write(checkpoints, generation(4))
        assert len(files(config)) == 6
    assert outcomes == sorted(outcomes) and set(outcomes) == {0, 1} and len(outcomes) > 30


def test_a_kill_at_any_step_leaves_the_old_checkpoint_or_the_new(tmp_path):
    call = f"import tests.state.test_faults as t; t.kill_at_every_moment({str(tmp_path)!r})"
    subprocess.run([sys.executable, "-c", call], check=True, cwd=Path(__file__).parents[2])


def test_an_error_at_any_step_is_reported_and_the_next_checkpoint_succeeds(config):
    calls = REQUESTS if config.state.startswith("s3:") else SYSTEM_CALLS
    results = set()
    with Checkpoints.open(config) as checkpoints:
        checkpoints.load()
        for moment in itertools.count():
            assert write(checkpoints, generation(-1)) and write(checkpoints, generation(-2))
            assert len(files(config)) == 6 and not checkpoints.problems()
            adopted = []
            parts = generation(moment) | {"run": sealed(moment, adopt=adopted.append)}
            with pytest.MonkeyPatch.context() as patch:
                struck = interrupt(patch, calls, moment, no_space)
                results.add(written := write(checkpoints, parts))
            if not struck:
                break
            assert health(checkpoints, "checkpoint_failing") == (not written) == (not adopted)
            assert all("No space left" in problem for problem in checkpoints.problems())
            assert write(checkpoints, parts) and len(adopted) == 1
    assert results == {True, False}
    assert stored(config) == values(parts)


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", tmp_path]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user cannot mount a tmpfs; the injected errors cover the same steps")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_or_read_only_disk_fails_cleanly_until_it_clears(small_disk):
    def remount(options):
        subprocess.run(["mount", "-o", f"remount,{options}", small_disk], check=True)

    config = configured({"state": str(small_disk / "state")})
    large = generation(2) | {"large": sealed(2, size=200_000)}
    with Checkpoints.open(config) as checkpoints:
        checkpoints.load()
        assert write(checkpoints, generation(1))
        before = files(config)
        for options, cause in [("size=1m", "No space left"), ("ro", "Read-only")]:
            remount(options)
            assert write(checkpoints, large) is False
            assert cause in checkpoints.problems()[0] and files(config) == before
        remount("rw,size=8m")
        assert write(checkpoints, large) and not checkpoints.problems()
        assert health(checkpoints, "checkpoint_failures_total") == 2
    remount("ro")
    assert stored(config) == values(large)


def test_an_outage_of_the_bucket_fails_checkpoints_until_it_ends(tmp_path):
    with require(S3, tmp_path) as server:
        config = configured(server.new_state())
        with Checkpoints.open(config) as checkpoints:
            checkpoints.load()
            server.kill()
            assert write(checkpoints, generation(1)) is False
            assert config.state in checkpoints.problems()[0]
            server.start()
            assert write(checkpoints, generation(2))
        assert stored(config) == values(generation(2))


def test_a_folder_deleted_under_the_service_is_written_again(local, folder):
    with Checkpoints.open(local) as checkpoints:
        checkpoints.load()
        assert write(checkpoints, generation(1))
        for path in folder.iterdir():
            path.unlink()
        assert write(checkpoints, generation(1)) and write(checkpoints, generation(1))
    assert stored(local) == values(generation(1))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"secret_access_key": "wrong-secret"}, "SignatureDoesNotMatch"),
        ({"access_key_id": None}, "needs `checkpoint.s3.access_key_id` or AWS_ACCESS_KEY_ID"),
        ({"endpoint": None}, "needs `checkpoint.s3.endpoint` or AWS_ENDPOINT_URL"),
        ({"endpoint": "127.0.0.1"}, "must look like https://HOST"),
    ],
)
def test_wrong_bucket_settings_name_the_cause_and_no_key(s3, monkeypatch, change, cause):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID", raising=False)
    monkeypatch.delenv("AWS_ENDPOINT_URL", raising=False)
    settings = s3.new_state()
    settings["checkpoint"]["s3"] |= change
    with pytest.raises(MonitorError, match=cause) as error:
        stored(configured(settings))
    assert "-secret" not in str(error.value) and "test-key" not in str(error.value)


def test_a_missing_bucket_is_not_a_first_start(s3):
    with pytest.raises(MonitorError, match="NoSuchBucket"):
        stored(configured(s3.new_state() | {"state": "s3://absent/prefix"}))


def test_a_file_in_place_of_the_folder_is_named(local, folder):
    folder.touch()
    with pytest.raises(MonitorError, match="cannot use the state in"):
        stored(local)
