"""The cache of compiled kernels. It rests on Numba's internals, so Numba's version is pinned."""

import contextlib
import pickle
import secrets
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import xxhash
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from monitor.native.digest import package_digest

_PREFIX = "kernels-"
_OTHER_DIGESTS_KEPT = 2  # so that going back to a branch or a release compiles nothing
_CHECKSUM_BYTES = 8


class QuickCache(FunctionCache):  # type: ignore[misc]
    """Keeps machine code under the package's digest, in the folder that Numba would choose.

    Numba's own cache follows only the kernel's file, though constants and kernels from other
    files are compiled in.
    """

    def __init__(self, function: Callable[..., Any], digest: str) -> None:
        super().__init__(function)
        self._cache_file = _KernelFiles(
            Path(self.cache_path), self._impl.filename_base, digest, self._impl.locator
        )

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import the whole compiler and SciPy: a third of the time to start."""
        with contextlib.suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs only a compilation next time
            super().save_overload(signature, compiled)


class _KernelFiles:
    """One kernel's code, in a file for each signature and processor. Both methods raise OSError.

    Each file stands alone and appears whole. With Numba's shared index, two processes that
    compile at once can leave one signature pointing at another's code.
    """

    def __init__(self, root: Path, kernel: str, digest: str, locator: Any) -> None:
        self._folder, self._kernel, self._digest = root / f"{_PREFIX}{digest}", kernel, digest
        self._stamp = locator.get_source_stamp()  # for a kernel from outside the package

    def load(self, key: Any) -> Any:
        content = self._path(key).read_bytes()
        checksum, pickled = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if xxhash.xxh3_64_digest(pickled) != checksum:
            return None
        stamp, stored_key, code = pickle.loads(pickled)
        return code if (stamp, stored_key) == (self._stamp, key) else None

    def save(self, key: Any, code: Any) -> None:
        if package_digest() != self._digest:  # this process may have imported some of each version
            return
        with contextlib.suppress(FileExistsError):
            self._folder.mkdir()
            self._delete_old_digests()
        pickled = dumps((self._stamp, key, code))
        partial = self._folder / f"{secrets.token_hex(8)}.partial"
        try:
            partial.write_bytes(xxhash.xxh3_64_digest(pickled) + pickled)
            partial.replace(self._path(key))
        finally:
            partial.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        signature, processor, _ = key
        compiler = sys.version, numba.__version__, numba.config.BOUNDSCHECK
        variant = xxhash.xxh3_64_hexdigest(repr((signature, processor, compiler)).encode())
        return self._folder / f"{self._kernel}.{variant}.nbc"

    def _delete_old_digests(self) -> None:
        others = set(self._folder.parent.glob(f"{_PREFIX}*")) - {self._folder}
        newest_first = sorted(others, key=lambda folder: -folder.stat().st_mtime)
        for folder in newest_first[_OTHER_DIGESTS_KEPT:]:
            shutil.rmtree(folder, ignore_errors=True)
