"""Configured kafka-python clients, and their errors in words that an operator can act on."""

import logging
from collections.abc import Mapping
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors

from monitor.config.kafka import FIXED
from monitor.core.errors import ConfigError, MonitorError
from monitor.sources.kafka.hook import Client
from monitor.sources.kafka.security import Tokens, require_aws_identity, tls_context

Settings = Mapping[str, Any]

DEFAULTS = {
    "client_id": "model-monitor",
    "metrics_enabled": False,
    "reconnect_backoff_max_ms": 1000,
    "request_timeout_ms": 30_000,
    # The broker gathers records until either is reached, so a trickle costs few wake-ups.
    "fetch_min_bytes": 2 << 20,
    "fetch_max_wait_ms": 250,
    "fetch_max_bytes": 16 << 20,
    "max_partition_fetch_bytes": 4 << 20,
}

# It logs each retry, with tracebacks and at times with payloads. Its errors are reported here.
logging.getLogger("kafka").setLevel(logging.CRITICAL)


def consumer(settings: Settings, **overrides: Any) -> Any:
    """A connected `KafkaConsumer`. Raises MonitorError once each bootstrap address has failed."""
    return _connect(KafkaConsumer, settings, FIXED | overrides)


def producer(settings: Settings, **overrides: Any) -> Any:
    """A connected `KafkaProducer` with those of the settings that apply to one. Raises likewise."""
    return _connect(KafkaProducer, settings, overrides)


def admin(settings: Settings) -> Any:
    """A connected `KafkaAdminClient`. Raises likewise."""
    return _connect(KafkaAdminClient, settings, {})


def explain(error: BaseException, settings: Settings) -> str:
    """Why the cluster cannot be used."""
    if isinstance(error, MonitorError):
        return str(error)
    servers = settings["bootstrap_servers"]
    kafka = f"Kafka at {servers if isinstance(servers, str) else ','.join(servers)}"
    cause = "; ".join(map(str, error.args)) or type(error).__name__
    if isinstance(error, errors.SaslAuthenticationFailedError):
        return f"authentication failed: {kafka} refused the {settings['sasl_mechanism']} login"
    if isinstance(error, errors.UnsupportedSaslMechanismError | errors.IllegalSaslStateError):
        return f"authentication failed: {kafka} does not offer {settings['sasl_mechanism']} there"
    if "SSL" in cause or cause.startswith("Handshake failed"):
        return f"TLS with {kafka} failed: {cause}"
    if isinstance(error, errors.InvalidReceiveError) or "closed the connection" in cause:
        return f"{kafka} is unreachable: {cause} (if this lasts, check `security_protocol`)"
    return f"{kafka} is unreachable: {cause}"


def _connect(kind: Any, settings: Settings, overrides: Settings) -> Any:
    config = {k: v for k, v in {**DEFAULTS, **settings}.items() if k in kind.DEFAULT_CONFIG}
    if "SSL" in settings.get("security_protocol", ""):
        config["ssl_context"] = tls_context(settings)
    if settings.get("sasl_mechanism") == "OAUTHBEARER":
        config["sasl_oauth_token_provider"] = Tokens(settings)
    if settings.get("sasl_mechanism") == "AWS_MSK_IAM":
        require_aws_identity()
    clients: list[Client] = []

    def bootstrapped(**options: Any) -> Client:
        """The library skips the bootstrap given `api_version`, and leaks a client that fails."""
        clients.append(Client(**options))
        clients[0].connections.bootstrap(options["bootstrap_timeout_ms"])
        return clients[0]

    try:
        return kind(**{**config, **overrides}, kafka_client=bootstrapped)
    except errors.KafkaError as error:
        for client in clients:
            client.close()
        if isinstance(error, errors.KafkaConfigurationError):
            raise ConfigError(f"kafka: {error.args[0]}") from None
        raise MonitorError(explain(clients[0].connections.failure or error, settings)) from None
