"""A store in an S3 bucket. Data files are mapped from copies in a local folder."""

import contextlib
import io
from collections.abc import Callable, Iterable
from typing import IO
from urllib.parse import quote

from monitor.config.state import BucketConfig
from monitor.core.columns import Array
from monitor.core.records import Chunk
from monitor.sources.s3 import as_os_errors, connect
from monitor.state.folder import Folder


class Bucket:
    locks = False

    def __init__(self, url: str, settings: BucketConfig) -> None:
        self._url = url.rstrip("/")
        self._settings = settings
        self._client = connect(self._url, settings)
        self._copies = Folder(settings.cache / quote(self._url.removeprefix("s3://"), safe=""))

    def __str__(self) -> str:
        return self._url

    def child(self, name: str) -> "Bucket":
        return Bucket(f"{self._url}/{name}", self._settings)

    def children(self) -> list[str]:
        with as_os_errors():
            return list(self._client.list_with_delimiter()["common_prefixes"])

    def names(self) -> set[str]:
        with as_os_errors():
            return {entry["path"] for entry in self._client.list_with_delimiter()["objects"]}

    def read(self, name: str, start: int = 0, size: int = -1) -> bytes:
        with as_os_errors():
            if size < 0:
                return bytes(self._client.get(name).bytes())[start:]
            return bytes(self._client.get_range(name, start=start, length=size))

    def map(self, name: str) -> Array:
        if not (self._copies.path / name).exists():
            with as_os_errors():
                self._copies.write(name, map(memoryview, self._client.get(name).stream()))
        return self._copies.map(name)

    def write(self, name: str, chunks: Iterable[Chunk]) -> None:
        self._copies.write(name, chunks)
        with as_os_errors():
            self._client.put(name, self._copies.path / name, chunk_size=2**24, max_concurrency=4)

    def create(self, name: str, data: bytes) -> None:
        with as_os_errors():
            self._client.put(name, data, mode="create", use_multipart=False)

    def replace(self, name: str, fill: Callable[[IO[bytes]], object]) -> None:
        fill(buffer := io.BytesIO())
        with as_os_errors():
            self._client.put(name, buffer.getvalue(), use_multipart=False)

    def walk(self, folder: str) -> list[str]:
        with as_os_errors():
            return [entry["path"] for page in self._client.list(folder or None) for entry in page]

    def delete(self, names: Iterable[str]) -> None:
        if doomed := list(names):
            self._copies.delete(doomed)
            with as_os_errors():
                self._client.delete(doomed)

    def drop_copies(self, keep: Iterable[str] = ()) -> bool:
        doomed = self._copies.names().difference(keep)
        self._copies.delete(doomed)
        return bool(doomed)

    def lock(self, shared: bool) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()
