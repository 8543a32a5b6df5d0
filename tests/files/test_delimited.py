import csv
import gzip
import io
import subprocess
import sys

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.core.errors import ConfigError, MonitorError
from monitor.core.tables import Wanted
from monitor.sources.files import chunks, read_rows

WANTED = Wanted({"id": "text", "score": "number", "timestamp": "time"}, [("id",), ("score",)])
CLEAN = "id,note,score\n007,a,0.25\n7,b,0.5\n"
ROWS = [("007", 0.25), ("7", 0.5)]


def read(tmp_path, content, wanted=WANTED, **options):
    """The rows, the line of each, and the rejected lines with their reasons."""
    path = tmp_path / "events.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    rows, lines, rejected = [], [], []
    for table in read_rows([path], wanted, **options):
        rows += table.rows.rows()
        lines += [int(table.position(row).split()[-1]) for row in range(len(table.rows))]
        for group in table.rejects:
            rejected += [(int(table.position(row).split()[-1]), group.reason) for row in group.rows]
    return rows, lines, rejected


SAVED = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "semicolons and decimal points": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "header case and spaces": CLEAN.replace("id,note,score", " ID ,Note, Score"),
    "spaces around cells": CLEAN.replace(",", " , "),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "empty rows of full width": CLEAN.replace("\n", "\n,,\n"),
    "title": "Scores, by id\nExported today,,\n\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "quotes": '"id","note","score"\n"007","a","0.25"\n"7","b","0.5"\n',
    "space before quotes": 'id, note, score\n"007", "a, b", "0.25"\n"7", "b", "0.5"\n',
    "quoted decimal commas": 'id,note,score\n007,a,"0,25"\n7,b,"0,5"\n',
    "line break in a cell": CLEAN.replace(",a,", ',"a\n\nb",'),
    "inch mark": CLEAN.replace(",a,", ',5" disk,'),
    "trailing separators": CLEAN.replace("5\n", "5,\n"),
    "header repeated": CLEAN.replace("\n7,", "\nid,note,score\n7,"),
    "percentages": CLEAN.replace("0.25", "25%").replace("0.5", "50 %"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_gives_the_clean_rows(tmp_path, content):
    rows, _, rejected = read(tmp_path, content)
    assert (rows, rejected) == (ROWS, [])


@pytest.mark.parametrize("bad", ["8,c", "8,c,0,5", '8,"c,0.5', '8,c"d,e",0.5'])
def test_a_ragged_row_is_rejected_alone_by_its_line(tmp_path, bad):
    content = f'Title\nid,note,score\n007,a,0.25\n{bad}\n7,"b",0.5\n'
    assert read(tmp_path, content) == (ROWS, [3, 5], [(4, "unreadable")])


def test_a_short_row_and_a_long_row_do_not_cancel_out(tmp_path):
    assert read(tmp_path, "id,score,note\n1,0.5\n2,0.5,a,b\n")[2] == [
        (2, "unreadable"),
        (3, "unreadable"),
    ]


def test_a_line_past_the_limit_is_rejected_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 32)
    content = f"id,score,note\n007,0.25,a\n8,0.5,{'x' * 5000}\n7,0.5,b\n"
    assert read(tmp_path, content, longest=100) == (ROWS, [2, 4], [(3, "too_large")])


CELL = st.text('ab1,;" \n', max_size=5).map(lambda text: f"x{text}y")


