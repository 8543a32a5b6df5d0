"""Numba, for the few loops that NumPy cannot express."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic

from monitor.core.columns import Array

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

    Kernels do not check bounds. The cache follows the kernel's own file only, so a kernel calls
    no kernel from another file.
    """
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    with contextlib.suppress(RuntimeError):  # neither the install nor the user's cache is writable
        dispatcher._cache = _QuickCache(function)
    return cast(Function, dispatcher)


def read_only(array: Array) -> Array:
    """A kernel is compiled for each kind of array, so one that may be read-only is always so."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _prefetch(_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        declared = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
        builder.call(hint, [address, word(0), word(3), word(1)])

    return numba.void(array, index), generate


# Inside a kernel, `prefetch(array, flat_index)` starts loading an element that is needed soon.
prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)
