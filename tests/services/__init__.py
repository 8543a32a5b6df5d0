"""Real servers for tests and benchmarks, fetched into `.services/` and run on loopback."""

from tests.services.broker import Broker, Kafka
from tests.services.fetch import Unavailable, conda_program, debian_program, installed, require
from tests.services.process import Process, free_port, wait_until
from tests.services.prometheus import Alertmanager, Prometheus

__all__ = [
    "Alertmanager",
    "Broker",
    "Kafka",
    "Process",
    "Prometheus",
    "Unavailable",
    "conda_program",
    "debian_program",
    "free_port",
    "installed",
    "require",
    "wait_until",
]
