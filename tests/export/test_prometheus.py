import io
import subprocess
from dataclasses import replace

import pytest

from monitor.catalogue import CATALOGUE
from monitor.config.http import HttpConfig
from monitor.config.service import Address
from monitor.core.errors import MonitorError
from monitor.core.snapshot import Sample
from monitor.core.times import NEVER, SECOND
from monitor.export.prometheus import Exposition
from monitor.export.reports import open_report
from monitor.export.server import serve
from tests.export.snapshots import NOON, model, snapshot
from tests.services import Prometheus, wait_until

AWKWARD = ['a"b', "a\nb", "a\u2028b", "a\\nb\\", "a\rb", "é猫", "# EOF\n", "}{,=", "a\x00b"]


def test_a_scrape_keeps_each_metric_together_under_one_header():
    def only(name, value):
        pooled = Sample("monitor_events_total", {"model": name}, value)
        sliced = Sample("monitor_events_total", {"model": name, "slice": "x"}, 0.5)
        return replace(model(name), samples=[pooled], sliced=[sliced])

    text = Exposition().render(snapshot(only("a", 1), only("b", 2))).decode()
    assert text.startswith(
        f"# HELP monitor_events_total {CATALOGUE['monitor_events_total'].definition}\n"
        "# TYPE monitor_events_total counter\n"
        'monitor_events_total{model="a"} 1.0\n'
        'monitor_events_total{model="a",slice="x"} 0.5\n'
        'monitor_events_total{model="b"} 2.0\n'
        'monitor_events_total{model="b",slice="x"} 0.5\n'
        "# HELP monitor_kafka_up"
    )


def test_age_and_readiness_are_of_the_moment_of_the_scrape():
    text = Exposition().render(snapshot(age=90 * SECOND, problems=["no broker"])).decode()
    values = dict(line.split(" ") for line in text.splitlines() if line.startswith("monitor_"))
    assert values["monitor_ready"] == "0.0"
    assert 90 <= float(values["monitor_snapshot_age_seconds"]) < 150


def test_a_section_is_rendered_again_only_when_it_is_replaced():
    class Counted(list):
        reads = 0

        def __iter__(self):
            self.reads += 1
            return super().__iter__()

    exposition, sliced = Exposition(), Counted(model().sliced)
    for accuracy in (0.25, 0.75):
        sliced.reads = 0
        text = exposition.render(snapshot(replace(model(accuracy=accuracy), sliced=sliced)))
        assert f'model_accuracy{{model="fraud",window="all"}} {accuracy}\n'.encode() in text
        assert b'slice="v1"' in text
    assert sliced.reads == 0
    assert b'slice="v1"' not in exposition.render(snapshot(model(text="v2")))


def test_promtool_finds_no_fault_in_any_name_of_the_catalogue(promtool):
    added = ("monitor_ready", "monitor_snapshot_age_seconds")
    samples = [
        Sample(entry.name, dict.fromkeys(entry.labels, "x"), 1)
        for entry in CATALOGUE.values()
        if entry.name not in added
    ]
    text = Exposition().render(replace(snapshot(), health=samples))
    checked = subprocess.run([promtool, "check", "metrics"], input=text, capture_output=True)
    # A forecast's level has that name in the field, and Prometheus reads it as any other label.
    allowed = b'non-summary metrics should not have "quantile" label'
    assert [line for line in checked.stderr.splitlines() if allowed not in line] == []
    assert checked.returncode == 3  # only advice; a text that cannot be read gives 1


def test_prometheus_reads_any_text_in_a_label(prometheus):
    models = [model(f"m{i}", text) for i, text in enumerate([*AWKWARD, "v\ud800"])]
    with serve(Address("127.0.0.1", 0), HttpConfig(), lambda: snapshot(*models)) as address:
        server = prometheus(targets=[f"127.0.0.1:{address.port}"])
        found = wait_until(lambda: server.query('model_accuracy{window="all",version!=""}'))
    assert {labels["version"] for labels, _ in found} == {*AWKWARD, "v\\ud800"}


@pytest.mark.parametrize("format", ["openmetrics", "prometheus"])
def test_history_is_loaded_by_promtool_and_read_back(format, promtool, tmp_path):
    path, times = tmp_path / "history.txt", [NOON + 600 * step for step in (0, 1, 2, 2)]
    with path.open("w") as out:
        report = open_report(format, out, every=600 * SECOND)
        for step, time in enumerate(times):
            models = [model(f"m{i}", text, accuracy=step / 4) for i, text in enumerate(AWKWARD)]
            report.add(models, time * SECOND)
        report.close()
    load = [promtool, "tsdb", "create-blocks-from", "openmetrics", path, tmp_path / "data"]
    subprocess.run(load, check=True, capture_output=True)
    with Prometheus(tmp_path) as server:
        for time, accuracy in zip(times, (0, 0.25, 0.75), strict=False):
            found = server.query('model_accuracy{window="all",version!=""}', time=time)
            assert {(labels["version"], value) for labels, value in found} == {
                (text, accuracy) for text in AWKWARD
            }
        assert server.query("min(monitor_events_total)", time=NOON) == [({}, 1234)]


def test_history_without_event_times_is_refused():
    report = open_report("openmetrics", io.StringIO(), every=None)
    with pytest.raises(MonitorError, match="timestamp"):
        report.add([replace(model(), watermark=NEVER)], None)
