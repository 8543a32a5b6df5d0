"""The LLVM code of each operation in `intrinsics`."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.cpython.unsafe.numbers import leading_zeros as leading_zeros
from numba.cpython.unsafe.numbers import trailing_zeros as trailing_zeros
from numba.extending import intrinsic


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        declared = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
        builder.call(hint, [address, word(0), word(3), word(1)])

    return numba.void(array, index), generate


@intrinsic  # type: ignore[untyped-decorator]
def bytes_at(_context: Any, text: Any, at: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(text)(context, builder, arguments[0])
        word, (start, wanted) = ir.IntType(64), arguments[1:]
        address = builder.gep(array.data, [start])
        size = builder.select(builder.icmp_signed("<", wanted, word(8)), wanted, word(8))
        result = cgutils.alloca_once_value(builder, word(0))
        inside = builder.icmp_signed("<=", builder.add(start, word(8)), array.nitems)
        with builder.if_else(inside, likely=True) as (whole, near_end):
            with whole:
                loaded = builder.load(builder.bitcast(address, word.as_pointer()), align=1)
                half = builder.mul(size, word(4))  # a shift by all 64 bits is undefined
                beyond = builder.shl(builder.shl(word(-1), half), half)
                builder.store(builder.and_(loaded, builder.not_(beyond)), result)
            with near_end:
                cgutils.raw_memcpy(builder, result, address, size, 1)
        return builder.load(result)

    return numba.uint64(text, numba.int64, numba.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def copy_bytes(_context: Any, target: Any, at: Any, source: Any, start: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        to, origin = (
            builder.gep(context.make_array(kind)(context, builder, array).data, [index])
            for kind, array, index in ((target, *arguments[:2]), (source, *arguments[2:4]))
        )
        cgutils.raw_memcpy(builder, to, origin, arguments[4], 1)

    return numba.void(target, numba.int64, source, numba.int64, numba.int64), generate
