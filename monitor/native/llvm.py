"""The LLVM code of each operation in `intrinsics`."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.cpython.unsafe.numbers import leading_zeros as leading_zeros
from numba.cpython.unsafe.numbers import trailing_zeros as trailing_zeros
from numba.extending import intrinsic

from monitor.native.intrinsics import STRIDE

_VECTOR = ir.VectorType(ir.IntType(8), STRIDE)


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


@intrinsic  # type: ignore[untyped-decorator]
def high_product(_context: Any, _word: Any, _other: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(word, wide) for word in arguments))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return numba.uint64(numba.uint64, numba.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def word_at(_context: Any, text: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load(context, builder, text, arguments, ir.IntType(64))

    return numba.uint64(text, numba.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def plain_bytes(_context: Any, text: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        loaded = _load(context, builder, text, arguments, _VECTOR)
        quotes, slashes, others = (  # a signed byte is negative beyond ASCII
            builder.icmp_signed(test, loaded, _VECTOR([ord(byte)] * STRIDE))
            for test, byte in (("==", '"'), ("==", "\\"), ("<", " "))
        )
        return _before_first(builder, builder.or_(builder.or_(quotes, slashes), others))

    return numba.int64(text, numba.int64), generate


def _load(context: Any, builder: Any, text: Any, arguments: Any, kind: Any) -> Any:
    data = context.make_array(text)(context, builder, arguments[0]).data
    address = builder.bitcast(builder.gep(data, [arguments[1]]), kind.as_pointer())
    return builder.load(address, align=1)


@intrinsic  # type: ignore[untyped-decorator]
def same_bytes(_context: Any, text: Any, at: Any, other: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        ours = _load(context, builder, text, arguments[:2], _VECTOR)
        theirs = _load(context, builder, other, arguments[2:], _VECTOR)
        return _before_first(builder, builder.icmp_signed("!=", ours, theirs))

    return numba.int64(text, numba.int64, other, numba.int64), generate


def _before_first(builder: Any, flags: Any) -> Any:
    count = builder.cttz(builder.bitcast(flags, ir.IntType(STRIDE)), cgutils.false_bit)
    return builder.zext(count, ir.IntType(64))
