"""A client for an S3 bucket, on which explicit settings win over the environment."""

import contextlib
import os
import re
import threading
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from obstore import exceptions
from obstore.store import S3Store
from pydantic import SecretStr

from monitor.config.state import BucketConfig
from monitor.core.aws import sdk_keys, sdk_session
from monitor.core.errors import ConfigError

_S3_ENDPOINT = "AWS_ENDPOINT_URL_S3"
_environment = threading.Lock()


def connect(url: str, settings: BucketConfig) -> S3Store:
    """Makes no request. Raises ConfigError for settings that are missing or malformed."""
    given = settings.endpoint or os.environ.get(_S3_ENDPOINT)
    endpoint = _required(given, "endpoint", "AWS_ENDPOINT_URL", url)
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", endpoint, re.ASCII):
        raise ConfigError(
            "`checkpoint.s3.endpoint` must look like https://HOST or http://HOST:PORT"
        )
    try:
        with _hidden(_S3_ENDPOINT):  # the library prefers it to `endpoint`
            return S3Store.from_url(
                url,
                endpoint=endpoint,
                region=settings.region or os.environ.get("AWS_REGION") or "us-east-1",
                credential_provider=_credentials(settings, url),
                client_options={
                    "allow_http": endpoint.startswith("http:"),
                    "timeout": timedelta(minutes=10),  # of a whole download
                    "read_timeout": timedelta(seconds=20),
                },
                # The next checkpoint or listing is the real retry.
                retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
            )
    except (exceptions.BaseError, ValueError) as error:
        raise ConfigError(f"{url} is not a usable S3 address: {_cause(error)}") from None


def _credentials(settings: BucketConfig, url: str) -> Callable[[], Any]:
    """Given as a provider, since the library would mix fixed keys with the environment's token."""
    if settings.credentials == "sdk":
        sdk_session()
        return _from_sdk
    token = None if settings.access_key_id else os.environ.get("AWS_SESSION_TOKEN")
    keys = {
        key: _required(getattr(settings, key), key, f"AWS_{key.upper()}", url)
        for key in ("access_key_id", "secret_access_key")
    }
    if settings.session_token:
        token = settings.session_token.get_secret_value()
    return lambda: {**keys, "token": token or None, "expires_at": None}


def _from_sdk() -> dict[str, Any]:
    keys = sdk_keys()
    return {
        "access_key_id": keys.access_key,
        "secret_access_key": keys.secret_key,
        "token": keys.token,
        "expires_at": datetime.now(UTC),  # ask each time: the SDK knows when to renew them
    }


def _required(setting: SecretStr | str | None, key: str, variable: str, url: str) -> str:
    if not (given := setting or os.environ.get(variable)):
        raise ConfigError(f"{url} needs `checkpoint.s3.{key}` or {variable}")
    return given.get_secret_value() if isinstance(given, SecretStr) else given


@contextlib.contextmanager
def _hidden(variable: str) -> Iterator[None]:
    with _environment:
        value = os.environ.pop(variable, None)
        try:
            yield
        finally:
            if value is not None:
                os.environ[variable] = value


@contextlib.contextmanager
def as_os_errors() -> Iterator[None]:
    try:
        yield
    except (exceptions.AlreadyExistsError, exceptions.PreconditionError) as error:
        raise FileExistsError(_cause(error)) from None
    except FileNotFoundError as error:
        raise FileNotFoundError(_cause(error)) from None
    except exceptions.BaseError as error:
        raise OSError(_cause(error)) from None


def _cause(error: Exception) -> str:
    """The server's own words where it sent any: the rest of its reply can quote the key id."""
    if reply := re.search("<Code>(.*?)</Code><Message>(.*?)</Message>", str(error)):
        return f"{reply[1]}: {reply[2]}"
    return str(error).partition("\n")[0]
