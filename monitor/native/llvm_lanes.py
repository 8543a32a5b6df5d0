"""The Numba type of `lanes`, and the LLVM code of each operation on it."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_WORD = ir.IntType(64)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes({count})")

    @property
    def code(self) -> Any:
        return ir.VectorType(ir.DoubleType(), self.count)


register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.code))


def _held_by(place: Any) -> Vector | None:
    """The size is part of the place's type, so no load or store can pass its end."""
    if isinstance(place, types.NestedArray) and place.dtype == types.float64:
        return Vector(place.nitems)
    if isinstance(place, types.Record) and {kind for _, kind in place.members} == {types.float64}:
        return Vector(len(place.members))
    return None


def _shared(*kinds: Any) -> Vector | None:
    """The one type of lanes among operands that are otherwise numbers."""
    others = {kind for kind in kinds if not isinstance(kind, types.Integer | types.Float)}
    only = others.pop() if len(others) == 1 else None
    return only if isinstance(only, Vector) else None


def _address(context: Any, builder: Any, kind: Any, place: Any, vector: Vector) -> Any:
    if isinstance(kind, types.NestedArray):
        place = context.make_array(kind)(context, builder, place).data
    return builder.bitcast(place, vector.code.as_pointer())


def _spread(context: Any, builder: Any, kind: Any, value: Any, vector: Vector) -> Any:
    if kind == vector:
        return value
    number, lanes = context.cast(builder, value, kind, types.float64), vector.code(ir.Undefined)
    for index in range(vector.count):
        lanes = builder.insert_element(lanes, number, _WORD(index))
    return lanes


@intrinsic  # type: ignore[untyped-decorator]
def load(_context: Any, place: Any) -> Any:
    if not (vector := _held_by(place)):
        return None

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, place, arguments[0], vector), align=1)

    return vector(place), generate


@intrinsic  # type: ignore[untyped-decorator]
def store(_context: Any, place: Any, values: Any) -> Any:
    if not (vector := _shared(_held_by(place), values)):
        return None

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        lanes = _spread(context, builder, values, arguments[1], vector)
        builder.store(lanes, _address(context, builder, place, arguments[0], vector), align=1)

    return types.void(place, values), generate


@intrinsic  # type: ignore[untyped-decorator]
def lane(_context: Any, values: Any, index: Any) -> Any:
    def generate(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        inside = builder.urem(arguments[1], _WORD(values.count))
        return builder.extract_element(arguments[0], inside)

    return types.float64(values, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def where(_context: Any, bits: Any, values: Any, others: Any) -> Any:
    if not (vector := _shared(values, others)):
        return None

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        low = builder.trunc(arguments[0], ir.IntType(vector.count))
        return builder.select(
            builder.bitcast(low, ir.VectorType(ir.IntType(1), vector.count)),
            _spread(context, builder, values, arguments[1], vector),
            _spread(context, builder, others, arguments[2], vector),
        )

    return vector(types.int64, values, others), generate


@intrinsic  # type: ignore[untyped-decorator]
def sqrt(_context: Any, values: Any) -> Any:
    def generate(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        declared, name = ir.FunctionType(values.code, [values.code]), f"v{values.count}f64"
        root = cgutils.get_or_insert_function(builder.module, declared, f"llvm.sqrt.{name}")
        return builder.call(root, arguments)

    return values(values), generate


def _define(function: Any, emit: Callable[[Any, Any, Any], Any], result: Any = None) -> None:
    """An operator with lanes on either side. Unless it has another `result`, it gives lanes."""

    def type_of(left: Any, right: Any) -> Any:
        return (vector := _shared(left, right)) and (result or vector)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _shared(*signature.args)
        assert vector
        operands = zip(signature.args, arguments, strict=True)
        return emit(builder, *(_spread(context, builder, k, own, vector) for k, own in operands))

    type_callable(function)(lambda _: type_of)
    for sides in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *sides)(generate)


def _comparison(sign: str) -> Callable[[Any, Any, Any], Any]:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        flags = builder.fcmp_ordered(sign, left, right)
        return builder.zext(builder.bitcast(flags, ir.IntType(left.type.count)), _WORD)

    return emit


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(operator.lt, _comparison("<"), types.int64)
_define(operator.gt, _comparison(">"), types.int64)
