from types import SimpleNamespace

from monitor.config import parse_config
from monitor.state import Checkpoints, checkpoints


def test_by_cpu_time_a_checkpoint_waits_for_work_but_not_for_ever(tmp_path, monkeypatch):
    clock = SimpleNamespace(now=0, cpu=0)
    clock.monotonic, clock.process_time = lambda: clock.now, lambda: clock.cpu
    monkeypatch.setattr(checkpoints, "time", clock)
    config = parse_config({"models": [{"name": "m", "task": "binary"}], "state": str(tmp_path)})
    with Checkpoints.open(config) as stored:

        def due(now, cpu, hurry=False):
            clock.now, clock.cpu = now, cpu
            return stored.due(hurry)

        assert [due(9, 9), due(10, 0)] == [False, True]
        stored.by_cpu_time = True
        assert [due(59, 9), due(11, 10), due(60, 0), due(1, 0, True)] == [False, True, True, True]
