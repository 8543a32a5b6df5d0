from functools import partial

import pytest

from tests.inspect.support import run


@pytest.fixture
def monitor(capsys, monkeypatch):
    return partial(run, capsys, monkeypatch)
