"""Installs and runs the peers. Each prints its answers, which must equal the oracle's."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.harness import oracle
from benchmarks.harness.bench import Bench
from benchmarks.harness.process import ROOT, WORK, Usage, run
from benchmarks.harness.topics import Loaded

_STREAMS = ROOT / "benchmarks/peers/streams"
# Pathway reports only when it has a licence key or a server. Quix Streams talks to its cloud only
# when it has a token. The Kafka clients' own reports are switched off in their settings.
_TELEMETRY_PREFIXES = ("PATHWAY_", "Quix__", "BYTEWAX_", "OTEL_")


@dataclass(frozen=True)
class Peer:
    title: str
    module: str | None  # in benchmarks.peers; None for the one in Java
    packages: tuple[str, ...] = ()  # for an environment of its own
    most_events: int | None = None  # a slow peer reads less of the same traffic
    skips: tuple[str, ...] = ()  # answers that it does not compute

    def __call__(self, bench: Bench, loaded: Loaded) -> Usage:
        scenario = loaded.scenario
        job = asdict(scenario) | {
            "broker": bench.kafka.address,
            "registry": bench.registry,
            "config": bench.config(scenario, loaded.topics),
            "topics": loaded.topics,
            "messages": loaded.messages,
            "pairs": scenario.predictions,
            "class_names": scenario.class_names,
            "feature_names": scenario.feature_names,
            "skips": self.skips,
            "first_model": scenario.model_names[0],
        }
        unset = [f"--unset={name}" for name in os.environ if name.startswith(_TELEMETRY_PREFIXES)]
        command = ["env", *unset, *self._command(), json.dumps(job)]
        with tempfile.TemporaryDirectory(dir=WORK) as folder:
            usage, output = run(command, {"PYTHONPATH": str(ROOT)}, Path(folder))
        wanted = {name: value for name, value in loaded.answers.items() if name not in self.skips}
        if self is FEATURES:
            wanted["feature_values"] = scenario.predictions * scenario.features
        oracle.check(self.title, json.loads(output.splitlines()[-1]), wanted)
        return usage

    def _command(self) -> list[object]:
        if self.module is None:
            sources = "".join(f.read_text() for f in sorted(_STREAMS.rglob("*")) if f.is_file())
            target = _installed("streams", sources, _build_streams) / "target"
            classes = f"{target}/classes:{target}/dependency/*"
            return ["java", "-Xmn512m", "-Xmx4g", "-XX:+UseSerialGC", "-cp", classes, "Join"]
        python: object = sys.executable
        if self.packages:
            python = environment(self.module, (*self.packages, "msgspec==0.23.0"))
        return [python, "-m", f"benchmarks.peers.{self.module}"]


def environment(name: str, packages: tuple[str, ...]) -> Path:
    """The Python of an environment that has these packages."""

    def install(folder: Path) -> None:
        uv = [sys.executable, "-m", "uv"]
        run([*uv, "venv", "--python", sys.executable, folder])
        run([*uv, "pip", "install", "--compile-bytecode", "--python", folder, *packages])

    return _installed(name, str(packages), install) / "bin/python"


def _installed(name: str, recipe: str, install: Callable[[Path], None]) -> Path:
    folder = WORK / "peers" / name
    done = folder / ".recipe"
    if not done.exists() or done.read_text() != recipe:
        shutil.rmtree(folder, ignore_errors=True)
        install(folder)
        done.write_text(recipe)
    return folder


def _build_streams(folder: Path) -> None:
    shutil.copytree(_STREAMS, folder)
    run(["mvn", "--quiet", "--batch-mode", "compile", "dependency:copy-dependencies"], {}, folder)


# Pathway imports a class that later releases of OpenTelemetry have dropped.
_PATHWAY = ("pathway==0.33.0", "opentelemetry-sdk==1.39.1")

RIVER = Peer("confluent-kafka + msgspec + river", "river_loop")
FEATURES = Peer("confluent-kafka + msgspec, histograms of features", "feature_loop")
LIMIT = Peer(
    "the limit: fetching and decoding alone", "limit", skips=("roc_auc", "log_loss", "accuracy")
)
PEERS = {
    "inline": Peer("confluent-kafka + msgspec, inline histograms", "inline_loop"),
    "river": RIVER,
    "kafka-python": Peer("kafka-python + json + river", "kafka_python_loop", (), 1_000_000),
    "kafka-streams": Peer("Kafka Streams 4.4", None),
    "bytewax": Peer("Bytewax 0.21", "bytewax_flow", ("bytewax[kafka]==0.21.1",)),
    "pathway": Peer("Pathway 0.33", "pathway_flow", _PATHWAY, 1_000_000, ("log_loss",)),
    "quix": Peer("Quix Streams 3.28", "quix_app", ("quixstreams==3.28.1",), 1_000_000),
}
