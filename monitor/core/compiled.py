"""Numba, for the few loops that NumPy cannot express."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, and cache the machine code where there is a place to write it.

    Kernels do not check bounds. The cache follows the kernel's own file only, so a kernel calls
    no kernel from another file.
    """
    options = {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        return cast(Function, numba.njit(**options)(function))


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
