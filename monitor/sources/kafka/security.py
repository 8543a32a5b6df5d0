"""TLS and OAuth settings, as the objects that kafka-python takes."""

import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kafka.net.sasl.oauth import AbstractTokenProvider

from monitor.core.aws import sdk_keys, sdk_session
from monitor.core.errors import MonitorError
from monitor.core.oauth import request_token


def tls_context(settings: Mapping[str, Any]) -> ssl.SSLContext:
    """Built here so that an error names its file, and a locked key never prompts."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = settings.get("ssl_check_hostname", True)
    if "ssl_cafile" not in settings:
        context.load_default_certs()
    if "ssl_crlfile" in settings:
        context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
    key, password = settings.get("ssl_keyfile"), settings.get("ssl_password", "")
    steps: dict[str, Any] = {
        "ssl_cafile": context.load_verify_locations,
        "ssl_crlfile": context.load_verify_locations,
        "ssl_certfile": lambda file: context.load_cert_chain(file, key, password),
        "ssl_ciphers": context.set_ciphers,
    }
    for name, load in steps.items():
        try:
            if name in settings:
                load(settings[name])
        except OSError as error:
            rest = " with its key and `ssl_password`" if name == "ssl_certfile" else ""
            cause = error.strerror or error
            raise MonitorError(
                f"TLS: cannot use `{name}` {settings[name]}{rest}: {cause}"
            ) from None
    return context


def require_aws_identity() -> None:
    """The library signs MSK logins with the SDK's credentials, but says little when it has none."""
    if not sdk_session().get_config_variable("region"):
        raise MonitorError("authentication: AWS_MSK_IAM needs the region in AWS_DEFAULT_REGION")
    try:
        sdk_keys()
    except OSError as error:
        raise MonitorError(f"authentication: {error}") from None


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """Gets the token anew for each login, so one that was rotated or has expired is replaced."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings = settings

    def token(self) -> str:
        try:
            if file := self._settings.get("sasl_oauth_token_file"):
                return Path(file).read_text("utf-8-sig").strip()
            return str(self._settings.get("sasl_oauth_token") or self._request())
        except OSError as error:
            raise MonitorError(f"authentication: cannot get an OAuth token: {error}") from None
        except UnicodeError:
            raise MonitorError("authentication: the OAuth token's file is not text") from None

    def extensions(self) -> dict[str, str]:
        return dict(self._settings.get("sasl_oauth_extensions", {}))

    def _request(self) -> str:
        keys = ("token_url", "client_id", "client_secret")
        url, client, secret = (self._settings[f"sasl_oauth_{key}"] for key in keys)
        return request_token(url, client, secret, self._settings.get("sasl_oauth_scope")).text
