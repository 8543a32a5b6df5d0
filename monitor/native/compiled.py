"""Numba, for the few loops that NumPy cannot express."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads machine code without first importing the whole compiler and SciPy, as Numba would.

    That is a third of the time to start. It rests on internals, so Numba's version is pinned.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with contextlib.suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs only a compilation next time
            super().save_overload(signature, compiled)


def kernel(function: Function) -> Function:
    """Compile on first use, and cache the machine code where there is a place to write it.

    Kernels do not check bounds. They cannot make arrays, which spares them counting references.
    The cache follows the kernel's own file only, so a kernel calls no kernel from another file.
    """
    dispatcher = numba.njit(nogil=True, error_model="numpy", forceinline=True, _nrt=False)(function)
    with contextlib.suppress(RuntimeError):  # neither the install nor the user's cache is writable
        dispatcher._cache = _QuickCache(function)
    return cast(Function, dispatcher)


def read_only(array: Array) -> Array:
    """A read-only view. Numba would compile a kernel twice if it got both kinds of array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
