"""Numba, for the few loops that NumPy cannot express."""

import contextlib
import functools
import threading
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from monitor.native.digest import package_digest

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])
u64 = np.uint64  # as an index, it spares a kernel the test for a negative one

_DIGEST = package_digest()  # now, since the files may be replaced before a kernel first runs
_LOCK = threading.Lock()
_WAITING: list[dict[str, Any]] = []  # the globals of modules whose kernels are still `Deferred`


class Deferred:
    """Stands for a Numba object until a kernel runs, since Numba is slow to import."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make

    @functools.cached_property
    def target(self) -> Any:
        return self._make()

    def __call__(self, *arguments: Any) -> Any:
        with _LOCK:
            # Numba finds what a kernel calls among its module's names, so it needs the real ones.
            waiting = [(names, _targets(names)) for names in _WAITING]
            for names, targets in waiting:
                names.update(targets)
            del _WAITING[: len(waiting)]
        return self.target(*arguments)


def _targets(names: dict[str, Any]) -> dict[str, Any]:
    return {name: each.target for name, each in names.copy().items() if isinstance(each, Deferred)}


def kernel(function: Function) -> Function:
    """Compile on first use, and cache the machine code where there is a place to write it.

    Kernels do not check bounds. They cannot make arrays, which spares them counting references.
    A change to any file of the package compiles every kernel again.
    """
    _WAITING.append(function.__globals__)
    return cast(Function, Deferred(lambda: _dispatcher(function)))


def _dispatcher(function: Callable[..., Any]) -> Any:
    import numba

    from monitor.native.cache import QuickCache

    dispatcher = numba.njit(nogil=True, error_model="numpy", forceinline=True, _nrt=False)(function)
    with contextlib.suppress(RuntimeError):  # neither the install nor the user's cache is writable
        dispatcher._cache = QuickCache(function, _DIGEST)
    return dispatcher


def read_only(array: Array) -> Array:
    """A read-only view. Numba would compile a kernel twice if it got both kinds of array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
