import shlex
from functools import partial

import pytest
import yaml

from tests.inspect.layouts.made_up import found
from tests.inspect.support import options_for, pooled, run


@pytest.fixture
def monitor(capsys, monkeypatch):
    return partial(run, capsys, monkeypatch)


@pytest.fixture
def replayed(monitor, tmp_path):
    """A draft's model, and the pooled values of a replay with it."""

    def replay(draft, files):
        (config := tmp_path / "draft.yaml").write_text(draft)
        [model] = yaml.safe_load(draft)["models"]
        files = options_for(model, files)
        status, report, err = monitor("replay", "-c", config, *files, "--complete", "--format=json")
        assert status == 0, err
        return model, pooled(report)

    return replay


@pytest.fixture
def right_or_refused(monitor, replayed, tmp_path):
    """A layout's draft must give the right numbers, or be refused for flags with which it does."""

    def check(layout):
        files = layout.write(tmp_path)
        status, out, err = monitor("init", *files)
        if layout.problem:
            assert (status, layout.problem in err) == (1, True), out + err
            return
        if layout.flags:
            assert (status, out) == (1, ""), out
            flag, value = layout.flags[:2]
            assert shlex.join([flag, value]) in err or f"{value.split('=')[0]}=NUMBER" in err, err
            status, out, err = monitor("init", *files, *layout.flags)
        assert status == 0, err
        model, values = replayed(out, files)
        task, right = layout.right
        assert model["task"] == task, out
        assert found(right, model, values) == pytest.approx(right, abs=1e-4), out

    return check
