import polars as pl
import pyarrow.dataset
import pytest

from monitor.core.errors import ConfigError
from monitor.sources.files import find_files, read_rows
from tests.decode.support import column, decoder, events

ROWS = pl.DataFrame({"id": [1, 2, 3], "score": 0.5, "version": ["1.10", "a b/c", None]})


def versions(*paths):
    reader = decoder(from_files=True)
    tables = read_rows(paths, reader.columns)
    found = [event for table in tables for event in events(table.decode(reader, None)[0])]
    return column(found, "version")


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_hive_partitions_are_columns_of_text(tmp_path, form):
    options = {"partitioning": ["version"], "partitioning_flavor": "hive"}
    pyarrow.dataset.write_dataset(ROWS.to_arrow(), tmp_path, format=form, **options)
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".part-0.crc").write_bytes(b"\0\0")
    assert versions(tmp_path) == versions(f"{tmp_path}/**") == ["1.10", None, "a b/c"]
    assert versions(f"{tmp_path}/version=1*/*.{form}") == ["1.10"]


def test_an_event_s_own_field_wins_over_its_folder(tmp_path):
    (folder := tmp_path / "Version=a").mkdir()
    (folder / "1.jsonl").write_text('{"id": 1, "score": 1}\n{"id": 2, "score": 1, "version": "b"}')
    (folder / "2.csv").write_text("id,score,version\n3,1,c\n")
    assert versions(tmp_path) == ["a", "b", "c"]


def test_a_file_whose_name_looks_like_a_pattern_is_that_file(tmp_path):
    for name in ("a[1].csv", "a1.csv"):
        (tmp_path / name).touch()
    assert find_files([tmp_path / "a[1].csv"]) == [str(tmp_path / "a[1].csv")]


def test_nothing_to_read_and_tables_with_stale_files_are_refused(tmp_path):
    for path in (tmp_path, tmp_path / "*.csv"):
        with pytest.raises(ConfigError, match="no file is there"):
            find_files([path])
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(ConfigError, match="Delta Lake table"):
        find_files([tmp_path])
