"""The demo without a broker: the service reads the simulated traffic directly."""

import contextlib
import logging
import tempfile
import time
from collections.abc import Mapping, Sequence, Set
from pathlib import Path

import yaml

from monitor.config import load_config
from monitor.config.service import parse_address
from monitor.core.errors import ConfigError
from monitor.core.messages import Partition
from monitor.demo import CONFIG_PATH
from monitor.demo.diagnosis import Diagnosis
from monitor.demo.script import Script
from monitor.demo.terminal import display
from monitor.export.server import serve
from monitor.live.service import Service
from monitor.live.signals import stop_on_signals
from monitor.sources.protocol import Fetch, PartitionState, Position
from monitor.state import Checkpoints


class ScriptSource:
    """Stands in for Kafka. Topics have one partition and advance together, so none is paused."""

    def __init__(self, script: Script, topics: Sequence[str]) -> None:
        self._script = script
        self._offsets = dict.fromkeys(topics, 0)

    def poll(self, timeout_seconds: float, paused: Set[Partition]) -> Fetch:
        if self._script.caught_up:
            time.sleep(timeout_seconds)
        batches = self._script.step()
        for messages in batches:
            self._offsets[messages.topic] += len(messages)
        lag, until = 0 if self._script.caught_up else 1, self._script.played_until
        partitions = {
            Partition(topic, 0): PartitionState(Position(offset, None), lag, until)
            for topic, offset in self._offsets.items()
        }
        return Fetch(batches, partitions)

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        pass


def run_locally(script: Script, listen: str | None) -> None:
    with tempfile.TemporaryDirectory(prefix="monitor-demo-") as folder:
        config = load_config(path := write_config(Path(folder)))
        try:
            address = parse_address(listen) if listen else config.listen
        except ValueError as error:
            raise ConfigError(f"--listen: {error}") from None
        logging.getLogger("monitor.state").setLevel(logging.WARNING)
        stopped = stop_on_signals()
        service = Service(config, ScriptSource(script, config.topics))
        with (
            Checkpoints.open(config) as checkpoints,
            contextlib.closing(service),
            contextlib.closing(Diagnosis(path)) as diagnosis,
            serve(address, config.http, service.latest) as bound,
            display(f"http://{bound}", script) as show,
        ):
            service.start(checkpoints)
            while not (script.over or stopped()):
                service.step()
                show(service.latest(), diagnosis.step(service.latest()))


def write_config(folder: Path) -> Path:
    """The demo's config, with its state and its archive in `folder`."""
    settings = yaml.safe_load(CONFIG_PATH.read_bytes()) | {
        "state": str(folder / "state"),
        "archive": str(folder / "archive"),
        "checkpoint": {"every": "1s"},
    }
    (path := folder / "monitor.yaml").write_text(yaml.safe_dump(settings, sort_keys=False), "utf-8")
    return path
