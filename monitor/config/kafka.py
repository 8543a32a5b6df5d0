"""Settings that are passed to kafka-python. A test keeps the names in step with the library's."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    NonNegativeInt,
    PositiveInt,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
)

from monitor.config.base import File, Name, unknown

# Exactly-once counting needs these values. The monitor stores its own offsets in checkpoints.
FIXED = {
    "auto_offset_reset": "earliest",
    "enable_auto_commit": False,
    "allow_auto_create_topics": False,
    "isolation_level": "read_committed",
    "check_crcs": True,
}
PYTHON_OBJECTS = (
    "default_offset_commit_callback kafka_client key_deserializer metric_reporters "
    "partition_assignment_strategy sasl_oauth_token_provider selector ssl_context "
    "value_deserializer"
)


def _split(separator: str) -> Callable[[Any], Any]:
    return lambda given: (
        given if isinstance(given, list | tuple) else str(given).replace(" ", "").split(separator)
    )


_Server = Annotated[str, StringConstraints(pattern=r"^(\w+://)?(\[.+\]|[\w.-]+)(:\d{1,5})?$")]
_TYPES: dict[str, Any] = {
    "bootstrap_servers": Annotated[list[_Server], BeforeValidator(_split(","))],
    "api_version": Annotated[tuple[NonNegativeInt, ...], BeforeValidator(_split("."))],
    "security_protocol": Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"],
    "sasl_mechanism": Literal[
        "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "GSSAPI", "AWS_MSK_IAM"
    ],
    "client_dns_lookup": Literal["use_all_dns_ips", "resolve_canonical_bootstrap_servers_only"],
    "socket_options": list[tuple[int, int, int]],
    "sasl_oauth_extensions": dict[str, Name],
    "sasl_oauth_token_url": Annotated[str, StringConstraints(pattern=r"^https?://\S+$")],
}
for _kind, _names in (
    (
        Name,
        "auto_offset_reset client_id client_rack group_id group_instance_id isolation_level "
        "metric_group_prefix proxy_url sasl_kerberos_domain_name sasl_kerberos_name "
        "sasl_kerberos_service_name sasl_oauth_client_id sasl_oauth_client_secret "
        "sasl_oauth_scope sasl_oauth_token sasl_plain_password sasl_plain_username socks5_proxy "
        "ssl_ciphers ssl_password",
    ),
    (File, "sasl_oauth_token_file ssl_cafile ssl_certfile ssl_crlfile ssl_keyfile"),
    (
        bool,
        "allow_auto_create_topics check_crcs enable_auto_commit enable_incremental_fetch_sessions "
        "exclude_internal_topics metrics_enabled ssl_check_hostname",
    ),
    (
        PositiveInt,
        "auto_commit_interval_ms bootstrap_timeout_ms connections_max_idle_ms consumer_timeout_ms "
        "fetch_max_bytes fetch_max_wait_ms fetch_min_bytes heartbeat_interval_ms "
        "max_in_flight_requests_per_connection max_partition_fetch_bytes max_poll_interval_ms "
        "max_poll_records metadata_max_age_ms metrics_num_samples metrics_sample_window_ms "
        "receive_buffer_bytes receive_message_max_bytes reconnect_backoff_max_ms "
        "reconnect_backoff_ms request_timeout_ms retry_backoff_ms send_buffer_bytes "
        "session_timeout_ms",
    ),
):
    _TYPES |= dict.fromkeys(_names.split(), _kind)

_TOKEN_SOURCES = ("sasl_oauth_token", "sasl_oauth_token_file", "sasl_oauth_token_url")


class _Private(dict[str, Any]):
    """Its repr leaves out the values, which may be secrets."""

    def __repr__(self) -> str:
        return f"KafkaSettings({', '.join(self)})"


def _validate(given: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
    settings = _Private()
    for key, value in given.items():
        if key in PYTHON_OBJECTS.split():
            raise ValueError(f"`{key}` takes a Python object, so a config cannot set it")
        if key not in _TYPES:
            raise unknown("key", key, _TYPES)
        if value is None or value == "":
            continue
        try:
            settings[key] = TypeAdapter(_TYPES[key]).validate_python(value, context=info.context)
        except ValidationError as error:
            problem = error.errors()[0]["msg"].removeprefix("Value error, ")
            if key == "bootstrap_servers":
                problem = "expected HOST:PORT, or a list of them"
            raise ValueError(f"`{key}`: {problem}") from None
        if key in FIXED and settings[key] != FIXED[key]:
            raise ValueError(f"`{key}` must stay {str(FIXED[key]).lower()} for counts to be right")
    _check_security(settings)
    return settings


def _check_security(settings: dict[str, Any]) -> None:
    def need(cause: str, *keys: str) -> None:
        for key in keys:
            if key not in settings:
                raise ValueError(f"{cause} needs `{key}`")

    protocol = settings.get("security_protocol", "PLAINTEXT")
    for key in settings:  # an ignored security setting would give a false sense of safety
        layer = key.partition("_")[0].upper()
        if layer in ("SSL", "SASL") and layer not in protocol:
            raise ValueError(f"`{key}` needs a `security_protocol` with {layer} in it")
    if "SASL" in protocol:
        need(protocol, "sasl_mechanism")
    mechanism = settings.get("sasl_mechanism", "")
    if mechanism.startswith(("PLAIN", "SCRAM")):
        need(mechanism, "sasl_plain_username", "sasl_plain_password")
    if mechanism == "OAUTHBEARER" and sum(key in settings for key in _TOKEN_SOURCES) != 1:
        raise ValueError(f"OAUTHBEARER needs exactly one of {', '.join(_TOKEN_SOURCES)}")
    if "sasl_oauth_token_url" in settings:
        need("`sasl_oauth_token_url`", "sasl_oauth_client_id", "sasl_oauth_client_secret")
    if "ssl_keyfile" in settings:
        need("`ssl_keyfile`", "ssl_certfile")


KafkaSettings = Annotated[dict[str, Any], AfterValidator(_validate)]
