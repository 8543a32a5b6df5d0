"""A store in a folder."""

import contextlib
import fcntl
import mmap
import os
import resource
import secrets
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np

from monitor.core.columns import Array
from monitor.core.errors import MonitorError
from monitor.core.records import Chunk

_BUFFER = 1 << 20  # a pack has many small arrays, and large writes cost the system far less


class Folder:
    locks = True

    def __init__(self, path: Path) -> None:
        self.path = path

    def __str__(self) -> str:
        return str(self.path.absolute())

    def child(self, name: str) -> "Folder":
        return Folder(self.path / name)

    def children(self) -> list[str]:
        return [entry.name for entry in self._entries() if entry.is_dir()]

    def names(self) -> set[str]:
        return {entry.name for entry in self._entries() if not entry.is_dir()}

    def read(self, name: str, start: int = 0, size: int = -1) -> bytes:
        with (self.path / name).open("rb") as file:
            file.seek(start)
            return file.read(size)

    def map(self, name: str) -> Array:
        with (self.path / name).open("rb") as file:
            if not os.fstat(file.fileno()).st_size:  # which mmap refuses
                return np.empty(0, np.uint8)
            return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)

    def write(self, name: str, chunks: Iterable[Chunk]) -> None:
        # Unlike a rename, a link never replaces a file.
        self._put(self.path / name, lambda file: file.writelines(chunks), os.link)

    def create(self, name: str, data: bytes) -> None:
        self.write(name, [data])

    def replace(self, name: str, fill: Callable[[IO[bytes]], object]) -> None:
        target = self.path / name
        self._put(target, fill, os.replace)
        self.delete(left.name for left in self.path.glob(f"{target.name}.*.tmp"))  # by a crash

    def walk(self, folder: str) -> list[str]:
        inner, prefix = self.child(folder), f"{folder}/" if folder else ""
        below = (path for name in inner.children() for path in self.walk(prefix + name))
        return [*(prefix + name for name in inner.names()), *below]

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            (self.path / name).unlink(missing_ok=True)
            if "/" in name:
                with contextlib.suppress(OSError):  # unless it was its folder's last file
                    (self.path / name).parent.rmdir()

    def drop_copies(self, keep: Iterable[str] = ()) -> bool:
        return False

    @contextlib.contextmanager
    def lock(self, shared: bool) -> Iterator[None]:
        """The kernel holds the lock for this process, so a crash leaves none behind."""
        self._make(self.path)
        with _opened(self.path) as descriptor:
            try:
                fcntl.flock(
                    descriptor, fcntl.LOCK_NB | (fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
                )
            except BlockingIOError:
                raise MonitorError(
                    f"the state in {self} is in use by a running monitor; "
                    "stop that one first, or give each its own `state`"
                ) from None
            yield

    def _put(
        self,
        target: Path,
        fill: Callable[[IO[bytes]], object],
        publish: Callable[[Path, Path], None],
    ) -> None:
        self._make(target.parent)
        temporary = self.path / f"{target.name}.{secrets.token_hex(4)}.tmp"
        try:
            with temporary.open("xb", _BUFFER) as file:
                fill(file)
                file.flush()
                os.fsync(file.fileno())
            publish(temporary, target)
        finally:
            with contextlib.suppress(OSError):
                temporary.unlink()
        _sync(target.parent)

    def _entries(self) -> list[os.DirEntry[str]]:
        try:
            return list(os.scandir(self.path))
        except FileNotFoundError:
            return []

    def _make(self, path: Path) -> None:
        if not path.is_dir():
            self._make(path.parent)
            path.mkdir(exist_ok=True)
            _sync(path.parent)


def allow_many_mappings() -> None:
    """Each mapped file holds a descriptor, and the usual soft limit is as low as 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2**16 if hard == resource.RLIM_INFINITY else hard
    with contextlib.suppress(ValueError):  # macOS allows less than it reports
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _sync(folder: Path) -> None:
    with _opened(folder) as descriptor:
        os.fsync(descriptor)


@contextlib.contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
