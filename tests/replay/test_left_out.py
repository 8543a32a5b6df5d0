import csv
import io
import json

import pytest
from click.testing import CliRunner

from monitor import Monitor, MonitorError
from monitor.cli import commands


def replay(tmp_path, rows, *options, **files):
    words = ["replay", "--task", "binary", *options]
    for name, lines in {"predictions": rows, **files}.items():
        (path := tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, lines)))
        words += [f"--{name}", str(path)]
    return CliRunner().invoke(commands, words, catch_exceptions=False)


def rows(count, **fields):
    own = [{"id": n, "timestamp": 1.7e9 + 600 * n, "label": n % 2} for n in range(count)]
    return [{"score": 0.75, **row, **fields} for row in own]


@pytest.mark.parametrize(
    "steps", [[], ["--every", "1h"], ["--every", "1h", "--by", "prediction-time"]]
)
@pytest.mark.parametrize("form", ["table", "html", "json", "csv", "prometheus", "openmetrics"])
def test_every_report_starts_with_what_was_left_out(tmp_path, form, steps):
    result = replay(tmp_path, rows(15) + rows(5, score=7), "--format", form, *steps)
    sentence = "Left out: 25% of the rows of predictions were rejected"
    lines = [line for line in result.stdout.splitlines() if not line.startswith("#")]
    assert sentence in result.stderr
    if form in ("table", "html"):
        assert sentence in (lines[1] if form == "table" else result.stdout)
    else:
        assert "monitor_left_out_ratio" in (line := lines[form == "csv"]) and "0.25" in line


def test_duplicates_and_labels_without_a_prediction_are_left_out_too(tmp_path):
    result = replay(tmp_path, rows(10) * 2, feedback=rows(40))
    assert "50% of the rows of predictions repeat an earlier id" in result.stdout
    assert "75% of the rows of feedback met no prediction" in result.stdout


def test_a_few_bad_rows_get_no_notice(tmp_path):
    assert "Left out" not in replay(tmp_path, rows(99) + rows(1, score=7)).output


def test_labels_of_minus_one_and_one_are_refused_with_the_setting_that_reads_them(tmp_path):
    signed = [{**row, "label": 2 * row["label"] - 1} for row in rows(10)]
    with pytest.raises(MonitorError, match=r"5 rows of predictions .* `classes: \[-1, 1\]`"):
        replay(tmp_path, signed)
    monitor, told = Monitor("binary"), Monitor("binary", classes=[-1, 1])
    monitor.add_predictions(signed)
    told.add_predictions(signed)
    with pytest.raises(MonitorError, match="classes"):
        monitor.results()
    assert told.results().value("precision") == 0.5


def test_csv_output_holds_no_terminal_escapes(tmp_path):
    output = replay(tmp_path, rows(2, version="\x1b[2J\x9b\x07"), "--format", "csv").stdout
    versions = {row["version"] for row in csv.DictReader(io.StringIO(output))}
    assert versions == {"", "\\u001b[2J\\u009b\\u0007"}
