"""The canary gates' queries, asked of a Prometheus that holds the monitor's own series."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml

from tests.services import require
from tests.services.prometheus import Prometheus
from tests.versions.traffic import DAY, HOUR, START, results, split, trips

GATES = Path(__file__).parents[2] / "deploy/gates"
EXPECTED = {
    "worse": -1,
    "better": 1,
    "equal": 1,
    "few": 0,
    "young": 0,
    "mixed": -1,
    "catching_up": 0,
    "absent": 0,
}


def series_of(model):
    rng = np.random.default_rng(0)
    rows = split(rng, trips(rng, 500 if model == "few" else 8000), 0.4, ("v1", "v2"))
    canary = rows.version == "v2"
    if model == "mixed":  # nearly always closer, and now and then far off
        misses = np.where(rng.random(len(rows)) < 0.05, 8, 0)
        rows.loc[canary, "prediction"] = (rows.label + misses)[canary]
    elif model in ("worse", "better"):
        rows.loc[canary == (model == "worse"), "prediction"] += 1
    delays = rng.integers(0, 30 * HOUR if model == "young" else 60, len(rows))
    found = results("regression", rows, delays, DAY, name=model, wait="2d", baseline="v1")
    yield from found
    yield "monitor_caught_up", {"model": model}, float(model != "catching_up")


@pytest.fixture(scope="module")
def server(tmp_path_factory, promtool):
    folder, lines = tmp_path_factory.mktemp("gates"), []
    for model in EXPECTED.keys() - {"absent"}:
        for name, labels, value in series_of(model):
            for instance in ("a", "b"):
                text = ",".join(f'{k}="{v}"' for k, v in {**labels, "instance": instance}.items())
                lines.append(f"{name}{{{text}}} {value} {START + DAY}\n")
    (file := folder / "series.txt").write_text("".join(sorted(lines)) + "# EOF\n")
    command = [promtool, "tsdb", "create-blocks-from", "openmetrics", file, folder / "data"]
    subprocess.run(command, check=True, capture_output=True)
    with require(Prometheus, folder) as running:
        yield running


def queries():
    argo, flagger = (
        yaml.safe_load((GATES / f"{name}.yaml").read_bytes())["spec"]
        for name in ("argo-rollouts", "flagger")
    )
    used = set(re.findall(r"args\.(\w+)", str(argo["metrics"])))
    assert used == {argument["name"] for argument in argo["args"]}
    return [flagger["query"], *(own["provider"]["prometheus"]["query"] for own in argo["metrics"])]


@pytest.mark.parametrize(("model", "expected"), EXPECTED.items())
def test_a_gate_gives_one_number(server, model, expected):
    given = {"model": model, "version": "v2", "pairs": "1000"}
    for query in queries():
        filled = re.sub(r"\{\{ ?(?:args|variables)\.(\w+) ?\}\}", lambda m: given[m[1]], query)
        assert server.query(filled, time=START + DAY + 1) == [({}, expected)]
