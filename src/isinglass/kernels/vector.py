"""Vectors for Numba kernels: the LLVM plumbing behind a few named operations.

A vector is a portable LLVM type, which LLVM maps to the processor at hand. Arithmetic and bit
operators work lane by lane, and a scalar beside a vector stands in every lane. A comparison of
64 lanes gives a uint64 mask with one bit per lane, which is also how 64 spins are stored.
Integers compare as unsigned.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from isinglass.kernels.bits import LANES

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_Lowering = Callable[..., Any]


class Vector(types.Type):  # type: ignore[misc]
    """The Numba type of ``count`` lanes of ``dtype``."""

    def __init__(self, dtype: Any, count: int = LANES) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.count))


register_model(Vector)(_VectorModel)


def _operation(result: Callable[..., Any]) -> Callable[[_Lowering], Any]:
    """Define an operation by its result type and by ``lowering(emit, *arguments)``."""

    def define(lowering: _Lowering) -> Any:
        def typer(_: Any, *given: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
                values = cgutils.unpack_tuple(builder, packed[0])
                emit = _Emitter(context, builder, signature.return_type)
                return lowering(emit, *zip(values, signature.args[0], strict=True))

            return result(*given)(types.StarArgTuple.from_types(given)), generate

        typer.__name__, typer.__doc__ = lowering.__name__, lowering.__doc__
        return intrinsic(typer)

    return define


class _Emitter:
    """Builds the instructions of one operation. Arguments are (LLVM value, Numba type) pairs."""

    def __init__(self, context: Any, builder: Any, result: Any) -> None:
        self.context, self.builder, self.result = context, builder, result

    def llvm(self, numba_type: Any) -> Any:
        return self.context.get_value_type(numba_type)

    def scalar(self, argument: Any, dtype: Any) -> Any:
        return self.context.cast(self.builder, *argument, dtype)

    def vector(self, argument: Any, like: Vector) -> Any:
        """The argument itself, or a scalar in every lane."""
        if isinstance(argument[1], Vector):
            return argument[0]
        empty = ir.Constant(self.llvm(like), ir.Undefined)
        first = self.builder.insert_element(empty, self.scalar(argument, like.dtype), _I32(0))
        return self.builder.shuffle_vector(first, empty, _indices([0] * like.count))

    def address(self, array: Any, index: Any, pointee: Any) -> Any:
        data = self.context.make_array(array[1])(self.context, self.builder, array[0]).data
        place = self.builder.gep(data, [self.scalar(index, types.intp)], inbounds=True)
        return self.builder.bitcast(place, pointee.as_pointer())

    def call(self, name: str, result: Any, *values: Any) -> Any:
        signature = ir.FunctionType(result, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, values)

    def fma(self, a: Any, b: Any, c: Any) -> Any:
        bits = 32 if a.type.element == ir.FloatType() else 64
        return self.call(f"llvm.fmuladd.v{a.type.count}f{bits}", a.type, a, b, c)

    def split(self, values: Any, width: int) -> list[Any]:
        lanes = [list(range(k, k + width)) for k in range(0, values.type.count, width)]
        return [self.builder.shuffle_vector(values, values, _indices(each)) for each in lanes]

    def concatenate(self, values: list[Any]) -> Any:
        while len(values) > 1:
            both = _indices(list(range(2 * values[0].type.count)))
            pairs = zip(values[::2], values[1::2], strict=True)
            values = [self.builder.shuffle_vector(a, b, both) for a, b in pairs]
        return values[0]


def _indices(lanes: list[int]) -> Any:
    return ir.Constant(ir.VectorType(_I32, len(lanes)), lanes)


def _first_vector(*given: Any) -> Any:
    return next((each for each in given if isinstance(each, Vector)), None)


def _overload_operator(functions: list[Any], on_floats: str, on_integers: str) -> None:
    compares = functions[0] in (operator.gt, operator.lt)

    def typer(a: Any, b: Any) -> Any:
        like = _first_vector(a, b)
        if like is None or not all(x == like or isinstance(x, types.Number) for x in (a, b)):
            return None
        return types.uint64 if compares else like

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        like = _first_vector(*signature.args)
        emit = _Emitter(context, builder, like)
        a, b = (emit.vector(pair, like) for pair in zip(values, signature.args, strict=True))
        floats = isinstance(like.dtype, types.Float)
        if compares:
            compare = builder.fcmp_ordered if floats else builder.icmp_unsigned
            return builder.bitcast(compare(on_floats, a, b), _I64)
        return getattr(builder, on_floats if floats else on_integers)(a, b)

    for function in functions:
        type_callable(function)(lambda _: typer)
        for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(function, *operands)(generate)


_overload_operator([operator.add, operator.iadd], "fadd", "add")
_overload_operator([operator.sub, operator.isub], "fsub", "sub")
_overload_operator([operator.mul], "fmul", "mul")
_overload_operator([operator.truediv], "fdiv", "")
_overload_operator([operator.and_], "", "and_")
_overload_operator([operator.or_], "", "or_")
_overload_operator([operator.xor, operator.ixor], "", "xor")
_overload_operator([operator.lshift], "", "shl")
_overload_operator([operator.rshift], "", "lshr")
_overload_operator([operator.gt], ">", "")
_overload_operator([operator.lt], "<", "")


def _load(emit: _Emitter, array: Any, index: Any) -> Any:
    address = emit.address(array, index, emit.llvm(emit.result))
    return emit.builder.load(address, align=array[1].dtype.bitwidth // 8)


load = _operation(lambda array, index: Vector(array.dtype))(_load)
"""``load(array, index)``: 64 entries of a contiguous array, from a flat index on."""

load8 = _operation(lambda array, index: Vector(array.dtype, 8))(_load)
"""`load` for 8 entries."""


@_operation(lambda array, index, values: types.none)
def store(emit: _Emitter, array: Any, index: Any, values: Any) -> Any:
    """Write a vector into a contiguous array, from a flat index on."""
    address = emit.address(array, index, values[0].type)
    emit.builder.store(values[0], address, align=array[1].dtype.bitwidth // 8)
    return emit.context.get_dummy_value()


@_operation(lambda array, index: types.none)
def prefetch(emit: _Emitter, array: Any, index: Any) -> Any:
    """Start to bring an entry of an array into the cache."""
    address = emit.address(array, index, ir.IntType(8))
    emit.call("llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))
    return emit.context.get_dummy_value()


@_operation(Vector)
def splat(emit: _Emitter, value: Any) -> Any:
    """A scalar in each of 64 lanes."""
    return emit.vector(value, emit.result)


@_operation(lambda mask, yes, no: _first_vector(yes, no))
def where(emit: _Emitter, mask: Any, yes: Any, no: Any) -> Any:
    """``yes`` in the lanes whose bit of the uint64 ``mask`` is set, ``no`` in the others."""
    bits = emit.builder.bitcast(mask[0], ir.VectorType(ir.IntType(1), LANES))
    return emit.builder.select(bits, emit.vector(yes, emit.result), emit.vector(no, emit.result))


@_operation(_first_vector)
def fma(emit: _Emitter, a: Any, b: Any, c: Any) -> Any:
    """a b + c, in one instruction where the processor has it."""
    return emit.fma(*(emit.vector(each, emit.result) for each in (a, b, c)))


@_operation(lambda values: Vector(types.float64, values.count))
def as_double(emit: _Emitter, values: Any) -> Any:
    """The same numbers in double precision."""
    if values[1] == emit.result:
        return values[0]
    return emit.builder.fpext(values[0], emit.llvm(emit.result))


@_operation(lambda values: Vector(types.Integer.from_bitwidth(values.dtype.bitwidth), values.count))
def bits_of(emit: _Emitter, values: Any) -> Any:
    """The bits of floating-point lanes, as integers of the same width."""
    return emit.builder.bitcast(values[0], emit.llvm(emit.result))


def _floats_as_wide(integers: Vector) -> Vector:
    return Vector(getattr(types, f"float{integers.dtype.bitwidth}"), integers.count)


@_operation(_floats_as_wide)
def from_bits(emit: _Emitter, integers: Any) -> Any:
    """The inverse of `bits_of`."""
    return emit.builder.bitcast(integers[0], emit.llvm(emit.result))


@_operation(_floats_as_wide)
def to_float(emit: _Emitter, integers: Any) -> Any:
    """Signed integer lanes as floating-point numbers of the same width."""
    return emit.builder.sitofp(integers[0], emit.llvm(emit.result))


@_operation(lambda a, b, c, d: Vector(a.dtype, 4 * a.count))
def join(emit: _Emitter, *parts: Any) -> Any:
    """Four vectors end to end."""
    return emit.concatenate([value for value, _ in parts])


@_operation(lambda first, second, like: Vector(types.Integer.from_bitwidth(like.dtype.bitwidth)))
def deal(emit: _Emitter, first: Any, second: Any, like: Any) -> Any:
    """Deal the bits of ``first``, then ``second``, to 64 lanes as wide as those of ``like``."""
    needed = [first[0], second[0]][: like[1].dtype.bitwidth // 32]
    return emit.builder.bitcast(emit.concatenate(needed), emit.llvm(emit.result))


@_operation(lambda like: types.boolean)
def is_double(emit: _Emitter, like: Any) -> Any:
    """Whether a vector holds 64-bit lanes. The compiler drops the branch that is not taken."""
    return ir.Constant(ir.IntType(1), like[1].dtype.bitwidth == 64)


@_operation(lambda values: Vector(types.float32, values.count))
def as_single(emit: _Emitter, values: Any) -> Any:
    """The nearest numbers in single precision."""
    if values[1] == emit.result:
        return values[0]
    return emit.builder.fptrunc(values[0], emit.llvm(emit.result))


@_operation(lambda integers, like: like)
def widen(emit: _Emitter, integers: Any, like: Any) -> Any:
    """Integer lanes as the wider ones of ``like``, with zeros above."""
    return emit.builder.zext(integers[0], emit.llvm(emit.result))


@_operation(lambda integers: Vector(types.uint16))
def narrow(emit: _Emitter, integers: Any) -> Any:
    """The last 16 bits of each lane."""
    return emit.builder.trunc(integers[0], emit.llvm(emit.result))


@_operation(lambda first, second: Vector(types.uint16))
def quarters(emit: _Emitter, first: Any, second: Any) -> Any:
    """The bits of twice 8 words, as 64 lanes of 16."""
    return emit.builder.bitcast(emit.concatenate([first[0], second[0]]), emit.llvm(emit.result))


@_operation(_first_vector)
def high_product(emit: _Emitter, a: Any, b: Any) -> Any:
    """a b / 2^16, rounded down, for 16-bit lanes."""
    builder, wide = emit.builder, emit.llvm(Vector(types.uint32))
    product = builder.mul(*(builder.zext(emit.vector(each, emit.result), wide) for each in (a, b)))
    return builder.trunc(builder.lshr(product, ir.Constant(wide, 16)), emit.llvm(emit.result))


@_operation(lambda values, limit: values)
def clip(emit: _Emitter, values: Any, limit: Any) -> Any:
    """The values, held between -limit and limit."""
    builder, high = emit.builder, emit.vector(limit, emit.result)
    low = builder.fneg(high)
    below = builder.select(builder.fcmp_ordered("<", values[0], high), values[0], high)
    return builder.select(builder.fcmp_ordered(">", below, low), below, low)


@_operation(lambda array, indices, first: Vector(array.dtype))
def gather(emit: _Emitter, array: Any, indices: Any, first: Any) -> Any:
    """``array[indices[first : first + 64]]``, for unsigned 32-bit indices."""
    # Plain loads are as quick as the gather instruction, and far quicker where it is microcoded.
    builder, lane_type = emit.builder, emit.llvm(emit.result.dtype)
    places = emit.address(indices, first, _I32)
    values = ir.Constant(emit.llvm(emit.result), ir.Undefined)
    for lane in range(LANES):
        index = builder.load(builder.gep(places, [_I32(lane)])), types.uint32
        value = builder.load(emit.address(array, index, lane_type))
        values = builder.insert_element(values, value, _I32(lane))
    return values


@_operation(lambda array, first, choice: Vector(array.dtype))
def subset_sum(emit: _Emitter, array: Any, first: Any, choice: Any) -> Any:
    """In each lane, the sum of those ``array[first + k]``, k < 4, whose bit of ``choice`` is set.

    AVX-512 works out all 16 subsets and looks each lane up among them, at half the cost.
    """
    builder, real = emit.builder, emit.result.dtype
    start = emit.address(array, first, emit.llvm(real))
    terms = [(builder.load(builder.gep(start, [_I32(k)])), real) for k in range(4)]

    def sums(subsets: Any) -> Any:
        like = Vector(real, subsets.type.count)
        total = None
        for k, term in enumerate(terms):
            chosen = builder.and_(subsets, ir.Constant(subsets.type, 1 << k))
            chosen = builder.icmp_unsigned("!=", chosen, ir.Constant(subsets.type, 0))
            factors = builder.uitofp(chosen, emit.llvm(like)), emit.vector(term, like)
            total = builder.fmul(*factors) if total is None else emit.fma(*factors, total)
        return total

    if "+avx512f" not in emit.context.codegen().magic_tuple()[2].split(","):
        return sums(choice[0])
    width = 512 // real.bitwidth
    table = emit.split(sums(ir.Constant(ir.VectorType(_I32, 16), list(range(16)))), width)
    parts = emit.split(choice[0], width)
    if real == types.float32:
        name, calls = "permvar.sf", [(table[0], part) for part in parts]
    else:
        name, calls = "vpermi2var.pd", [(table[0], part, table[1]) for part in parts]
    return emit.concatenate(
        [emit.call(f"llvm.x86.avx512.{name}.512", table[0].type, *each) for each in calls]
    )


@_operation(lambda: types.none)
def own_registers(emit: _Emitter) -> Any:
    """Keep the calling `inline` helper a function of its own, with every register at its use."""
    emit.builder.function.attributes.discard("alwaysinline")
    emit.builder.function.attributes.add("noinline")
    return emit.context.get_dummy_value()
