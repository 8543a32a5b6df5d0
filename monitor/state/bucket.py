"""A store in an S3 bucket. Data files are mapped from copies in a local folder."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from datetime import timedelta
from urllib.parse import quote

from obstore import exceptions
from obstore.store import S3Store
from pydantic import SecretStr

from monitor.config.state import BucketConfig
from monitor.core.columns import Array
from monitor.core.errors import ConfigError
from monitor.core.records import Chunk
from monitor.state.folder import Folder


class Bucket:
    locks = False

    def __init__(self, url: str, settings: BucketConfig) -> None:
        self._url = url.rstrip("/")
        self._settings = settings
        self._client = _connect(self._url, settings)
        self._copies = Folder(settings.cache / quote(self._url.removeprefix("s3://"), safe=""))

    def __str__(self) -> str:
        return self._url

    def child(self, name: str) -> "Bucket":
        return Bucket(f"{self._url}/{name}", self._settings)

    def children(self) -> list[str]:
        with _as_os_errors():
            return list(self._client.list_with_delimiter()["common_prefixes"])

    def names(self) -> set[str]:
        with _as_os_errors():
            return {entry["path"] for entry in self._client.list_with_delimiter()["objects"]}

    def read(self, name: str, start: int = 0, size: int = -1) -> bytes:
        with _as_os_errors():
            if size < 0:
                return bytes(self._client.get(name).bytes())[start:]
            return bytes(self._client.get_range(name, start=start, length=size))

    def map(self, name: str) -> Array:
        if not (self._copies.path / name).exists():
            with _as_os_errors():
                self._copies.write(name, map(memoryview, self._client.get(name).stream()))
        return self._copies.map(name)

    def write(self, name: str, chunks: Iterable[Chunk]) -> None:
        self._copies.write(name, chunks)
        with _as_os_errors():
            self._client.put(name, self._copies.path / name, chunk_size=2**24, max_concurrency=4)

    def create(self, name: str, data: bytes) -> None:
        with _as_os_errors():
            self._client.put(name, data, mode="create", use_multipart=False)

    def delete(self, names: Iterable[str]) -> None:
        if doomed := list(names):
            self._copies.delete(doomed)
            with _as_os_errors():
                self._client.delete(doomed)

    def drop_copies(self, keep: Iterable[str] = ()) -> bool:
        doomed = self._copies.names().difference(keep)
        self._copies.delete(doomed)
        return bool(doomed)

    def lock(self, shared: bool) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()


def _connect(url: str, settings: BucketConfig) -> S3Store:
    def required(key: str, variable: str) -> str:
        given: SecretStr | str | None = getattr(settings, key) or os.environ.get(variable)
        if not given:
            raise ConfigError(f"state in {url} needs `checkpoint.s3.{key}` or {variable}")
        return given.get_secret_value() if isinstance(given, SecretStr) else given

    endpoint = required("endpoint", "AWS_ENDPOINT_URL")
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", endpoint, re.ASCII):
        raise ConfigError(
            "`checkpoint.s3.endpoint` must look like https://HOST or http://HOST:PORT"
        )
    try:
        return S3Store.from_url(
            url,
            endpoint=endpoint,
            region=settings.region or os.environ.get("AWS_REGION") or "us-east-1",
            access_key_id=required("access_key_id", "AWS_ACCESS_KEY_ID"),
            secret_access_key=required("secret_access_key", "AWS_SECRET_ACCESS_KEY"),
            client_options={
                "allow_http": endpoint.startswith("http:"),
                "timeout": timedelta(minutes=10),  # of a whole download
                "read_timeout": timedelta(seconds=20),
            },
            # The next checkpoint is the real retry.
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
        )
    except (exceptions.BaseError, ValueError) as error:
        raise ConfigError(f"`state` is not a usable S3 address: {_cause(error)}") from None


@contextlib.contextmanager
def _as_os_errors() -> Iterator[None]:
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
