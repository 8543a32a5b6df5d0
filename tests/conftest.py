"""Fixtures for real services. One that cannot be had skips its tests, or fails them in CI."""

import os
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from tests.services import Alertmanager, Broker, Kafka, Prometheus, debian_program, require

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
# Hypothesis also draws the constants of whichever of our modules are imported by then, and has no
# setting for it. A test's examples would depend on the tests that its worker ran before.
providers._get_local_constants = providers.Constants

# No test may find a developer's AWS identity, or look for a cloud's metadata service.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
    os.environ[name] = os.devnull


# Their tests wait for servers. They go first, so that no long one is left to run alone at the end.
_SLOW_FOLDERS = ("cluster", "live", "deploy", "export", "demo", "sources_kafka", "archive")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.parent.name not in _SLOW_FOLDERS)


def pytest_make_parametrize_id(val, argname):
    """Parallel workers must agree on test names, and bytes such as gzip's can hold the time."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """A broker that all tests share: the one at TEST_KAFKA (HOST:PORT), or else a new one."""
    if address := os.environ.get("TEST_KAFKA"):
        yield Kafka(address)
    else:
        with require(Broker, tmp_path_factory.mktemp("kafka")) as broker:
            yield broker


@pytest.fixture
def own_broker(tmp_path_factory):
    """A broker that the test may stop, kill and start."""
    with require(Broker, tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.fixture
def prometheus(tmp_path_factory):
    """Call it with the arguments of `Prometheus` after the folder. It stops with the test."""
    yield from _factory(Prometheus, tmp_path_factory)


@pytest.fixture
def alertmanager(tmp_path_factory):
    """Call it with the arguments of `Alertmanager` after the folder. It stops with the test."""
    yield from _factory(Alertmanager, tmp_path_factory)


@pytest.fixture(scope="session")
def promtool():
    return require(debian_program, "promtool", "prometheus")


def _factory(server, folders):
    with ExitStack() as running:
        yield lambda *arguments, **options: running.enter_context(
            require(server, folders.mktemp(server.__name__), *arguments, **options)
        )
