"""The files that match a pattern, in a folder or a bucket. Every call blocks and raises OSError."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

from monitor.config.state import BucketConfig
from monitor.core.errors import ConfigError
from monitor.core.times import SECOND

_UNFINISHED = re.compile(r"(^|/)(\.|_[^/=]*(/|$))|\.(tmp|part|partial|inprogress)$")
_WILDCARDS = {"**/": "(.*/)?", "*": "[^/]*", "?": "[^/]"}


class Listed(NamedTuple):
    name: str  # below the root
    version: str  # changes whenever the content may have
    size: int
    modified_at: int


class Place(Protocol):
    root: str  # the pattern's folders before its first wildcard
    atomic: bool  # whether a file can only be seen whole
    every_seconds: float  # how often it is listed

    def list(self) -> Iterable[Listed]: ...

    def chunks(self, name: str) -> Iterator[bytes]: ...


def open_place(pattern: str, settings: BucketConfig) -> Place:
    root = re.split(r"[*?]", pattern)[0].rpartition("/")[0]
    below = pattern[len(root) + 1 :]
    return _Bucket(root, below, settings) if root.startswith("s3://") else _Folder(root, below)


def files_in(place: Place) -> list[Listed]:
    """Oldest first, without those that are empty or named as unfinished."""
    found = (file for file in place.list() if file.size and not _UNFINISHED.search(file.name))
    return sorted(found, key=lambda file: (file.modified_at, file.name))


class _Folder:
    atomic = False
    every_seconds = 1.0

    def __init__(self, root: str, pattern: str) -> None:
        self.root, self._pattern = root, pattern.replace("[", "[[]")
        self._path = Path(root or "/")

    def list(self) -> Iterator[Listed]:
        next(self._path.iterdir(), None)  # `glob` takes a missing or closed folder for an empty one
        for path in self._path.glob(self._pattern):
            try:
                status = path.stat()
            except FileNotFoundError:
                continue
            if path.is_file():
                name, version = (
                    path.relative_to(self._path),
                    f"{status.st_size}-{status.st_ctime_ns}",
                )
                yield Listed(str(name), version, status.st_size, status.st_mtime_ns // 1000)

    def chunks(self, name: str) -> Iterator[bytes]:
        with (self._path / name).open("rb") as file:
            yield from iter(lambda: file.read(1 << 20), b"")


class _Bucket:
    atomic = True
    every_seconds = 15.0  # each listing is billed

    def __init__(self, root: str, pattern: str, settings: BucketConfig) -> None:
        try:
            from monitor.sources import s3
        except ModuleNotFoundError:
            raise ConfigError(
                "files in S3 need an extra: in a clone, pip install '.[s3]'"
            ) from None
        self.root, self._errors = root, s3.as_os_errors
        self._client = s3.connect(root, settings)
        pieces = re.split(r"(\*\*/|\*|\?)", pattern)
        self._matches = re.compile("".join(_WILDCARDS.get(p) or re.escape(p) for p in pieces))

    def list(self) -> Iterator[Listed]:
        with self._errors():
            for page in self._client.list():
                for found in page:
                    if self._matches.fullmatch(found["path"]):
                        at = int(found["last_modified"].timestamp() * SECOND)
                        yield Listed(found["path"], f"{found['e_tag']}-{at}", found["size"], at)

    def chunks(self, name: str) -> Iterator[bytes]:
        with self._errors():
            yield from map(bytes, self._client.get(name).stream())