@given(st.lists(st.tuples(CELL, CELL), max_size=12), st.integers(16, 200), st.sampled_from(",;\t"))
def test_any_block_size_reads_what_the_csv_module_wrote(tmp_path_factory, rows, size, separator):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(["id", "other", "note"])
    lines = []
    for first, last in rows:
        lines.append(text.getvalue().count("\n") + 1)
        writer.writerow([first, last, last])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "CHUNK_BYTES", size)
        wanted = Wanted({"id": "text", "note": "text"})
        found = read(tmp_path_factory.getbasetemp(), text.getvalue(), wanted)
    assert found == (rows, lines, [])


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.234,5", "1.234", "-2,5e3"], [1234.5, 1234, -2500]),
        (["1,234.5", "1,234", "$3"], [1234.5, 1234, 3]),
        (["1 234,5", "\u22120,5", "N/A"], [1234.5, -0.5, None]),
        (["(3,5)", "2-", "-1"], [-3.5, -2, -1]),
        (["(5%)", "5%-", "(2,5 %)", "5"], [-0.05, -0.05, -0.025, 5]),
        (["1.234", "0.5", "7"], [1.234, 0.5, 7]),
    ],
)
def test_the_file_shows_which_mark_is_the_decimal_one(tmp_path, cells, numbers):
    rows, _, _ = read(tmp_path, "id;score\n" + "".join(f"a;{cell}\n" for cell in cells))
    assert [score for _, score in rows] == numbers


@pytest.mark.parametrize(
    ("cell", "iso"),
    [
        ("2024-02-13 14:05:09,25", "2024-02-13T14:05:09.25+00:00"),
        ("2024/2/13 14:05", "2024-02-13T14:05:00+00:00"),
        ("2024-02-13 14:05:09 +0530", "2024-02-13T14:05:09+05:30"),
        ("13/02/2024 14:05:09 UTC", "2024-02-13T14:05:09+00:00"),
        ("2/13/24 12:05 AM", "2024-02-13T00:05:00+00:00"),
        ("01.02.2024", "2024-02-01T00:00:00+00:00"),
        ("Feb 1, 2024 2:05 pm", "2024-02-01T14:05:00+00:00"),
        ("Thu, 01 Feb 2024 14:05:09 GMT", "2024-02-01T14:05:09+00:00"),
        ("1-Feb-24", "2024-02-01T00:00:00+00:00"),
        ("20240201", "2024-02-01T00:00:00+00:00"),
        ("1706796309123456789", 1706796309123456789),
        ("24-02-13", "24-02-13"),
        ("2024-02-13 14:05 CET", "2024-02-13 14:05 CET"),
    ],
)
def test_usual_dates_become_iso_and_the_rest_are_left_to_be_rejected(tmp_path, cell, iso):
    assert read(tmp_path, f'id,score,timestamp\na,1,"{cell}"\n')[0] == [("a", 1, iso)]


def test_one_clear_date_settles_the_order_of_day_and_month(tmp_path):
    rows, _, _ = read(tmp_path, "id,score,timestamp\na,1,01/02/2024\nb,1,01/13/2024\n")
    assert [row[2][:10] for row in rows] == ["2024-01-02", "2024-01-13"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,score,timestamp\na,1,01/02/2024\n", "line 2: '01/02/2024' .* month first; write"),
        ("id,score,timestamp\na,1,45323.5\n", "line 2: '45323.5' .* spreadsheet's day"),
        ("id;score\na;7\nb;1.234\n", "line 3: '1.234' .* thousands separator; save"),
        ('id,score\na,"1,234"\n', "line 2: '1,234' .* thousands separator; save"),
        ("key,p\n1,0.5\n", "no column 'id'. Its columns are 'key', 'p'"),
        ("id,Score,SCORE\n1,0.5,0.6\n", "2 columns named 'score'"),
        ("id,score\na,1\né,1\n".encode("cp1252"), "line 3 is not UTF-8"),
        (CLEAN.encode("utf-16"), "line 1 is not UTF-8"),
        (gzip.compress(CLEAN.encode())[:-12], "cannot read .*events.csv"),
        (b"PK\x03\x04....", "save or unpack it as CSV"),
    ],
)
def test_a_file_that_cannot_be_read_one_way_stops_with_the_cause(tmp_path, content, message):
    with pytest.raises(MonitorError, match=message):
        read(tmp_path, content)


