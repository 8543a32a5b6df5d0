import random
import shutil
import time
from datetime import date
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

from monitor.archive import archiver, tables
from monitor.engine import outbox
from monitor.state.folder import Folder
from tests.archive.support import DAY, MONDAY, Owner, archived, configured
from tests.services import require, wait_until
from tests.services.s3 import S3

MODEL = {
    "task": "binary",
    "wait": "1h",
    "predictions": {"fields": {"timestamp": "timestamp"}},
    "feedback": {"fields": {"timestamp": "timestamp"}},
    "segments": [["country", "channel"]],
    "features": ["amount"],
}


def predictions(ids, at=0):
    shared = {"timestamp": MONDAY + at, "score": 0.25, "country": "DE", "channel": "web"}
    return [{"id": id, "amount": id / 2, **shared} for id in ids]


def ids(table):
    return sorted(map(int, table["id"]))


def test_duckdb_and_polars_read_the_accepted_events_and_no_others(tmp_path):
    with Owner(configured(tmp_path, MODEL)) as owner:
        owner.add("predictions", [*predictions([1, 2, 2]), {"id": 3, "score": 7}])
        owner.add("feedback", [{"id": 1, "timestamp": MONDAY + 5, "label": 1}])
        owner.add("predictions", predictions([4], at=DAY))
        owner.engine.finish(complete=True)
        owner.add("predictions", predictions([5]))  # too late
        owner.finish()
        assert (owner.health("events_total"), owner.health("pending_events")) == (4, 0)
    folder = tmp_path / "archive/m"
    query = (
        f"select id, event_day, country, channel, amount from '{folder}/predictions/*/*.parquet'"
    )
    expected = [
        (id, date(2023, 11, day), "DE", "web", int(id) / 2)
        for id, day in [("1", 20), ("2", 20), ("4", 21)]
    ]
    assert sorted(duckdb.sql(query).fetchall()) == expected
    table = pl.scan_parquet(folder / "predictions").sort("id").collect()
    assert table.select("id", "event_day", "country", "channel", "amount").rows() == expected
    assert archived(tmp_path, "feedback").select("id", "label").rows() == [("1", "1")]


