"""Numba and yyjson are loaded only by the commands and formats that need them."""

import shutil
import subprocess
import sys

import pytest

from tests.state.sample import SAMPLES


def printed(program, *arguments):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout.splitlines()[-1]


@pytest.mark.parametrize("command", ["state", "accept", "schema"])
def test_commands_that_read_no_events_do_not_import_numba(command, tmp_path):
    config = tmp_path / "monitor.yaml"
    config.write_text(
        f"state: {tmp_path / 'state'}\n"
        "listen: 127.0.0.1:0\n"
        "kafka: {bootstrap_servers: '127.0.0.1:1'}\n"
        "models: [{name: binary, task: binary, predictions: {topic: p}, feedback: {topic: f}}]\n"
    )
    shutil.unpack_archive(SAMPLES / "format-2.tar.xz", tmp_path, filter="data")
    program = (
        "import sys; from monitor.cli import commands\n"
        "commands(sys.argv[1:], standalone_mode=False); print('numba' in sys.modules)"
    )
    assert printed(program, command, *([] if command == "schema" else ["-c", config])) == "False"


def test_a_table_is_decoded_without_touching_yyjson():
    program = (
        "from monitor import Monitor; from monitor.native import yyjson\n"
        "Monitor(task='binary').add_predictions({'score': [0.2, 0.9], 'label': [0, 1]})\n"
        "print(yyjson.is_usable.cache_info().misses, len(yyjson._index_keys.signatures))"
    )
    assert printed(program) == "0 0"
