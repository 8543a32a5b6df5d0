"""Where checkpoints are kept."""

import contextlib
import itertools
import re
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Protocol

from monitor.config import Config
from monitor.config.state import BucketConfig
from monitor.core.columns import Array
from monitor.core.errors import ConfigError, MonitorError
from monitor.core.records import Chunk
from monitor.state.filenames import SHARDS
from monitor.state.folder import Folder

_REQUEST = re.compile(r"accept-[0-9a-f]{16}\.request")


class Store(Protocol):
    """Named files that never change. Every method blocks, and fails with an OSError."""

    locks: bool  # whether `lock` keeps other processes out

    def child(self, name: str) -> "Store": ...

    def children(self) -> list[str]: ...

    def names(self) -> set[str]: ...

    def read(self, name: str, start: int = 0, size: int = -1) -> bytes: ...

    def map(self, name: str) -> Array:
        """The file as read-only bytes that are paged in on demand."""

    def write(self, name: str, chunks: Iterable[Chunk]) -> None:
        """Durably write a file under a name that was never used."""

    def create(self, name: str, data: bytes) -> None:
        """Durably write a small file, whole or not at all, or raise FileExistsError."""

    def replace(self, name: str, fill: Callable[[IO[bytes]], object]) -> None:
        """For the archive: write a file over any earlier one, in one step. `name` may be a path."""

    def walk(self, folder: str) -> list[str]:
        """The paths of all files below a folder, from the top of the store."""

    def delete(self, names: Iterable[str]) -> None: ...

    def drop_copies(self, keep: Iterable[str] = ()) -> bool:
        """Delete local copies of remote files, and say whether there were any."""

    def lock(self, shared: bool) -> contextlib.AbstractContextManager[None]: ...


def open_store(config: Config) -> Store:
    return store_at(config.state, config.checkpoint.s3, "state")


def store_at(address: str, settings: BucketConfig, key: str) -> Store:
    """`key` is the setting that gave the address."""
    if "://" not in address:
        return Folder(Path(address).expanduser())
    if not address.startswith("s3://"):
        raise ConfigError(f"`{key}` is a folder or an address like s3://bucket/prefix")
    try:
        from monitor.state.bucket import Bucket
    except ModuleNotFoundError:
        raise ConfigError(f"{key} in S3 needs an extra: in a clone, pip install '.[s3]'") from None
    return Bucket(address, settings)


@contextlib.contextmanager
def own_cache(config: Config) -> Iterator[Config]:
    """The config with an empty cache folder that no other worker on this machine uses."""
    if isinstance(open_store(config), Folder):
        yield config
        return
    s3 = config.checkpoint.s3
    with contextlib.ExitStack() as stack:
        for slot in itertools.count():
            cache = Folder(s3.cache / f"worker-{slot}")
            with explained(cache), contextlib.suppress(MonitorError):
                stack.enter_context(cache.lock(shared=False))
                break
        for name in cache.children():
            shutil.rmtree(cache.path / name)
        s3 = s3.model_copy(update={"cache": cache.path})
        checkpoint = config.checkpoint.model_copy(update={"s3": s3})
        yield config.model_copy(update={"checkpoint": checkpoint})


def shard_store(root: Store, shard: int | str) -> Store:
    return root.child(SHARDS).child(str(shard))


def shard_stores(root: Store) -> dict[str, Store]:
    names = sorted(root.child(SHARDS).children(), key=lambda name: (len(name), name))
    return {name: shard_store(root, name) for name in names}


@contextlib.contextmanager
def explained(store: Store) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MonitorError(f"cannot use the state in {store}: {error}") from None


def every_store(config: Config) -> list[Store]:
    root = open_store(config)
    with explained(root):
        return [root, *shard_stores(root).values()]


def request_accept(store: Store, model: str) -> None:
    """Leave a request from `monitor accept`, which the service finds at its next checkpoint."""
    store.create(f"accept-{secrets.token_hex(8)}.request", model.encode())


def read_requests(store: Store, names: Iterable[str]) -> dict[str, str]:
    """The model that each request among `names` is for."""
    requests = {}
    for name in filter(_REQUEST.fullmatch, names):
        with contextlib.suppress(FileNotFoundError):
            requests[name] = store.read(name).decode(errors="replace")
    return requests