@pytest.mark.parametrize("seed", range(6))
def test_crashes_and_damaged_checkpoints_lose_and_repeat_nothing(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(outbox, "FILE_BYTES", 3000)
    monkeypatch.setattr(outbox, "_LARGE_ROWS", 10 + seed % 2)
    config, dice, batches = configured(tmp_path, MODEL), random.Random(seed), 40
    for _ in range(200):
        with Owner(config) as owner:
            for _ in range(dice.randrange(25)):
                if (n := owner.position) < batches and dice.random() < 0.4:
                    owner.add("predictions", predictions(range(10 * n, 10 * n + 10), n % 3 * DAY))
                    owner.position += 1
                owner.step()
                time.sleep(0.003)
            if owner.position == batches:
                owner.finish()
                break
        manifests = sorted((tmp_path / "state").glob("*.checkpoint"), key=lambda p: int(p.stem))
        if len(manifests) > 1 and dice.random() < 0.4 and manifests[-2].stat().st_size:
            manifests[-1].write_bytes(b"")
        so_far = ids(archived(tmp_path))
        assert len(so_far) == len(set(so_far))
    assert ids(archived(tmp_path)) == list(range(10 * batches))


def test_a_backlog_is_archived_whole_and_only_it_goes_uncompressed(tmp_path, monkeypatch):
    monkeypatch.setattr(archiver, "_COMPRESSED_BYTES_A_SECOND", 10_000)
    with Owner(configured(tmp_path, MODEL)) as owner:
        owner.add("predictions", predictions([0]))
        for first in 10_000, 30_000:
            late = predictions(range(first + 5000, first + 20_000), 2 * DAY)
            owner.add("predictions", predictions(range(first, first + 5000), DAY) + late)
        owner.finish()
    assert ids(archived(tmp_path)) == [0, *range(10_000, 50_000)]
    files = f"parquet_metadata('{tmp_path}/archive/m/predictions/*/*')"
    query = f"select max(compression), sum(num_values) from {files} where path_in_schema = 'id'"
    found = duckdb.sql(f"{query} group by file_name order by file_name").fetchall()
    assert found == [("ZSTD", 1), ("UNCOMPRESSED", 10_000), ("UNCOMPRESSED", 30_000)]


def test_texts_of_one_width_or_of_many_are_split_alike():
    dice = random.Random(0)
    for _ in range(500):
        letters, widths = dice.choice(["ab", "aé"]), dice.choice([[3], [0, 1, 3], [0], [300]])
        texts = [
            "".join(dice.choices(letters, k=k)) for k in dice.choices(widths, k=dice.randrange(5))
        ]
        joined = np.frombuffer("".join(f"{text}\0" for text in texts).encode(), np.uint8)
        assert tables.split_texts(joined).to_list() == texts


def test_a_trickle_makes_one_file_a_day(tmp_path):
    with Owner(configured(tmp_path, MODEL)) as owner:
        for id in range(12):
            owner.add("predictions", predictions([id], at=id % 2 * DAY))
            owner.finish()
    assert len(list(tmp_path.glob("archive/m/predictions/*/*"))) == 2
    assert ids(archived(tmp_path)) == list(range(12))


def test_a_failing_archive_shows_and_loses_nothing_over_a_restart(tmp_path, caplog):
    config = configured(tmp_path, MODEL)
    (tmp_path / "archive").write_text("a file is in the way")
    with Owner(config) as owner:
        owner.add("predictions", predictions(range(7001, 7006)))
        wait_until(lambda: owner.step() or owner.health("failing"), 30, 0.01)
        owner.add("predictions", predictions([7006]))
        owner.finish()
        assert (owner.health("pending_events"), owner.health("events_total")) == (6, 0)
    assert caplog.text.count("cannot archive model 'm'") == 1
    assert "7001" not in caplog.text
    with Owner(config) as owner:
        wait_until(lambda: owner.step() or owner.health("failing"), 30, 0.01)
        (tmp_path / "archive").unlink()
        wait_until(lambda: owner.step() or not owner.health("pending_events"), 30, 0.01)
        assert not owner.health("failing")
    assert ids(archived(tmp_path)) == list(range(7001, 7007))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_named_as_the_cause(tmp_path, monkeypatch, caplog):
    def replace(self, name, fill):
        with Path("/dev/full").open("wb") as full:
            fill(full)

    monkeypatch.setattr(Folder, "replace", replace)
    with Owner(configured(tmp_path, MODEL)) as owner:
        owner.add("predictions", predictions(range(5)))
        wait_until(lambda: owner.step() or owner.health("failing"), 30, 0.01)
    assert "No space left on device" in caplog.text


def test_a_second_state_cannot_archive_the_same_events_again(tmp_path, caplog):
    config = configured(tmp_path, MODEL)
    for failing in 0, 1:
        with Owner(config) as owner:
            owner.add("predictions", predictions([1]))
            owner.finish()
            assert owner.health("failing") == failing
        shutil.rmtree(tmp_path / "state")
    assert "is written from another state" in caplog.text
    assert ids(archived(tmp_path)) == [1]


def test_a_file_that_was_deleted_is_followed_by_a_new_one(tmp_path):
    with Owner(configured(tmp_path, MODEL)) as owner:
        for id in range(3):
            owner.add("predictions", predictions([id]))
            owner.finish()
            if id == 0:
                next(tmp_path.glob("archive/m/predictions/*/*")).unlink()
    assert ids(archived(tmp_path)) == [1, 2]


def test_days_past_the_retention_are_deleted(tmp_path):
    today = int(time.time()) - MONDAY
    with Owner(configured(tmp_path, MODEL)) as owner:
        for age in 9, 5, 0:
            owner.add("predictions", predictions([age], at=today - age * DAY))
        owner.finish()
    archive = {"path": str(tmp_path / "archive"), "retention": "7d"}
    with Owner(configured(tmp_path, MODEL, archive=archive)) as owner:
        owner.step()
        wait_until(lambda: len(list(tmp_path.glob("archive/m/predictions/*"))) == 2, 30, 0.01)
    assert ids(archived(tmp_path)) == [0, 5]


def test_a_column_keeps_its_type_and_other_values_are_kept_beside_it(tmp_path):
    with Owner(configured(tmp_path, MODEL)) as owner:
        for id, amount in enumerate([1.5, "lots", None]):
            owner.add("predictions", [row | {"amount": amount} for row in predictions([id])])
            owner.finish()
    rows = archived(tmp_path).select("amount", "_other").rows()
    assert rows == [(1.5, None), (None, '{"amount":"lots"}'), (None, None)]


def test_a_declared_feature_has_its_type_though_the_first_events_lack_it(tmp_path):
    model = MODEL | {"features": {"v": "vector", "n": "numeric"}}
    with Owner(configured(tmp_path, model)) as owner:
        for id, more in enumerate([{}, {"v": [1, 2], "n": 3}]):
            owner.add("predictions", [row | more for row in predictions([id])])
            owner.finish()
    rows = archived(tmp_path).select("v", "n", "_other").rows()
    assert rows == [(None, None, None), ([1, 2], 3, None)]


def test_a_bucket_is_written_like_a_folder(tmp_path):
    from monitor.archive.reader import ArchiveReader

    with require(S3, tmp_path / "s3") as s3:
        place = s3.new_state()
        config = configured(tmp_path, MODEL, archive=place["state"], checkpoint=place["checkpoint"])
        with Owner(config) as owner:
            for id in range(3):
                owner.add("predictions", predictions([id]))
                owner.finish()
        reader = ArchiveReader(config, "m")
        [file] = reader.files("predictions")
        [batch] = reader.read([file.name])
    assert ids(batch.rows) == [0, 1, 2]
