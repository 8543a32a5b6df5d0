import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from monitor.cli import commands
from monitor.config import parse_model
from monitor.replay import ordering, overlap
from monitor.sources.files import chunks


def test_a_replay_gives_the_same_on_one_core_and_on_several(tmp_path, monkeypatch):
    rng, rows = np.random.default_rng(0), np.arange(20_000)
    scores = rng.random(len(rows)).round(2)
    labels = rng.random(len(rows)) < np.where(rows < 16_000, scores, 0.5)
    columns = {"timestamp": 1_700_000_000 + 60 * rows, "score": scores, "label": labels}
    columns["version"] = np.minimum(rows // 2000, 4)  # so many that the idle ones are retired
    model = "{name: m, task: binary, wait: 1h, windows: [1h, 1d], limits: {versions: 3}}"
    (config := tmp_path / "monitor.yaml").write_text(f"models: [{model}]")
    pl.DataFrame(columns).write_csv(path := tmp_path / "rows.csv")
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 2**16)
    monkeypatch.setattr(ordering, "_EVENTS_A_STEP", 2000)

    def replay(*cores):
        monkeypatch.setattr("os.sched_getaffinity", lambda _: cores, raising=False)
        words = ["replay", "-c", str(config), "--predictions", str(path), "--format", "csv"]
        return CliRunner().invoke(commands, words, catch_exceptions=False).stdout.splitlines()

    assert (one := replay(0)) == replay(0, 1)
    assert {line.split(",")[3] for line in one if line.startswith("model_samples,")} == {"", *"234"}
    assert any(line.startswith("model_degraded,") and float(line.split(",")[-1]) for line in one)


def test_an_error_in_a_stage_ends_the_replay(monkeypatch):
    engine = overlap.OverlappedEngine(parse_model({"name": "m", "task": "binary"}))
    monkeypatch.setattr(engine.aggregates.stats, "advance", lambda _: 1 / 0)
    engine.advance(10**15)
    with pytest.raises(ZeroDivisionError):
        engine.finish(complete=True)


def test_an_error_comes_after_the_items_before_it(monkeypatch):
    monkeypatch.setattr(overlap, "has_spare_core", lambda: True)
    items = overlap.prefetched(1 / number for number in (1, 2, 0, 4))
    assert [next(items), next(items)] == [1, 0.5]
    with pytest.raises(ZeroDivisionError):
        next(items)
