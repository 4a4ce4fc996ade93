"""Sixteen neighbouring bins as one number, for the kernels: explicit SIMD, as a small extension of numba.

A kernel is written as if for one bin, with the usual arithmetic, and a point's whole algebra stays in the processor's
registers. Loops over rows of bins, which numba can vectorise by itself, go through memory at every step and are about
four times slower. LLVM splits the sixteen lanes to fit any processor.

Arrays are C-contiguous float32, with bins last. An `index` has the leading indices, of which any that are left out are
0, and then the first bin. Lanes beyond the last bin are loaded as 0 and never stored.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

LANES = 16
Lanes = Any
Registers = Any
"""A row of `Lanes` on the stack. Adding a number skips that many."""

intrinsic: Any = extending.intrinsic  # its type hints count the typing context among a caller's arguments
_VECTOR, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
_ONE, _OCTAVE = 127 << 23, 2.0**23  # a float's bits, as an integer, are its binary logarithm to within 0.09


class _LanesType(types.Type):
    pass


_lanes = _LanesType("lanes")
_registers = types.CPointer(_lanes)
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _widened(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    first = builder.insert_element(_VECTOR(None), context.cast(builder, value, kind, types.float32), cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _define(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Let `function` take lanes, and plain numbers beside them."""

    @infer_global(function)
    class Template(AbstractTemplate):
        def generic(self, kinds: Any, _: Any) -> Any:
            is_ours = _lanes in kinds and all(isinstance(kind, _LanesType | types.Number) for kind in kinds)
            return _lanes(*kinds) if is_ours else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_widened(context, builder, *each) for each in zip(values, signature.args, strict=True)))

    for kinds in ([_lanes], [_lanes, _lanes], [_lanes, types.Number], [types.Number, _lanes]):
        lower_builtin(function, *kinds)(lower)


def _llvm(name: str) -> Callable[[Any, Any], Any]:
    kind = ir.FunctionType(_VECTOR, [_VECTOR])
    return lambda builder, x: builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [x])


def _elementwise(emit: Callable[..., Any]) -> Any:
    def function(_: Any, *kinds: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            given = zip(cgutils.unpack_tuple(builder, values[0]), kinds, strict=True)
            return emit(builder, *(_widened(context, builder, *each) for each in given))

        return _lanes(types.StarArgTuple.from_types(kinds)), lower

    return intrinsic(function)


for _name, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), getattr(ir.IRBuilder, _instruction))
_define(operator.neg, ir.IRBuilder.fneg)
_define(abs, _llvm(f"llvm.fabs.v{LANES}f32"))
sqrt, floor = _elementwise(_llvm(f"llvm.sqrt.v{LANES}f32")), _elementwise(_llvm(f"llvm.floor.v{LANES}f32"))
maximum = _elementwise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _elementwise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
rough_log2 = _elementwise(
    lambda builder, x: builder.fmul(
        builder.sitofp(builder.sub(builder.bitcast(x, _INTEGERS), _INTEGERS(_ONE)), _VECTOR), _VECTOR(1 / _OCTAVE)
    )
)
rough_exp2 = _elementwise(
    lambda builder, x: builder.bitcast(
        builder.add(builder.fptosi(builder.fmul(x, _VECTOR(_OCTAVE)), _INTEGERS), _INTEGERS(_ONE)), _VECTOR
    )
)


def _sums_of_pairs(builder: Any, low: Any, high: Any) -> Any:
    return builder.fadd(*(builder.shuffle_vector(low, high, _INTEGERS([*range(k, 2 * LANES, 2)])) for k in (0, 1)))


filled = _elementwise(lambda builder, x: x)
sums_of_pairs = _elementwise(_sums_of_pairs)  # of the 32 neighbouring bins in two sets of lanes


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums, width = values[0], LANES
        while width := width // 2:
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, _INTEGERS([k ^ width for k in range(LANES)])))
        return builder.extract_element(sums, cgutils.int32_t(0))

    return types.float32(lanes), emit


@intrinsic
def registers(_: Any, count: Any) -> Registers:
    """So many, holding nothing yet. They last until the kernel returns, so they are made before its loops."""
    return _registers(types.intp), lambda context, builder, signature, values: builder.alloca(_VECTOR, values[0])


@infer_global(operator.add)
class _Skip(AbstractTemplate):
    def generic(self, kinds: Any, _: Any) -> Any:
        return _registers(_registers, types.intp) if kinds[0] == _registers else None


lower_builtin(operator.add, _registers, types.intp)(lambda _, builder, __, values: builder.gep(values[0], values[1:]))


def _move(context: Any, builder: Any, kinds: Any, array: Any, index: Any, count: Any, held: Any, loads: bool) -> None:
    """Between the registers `held` and `count` consecutive rows of an array."""
    assert kinds[0].layout == "C" and kinds[0].dtype == types.float32, f"Lanes cannot be in {kinds[0]}."
    array, row = context.make_array(kinds[0])(context, builder, array), cgutils.intp_t(0)
    *sizes, bins = cgutils.unpack_tuple(builder, array.shape)
    parts = zip(cgutils.unpack_tuple(builder, index), kinds[1], strict=True)
    *leading, first = (context.cast(builder, value, kind, types.intp) for value, kind in parts)
    for axis, size in enumerate(sizes):
        row = builder.add(builder.mul(row, size), leading[axis] if axis < len(leading) else cgutils.intp_t(0))
    left, spare = builder.sub(bins, first), cgutils.alloca_once(builder, _VECTOR)
    with builder.if_else(builder.icmp_signed(">=", left, left.type(LANES)), likely=True) as branches:
        for is_whole, branch in zip((True, False), branches, strict=True):
            with branch, cgutils.for_range(builder, count) as loop:
                start = builder.gep(array.data, [builder.add(builder.mul(builder.add(row, loop.index), bins), first)])
                memory, slot = builder.bitcast(start, _VECTOR.as_pointer()), builder.gep(held, [loop.index])
                if is_whole and loads:
                    builder.store(builder.load(memory, align=4), slot)
                elif is_whole:
                    builder.store(builder.load(slot), memory, align=4)
                else:
                    builder.store(_VECTOR(None) if loads else builder.load(slot), spare)
                    cgutils.raw_memcpy(builder, *((spare, memory) if loads else (memory, spare)), left, 4)
                    if loads:
                        builder.store(builder.load(spare), slot)


def _of_rows(loads: bool) -> Any:
    def move(_: Any, held: Any, count: Any, array: Any, *index: Any) -> Any:
        kinds = array, types.StarArgTuple.from_types(index)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            _move(context, builder, kinds, values[2], values[3], values[1], values[0], loads)

        return types.void(_registers, types.intp, *kinds), emit

    return intrinsic(move)


fetch, put = _of_rows(loads=True), _of_rows(loads=False)  # (registers, rows, array, *index)


@intrinsic
def load(_: Any, array: Any, *index: Any) -> Lanes:
    kinds = array, types.StarArgTuple.from_types(index)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        slot = cgutils.alloca_once(builder, _VECTOR)
        _move(context, builder, kinds, values[0], values[1], cgutils.intp_t(1), slot, True)
        return builder.load(slot)

    return _lanes(*kinds), emit


@intrinsic
def store(_: Any, lanes: Any, array: Any, *index: Any) -> Any:
    kinds = array, types.StarArgTuple.from_types(index)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        slot = cgutils.alloca_once_value(builder, values[0])
        _move(context, builder, kinds, values[1], values[2], cgutils.intp_t(1), slot, False)

    return types.void(_lanes, *kinds), emit
