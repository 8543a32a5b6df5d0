"""The demo without a broker: the service reads the simulated traffic directly."""

import time
from collections.abc import Mapping, Sequence, Set

from monitor.config import load_config
from monitor.config.service import parse_address
from monitor.core.errors import ConfigError
from monitor.core.messages import Partition
from monitor.demo import CONFIG_PATH
from monitor.demo.script import Script
from monitor.demo.terminal import display
from monitor.export.server import serve
from monitor.live.service import Service
from monitor.live.signals import stop_on_signals
from monitor.sources.protocol import Fetch, PartitionState, Position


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
    config = load_config(CONFIG_PATH)
    try:
        address = parse_address(listen) if listen else config.listen
    except ValueError as error:
        raise ConfigError(f"--listen: {error}") from None
    stopped = stop_on_signals()
    service = Service(config, ScriptSource(script, config.topics))
    service.start()
    with (
        serve(address, config.http, service.latest) as bound,
        display(f"http://{bound}", script) as show,
    ):
        while not (script.over or stopped()):
            service.step()
            show(service.latest())