def test_a_feature_is_rewritten_only_if_it_holds_numbers(tmp_path):
    wanted = Wanted({"amount": "any", "city": "any"})
    assert read(tmp_path, "amount;city\n1,5;Paris, TX\n", wanted)[0] == [("1.5", "Paris, TX")]


def test_several_files_of_any_format_are_read_in_turn_with_progress(tmp_path):
    paths = [tmp_path / "a.csv", tmp_path / "b [1].parquet"]
    paths[0].write_text(CLEAN)
    pl.DataFrame({"note": ["c"], "Score": [0.75], "ID": [8]}).write_parquet(paths[1])
    first, second = read_rows(paths, WANTED)
    total = sum(path.stat().st_size for path in paths)
    assert (first.rows.rows(), first.bytes_read, first.bytes_total) == (ROWS, len(CLEAN), total)
    assert (second.rows.to_dicts(), second.bytes_read) == ([{"id": 8, "score": 0.75}], total)
    assert second.position(0) == f"{paths[1]} row 1"


def test_a_missing_file_is_reported_before_any_is_read(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN)
    with pytest.raises(ConfigError, match=r"cannot read .*b\.csv: No such file"):
        next(read_rows([tmp_path / "a.csv", tmp_path / "b.csv"]))


@pytest.mark.parametrize("form", ["gzip", "parquet"])
def test_standard_input_is_read_from_a_pipe(form):
    parquet = io.BytesIO()
    pl.read_csv(CLEAN.encode(), infer_schema=False).write_parquet(parquet)
    program = "from monitor.sources.files import *; print(next(read_rows(['-'])).rows.row(0))"
    content = parquet.getvalue() if form == "parquet" else SAVED["gzip"]
    done = subprocess.run([sys.executable, "-c", program], input=content, capture_output=True)
    assert done.stdout.strip() == b"('007', 'a', '0.25')"


def test_an_unnamed_index_does_not_hide_the_header(tmp_path):
    (path := tmp_path / "rows.csv").write_text(",score\n1,0.25\n,score\n2,0.5\n")
    [table] = read_rows([path])
    assert table.rows.to_dict(as_series=False) == {
        "Unnamed: 0": ["1", "2"],
        "score": ["0.25", "0.5"],
    }


AMOUNTS = Wanted({"prediction": "number", "label": "number"})
SHOPS = "shop,prediction,label\n" + "".join(f"s{n},{n}.5,{n}\n" for n in range(1, 7))


@pytest.mark.parametrize(
    "end", ["Total,24,21\n", ",24,21", '\n"Grand Total",24,21\nAverage,4,3.5\n', "Insgesamt,24,21"]
)
@pytest.mark.parametrize("chunk_bytes", [64, 2**20])
def test_a_row_of_totals_is_left_out(tmp_path, monkeypatch, caplog, end, chunk_bytes):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", chunk_bytes)
    assert read(tmp_path, SHOPS + end, AMOUNTS) == read(tmp_path, SHOPS, AMOUNTS)
    assert "is a total" in caplog.text


@pytest.mark.parametrize("end", ["s7,24,20\n", "Total Wine,3,4\n", "total,1,2\ns,1,1\ntotal,3,4\n"])
def test_a_row_that_only_resembles_a_total_is_kept(tmp_path, end):
    assert len(read(tmp_path, SHOPS + end, AMOUNTS)[0]) == 6 + end.count("\n")


def test_importing_the_monitor_leaves_the_host_s_csv_module_alone():
    program = "import csv; a = csv.field_size_limit(); from monitor import Monitor; "
    subprocess.run(
        [sys.executable, "-c", program + "assert csv.field_size_limit() == a"], check=True
    )


def test_a_long_cell_is_read_whatever_the_host_s_limit_and_leaves_it_alone(tmp_path):
    limit = csv.field_size_limit()
    assert read(tmp_path, f'id,note,score\n007,"a\n{"a" * limit}",0.25\n7,b,0.5\n')[0] == ROWS
    assert csv.field_size_limit() == limit
