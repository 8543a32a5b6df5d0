import csv
import io
import json
import subprocess
import sys
from dataclasses import replace

import pytest

from monitor.core.incidents import Incident
from monitor.core.snapshot import Sample
from monitor.core.times import DAY, SECOND
from monitor.export.page.content import describe
from monitor.export.reports import open_report
from monitor.export.text import format_value
from tests.export.snapshots import NOON, WINDOWS, model


def written(format, *steps, length=DAY):
    out, every = io.StringIO(), length if len(steps) > 1 else None
    report = open_report(format, out, every)
    for index, step in enumerate(steps):
        report.add([step], NOON * SECOND + index * length if every else None)
    report.close()
    return out.getvalue()


def words(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_json_has_one_object_a_sample():
    source = model(text='a"\n\ud800', accuracy=0.1 + 0.2)
    lines = [json.loads(line) for line in written("json", source).splitlines()]
    assert lines == [sample._asdict() for sample in (*source.samples, *source.sliced)]


def test_json_steps_carry_epoch_seconds():
    lines = written("json", model(), model(), length=SECOND // 2).splitlines()
    assert {json.loads(line)["time"] for line in lines} == {NOON, NOON + 0.5}


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        *((text, f"'{text}") for text in ("=1+1", "@SUM(A1)", "-1+A1", "+x", "\tx", "\rx", " =1")),
        *((text, text) for text in ("-1", "a=b", 'a,"b"\nc', "a\rb")),
    ],
)
def test_csv_holds_no_formula_and_keeps_other_text(text, cell):
    rows = list(csv.DictReader(io.StringIO(written("csv", model(text=text, accuracy=-0.5)))))
    assert (rows[-1]["slice"], rows[-1]["value"]) == (cell, "0.5")
    assert {row["version"] for row in rows} == {"", cell}
    assert "-0.5" in {row["value"] for row in rows}
    psi = next(row for row in rows if row["name"] == "model_psi")
    assert json.loads(psi["labels"]) == {"field": text}


def test_files_are_utf8_whatever_the_locale():
    out = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    report = open_report("csv", out, every=None)
    report.add([model(text="猫\ud800")], None)
    report.close()
    assert "猫\\ud800" in out.buffer.getvalue().decode()


def test_json_and_csv_load_no_other_formats_libraries():
    program = (
        "import io, sys; from monitor.export.reports import open_report\n"
        "for name in ('json', 'csv'): open_report(name, io.StringIO(), None).close()\n"
        "print(*{'rich', 'aiohttp', 'prometheus_client', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program]) == b"\n"


def test_the_table_shows_intervals_confusions_the_join_and_alerts():
    lines = words(written("table", model(degraded=1)))
    assert "Degraded by version: v1" in lines
    assert "v1 6,000 0.900 (0.880 to 0.910)" in lines
    assert "v1 drifted. 1970-01-01 00:01:00 1970-01-01 00:02:00" in lines
    assert "v1 0 77" in lines
    assert "predictions 1,234 0 0 0 0 0 34 0" in lines
    assert any(line.startswith("hinge 0.250") for line in lines)


def test_a_custom_metrics_own_window_shows_only_beside_that_metric():
    source = model()
    own = Sample("model_f2", {"model": "fraud", "window": "5000"}, 0.5)
    source = replace(source, samples=[*source.samples, own])
    lines = words(written("table", source))
    *headline, more = (line for line in lines if line.startswith("Window"))
    assert "5000" not in " ".join(headline).split()
    assert more.endswith(" 5000") and "f2 0.500" in lines
    assert tuple(tab["label"] for tab in describe(source)["windows"]) == WINDOWS


def test_the_worst_slices_come_first_unless_they_are_tiny():
    slices = {"good": (500, 0.95), "tiny": (2, 0.0), "bad": (500, 0.6)}
    lines = words(written("table", model(slices=slices)))
    shown = [line.split()[1] for line in lines if line.startswith("country")]
    assert shown == ["bad", "good", "tiny"]


@pytest.mark.parametrize("text", ["[red]x[/bold] :smile:", "\x1b]0;x\x07\u202e\n\ud800", "w" * 300])
def test_the_table_fits_and_shows_users_text_as_text(text):
    table = written("table", model(text[:50], text, degraded=1))
    assert all(len(line) <= 100 and line.isprintable() for line in table.split("\n"))
    assert text[:21].encode("unicode_escape").decode() in table


def test_the_table_has_a_row_for_each_step_and_dates_each_alert():
    steps = [model(accuracy=0.9), model(accuracy=0.5, degraded=1), model(accuracy=0.8)]
    lines = words(written("table", *steps))
    assert "Steps, each over window 1d." in lines
    assert [line for line in lines if line.startswith("2023") and "version" not in line] == [
        "2023-11-15 12:00:00 2,400 0.900",
        "2023-11-16 12:00:00 2,400 0.500 2",
        "2023-11-17 12:00:00 2,400 0.800",
        "2023-11-16 12:00:00 on Degraded: Accuracy",
        "2023-11-17 12:00:00 off Degraded: Accuracy",
    ]


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (0, "ratio", "0.000"),
        (0.91234, "ratio", "0.912"),
        (0.00123, "ratio", "0.00123"),
        (0.099999, "ratio", "0.100"),
        (3e-9, "number", "3e-09"),
        (-12.345678, "number", "-12.35"),
        (1e30, "number", "1e+30"),
        (1_234_567, "count", "1,234,567"),
        (2.5, "count", "2.500"),
        (5400, "seconds", "1.5 h"),
    ],
)
def test_values_keep_their_leading_digits(value, unit, text):
    assert format_value(value, unit) == text


def test_a_degraded_quantile_is_named_and_marked():
    about = {"metric": "quantile_coverage", "quantile": "0.9"}
    samples = [
        Sample("model_quantile_coverage", {"window": "all", "quantile": "0.1"}, 0.1),
        Sample("model_quantile_coverage", {"window": "all", "quantile": "0.9"}, 0.5),
        Sample("model_reference", about, 0.89),
        Sample("model_degraded", about, 1),
    ]
    incident = Incident("degraded", about, 60 * SECOND, 90 * SECOND, None, "It fell.")
    source = replace(model(), samples=samples, sliced=[], incidents=[incident])
    low, high = describe(source)["windows"][0]["headlines"]
    assert (low["degraded"], low["usual"], low["marks"]["spans"]) == (False, "", [])
    assert (high["degraded"], high["usual"]) == (True, "0.890")
    assert high["marks"]["spans"] == [(60, None, "bad")]
    assert "Degraded: Quantile coverage (P90)" in written("table", source)


@pytest.mark.parametrize(("metric", "spans"), [("item_f1", [(0, 60, "bad")]), ("recall", [])])
def test_an_incident_with_no_trend_of_its_own_is_marked_on_the_others(metric, spans):
    incident = Incident("degraded", {"metric": metric}, 0, SECOND, 60 * SECOND, "It fell.")
    [accuracy] = describe(replace(model(), incidents=[incident]))["windows"][0]["headlines"]
    assert accuracy["marks"]["spans"] == spans
