"""The machine operations that Python cannot spell, each as a definition and as LLVM code.

The definition says what the operation does, and runs only where a loop is run as plain Python.
Offsets and strides count the elements of flat float32 arrays. Nothing checks them.
"""

import inspect
import threading
from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import product
from typing import Any, Final

import numpy as np

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.compiled.compiler import Function, Scalar

# These have few types or none.
ir, cgutils, types, extending, registry = map(
    import_module,
    ["llvmlite.ir", "numba.core.cgutils", "numba.types", "numba.extending", "numba.core.registry"],
)

_FEATURES: Final = registry.cpu_target.target_context.codegen().magic_tuple()[2].split(",")
HAS_AVX512: Final = "+avx512f" in _FEATURES
# The float32s in a vector register.
LANES: Final = 16 if HAS_AVX512 else 8 if "+avx" in _FEATURES else 4
# A tile's sums stay in registers, of which AVX-512 and NEON have 32 and the others 16.
TILE_ROWS: Final = 6
TILE_COLUMNS: Final = LANES * (4 if HAS_AVX512 or "+neon" in _FEATURES else 2)

_FLOAT, _INT32, _INDEX = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_COUNTING = threading.Lock()
_VECTOR = ir.VectorType(_FLOAT, LANES)
_LANE_NUMBERS = ir.VectorType(_INT32, LANES)


def _emitted_by(
    emit: Callable[..., Any], result: Any = types.none
) -> Callable[[Function], Function]:
    """Compile calls of the decorated function to `emit(builder, *arguments)`.

    Arrays arrive there as pointers, and integers as 64 bits wide.
    """

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def unwrap(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.BaseTuple):
                return list(map(unwrap, kind, cgutils.unpack_tuple(builder, value)))
            is_integer = isinstance(kind, types.Integer)
            return context.cast(builder, value, kind, types.int64 if is_integer else types.float32)

        value = emit(builder, *map(unwrap, signature.args, arguments))
        return context.get_dummy_value() if result is types.none else value

    def register(function: Function) -> Function:
        def typer(*kinds: Any) -> Any:
            return result

        vars(typer)["pysig"] = inspect.signature(function)
        extending.type_callable(function)(lambda context: typer)
        extending.lower_builtin(function, types.VarArg(types.Any))(lower)
        return function

    return register


@_emitted_by(lambda builder, x: builder.bitcast(x, _INT32), types.int32)
def to_bits(x: Scalar) -> Scalar:
    return np.float32(x).view(np.int32)


@_emitted_by(lambda builder, x: builder.bitcast(builder.trunc(x, _INT32), _FLOAT), types.float32)
def from_bits(x: Scalar) -> Scalar:
    return np.int32(x).view(np.float32)


@_emitted_by(lambda builder, a, b, c: builder.fma(a, b, c), types.float32)
def fma(a: Scalar, b: Scalar, c: Scalar) -> Scalar:
    """`a * b + c`, rounded once."""
    return np.float32(float(a) * float(b) + float(c))


def _emit_interleave(builder: Any) -> None:
    module = builder.module
    count = module.add_metadata(["llvm.loop.interleave.count", _INT32(TILE_COLUMNS // LANES)])
    hint = ir.MDValue(module, [], str(len(module.metadata)))
    hint.operands = (hint, count)
    builder.block.loop_hint = hint  # the compiler puts it on the jump back, once that exists


@_emitted_by(_emit_interleave)
def interleave() -> None:
    """End a loop's body with this to work on several vectors at once.

    LLVM does so only for short bodies, and long chains of dependent steps need it most.
    """


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _at(builder: Any, pointer: Any, offset: Any) -> Any:
    return builder.gep(pointer, [_INDEX(offset) if isinstance(offset, int) else offset])


def _load(builder: Any, pointer: Any, mask: Any = None) -> Any:
    pointer = builder.bitcast(pointer, _VECTOR.as_pointer())
    if mask is None:
        return builder.load(pointer, align=4)
    name = f"llvm.masked.load.v{LANES}f32.p0"
    return _call(builder, name, _VECTOR, pointer, _INT32(4), mask, _VECTOR(None))


def _store(builder: Any, value: Any, pointer: Any, mask: Any = None) -> None:
    pointer = builder.bitcast(pointer, _VECTOR.as_pointer())
    if mask is None:
        builder.store(value, pointer, align=4)
    else:
        name = f"llvm.masked.store.v{LANES}f32.p0"
        _call(builder, name, ir.VoidType(), value, pointer, _INT32(4), mask)


def _stream(builder: Any, value: Any, pointer: Any) -> None:
    store = builder.store(value, builder.bitcast(pointer, _VECTOR.as_pointer()), align=4 * LANES)
    store.set_metadata("nontemporal", builder.module.add_metadata([_INT32(1)]))


def _broadcast(builder: Any, value: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _INT32(0))
    return builder.shuffle_vector(vector, vector, _LANE_NUMBERS(None))


def _emit_prefetch(builder: Any, x: Any, offset: Any = 0) -> None:
    pointer = builder.bitcast(_at(builder, x, offset), cgutils.voidptr_t)
    to_read, second_level, data = _INT32(0), _INT32(2), _INT32(1)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, to_read, second_level, data)


@_emitted_by(_emit_prefetch)
def prefetch(x: Array, offset: int) -> None:
    """Start to bring an element into cache. It may lie beyond the array."""


def _emit_watch(builder: Any, x: Any) -> Any:
    if "+sse2" in _FEATURES:
        _call(builder, "llvm.x86.sse2.pause", ir.VoidType())
    return builder.load_atomic(x, "acquire", 8)


@_emitted_by(_emit_watch, types.int64)
def watch(x: Array) -> int:
    """After a short rest, the first of some int64s that another thread may be writing."""
    return int(x[0])


@_emitted_by(lambda builder, x: builder.atomic_rmw("add", x, _INDEX(1), "seq_cst"), types.int64)
def count_up(x: Array) -> int:
    """Add one to the first of some int64s, as no other thread can at once. Return the old value."""
    with _COUNTING:
        x[0] += 1
        return int(x[0]) - 1


def _unless_ragged(builder: Any, count: Any, emit: Callable[[Any], None]) -> None:
    """Emit code for a whole vector, with no mask, and again for its first `count` lanes."""
    with builder.if_else(builder.icmp_signed(">=", count, _INDEX(LANES))) as (whole, ragged):
        with whole:  # masked stores are slow on AMD
            emit(None)
        with ragged:
            limit = _broadcast(builder, builder.trunc(count, _INT32))
            emit(builder.icmp_signed("<", _LANE_NUMBERS(list(range(LANES))), limit))


def _emit_copy(builder: Any, source: Any, start: Any, target: Any, to: Any, count: Any) -> None:
    source, target = _at(builder, source, start), _at(builder, target, to)
    _unless_ragged(
        builder, count, lambda mask: _store(builder, _load(builder, source, mask), target, mask)
    )


@_emitted_by(_emit_copy)
def copy_vector(source: Array, start: int, target: Array, to: int, count: int) -> None:
    """Copy `count` elements, or `LANES` if those are fewer."""
    lanes = np.arange(min(count, LANES))
    target[to + lanes] = source[start + lanes]


def _emit_stream(builder: Any, source: Any, start: Any, target: Any, to: Any) -> None:
    _stream(builder, _load(builder, _at(builder, source, start)), _at(builder, target, to))


@_emitted_by(_emit_stream)
def stream_vector(source: Array, start: int, target: Array, to: int) -> None:
    """Copy a vector to an aligned place, past the cache.

    Other threads see it after this one's next atomic operation, such as taking the GIL.
    """
    assert target[to:].ctypes.data % (4 * LANES) == 0
    copy_vector(source, start, target, to, LANES)


# A flat array, the offset of a matrix in it, and the stride between that matrix's rows.
Rows = tuple[Array, int, int]


def _row(builder: Any, matrix: Any, index: Any) -> Any:
    data, start, stride = matrix
    return _at(builder, data, builder.add(start, builder.mul(index, stride)))


def _indices(matrix: Rows, height: int, width: int) -> Array:
    return matrix[1] + matrix[2] * np.arange(height)[:, None] + np.arange(width)


def _emit_transpose(builder: Any, source: Any, target: Any) -> None:
    rows = [_load(builder, _row(builder, source, _INDEX(row))) for row in range(LANES)]
    half = LANES // 2
    zips = [
        _LANE_NUMBERS([first + lane // 2 + lane % 2 * LANES for lane in range(LANES)])
        for first in (0, half)
    ]
    # A perfect shuffle rotates the bits of an element's position by one.
    for _ in range(half.bit_length()):
        rows = [
            builder.shuffle_vector(rows[row], rows[row + half], lanes)
            for row, lanes in product(range(half), zips)
        ]
    for row, value in enumerate(rows):
        _store(builder, value, _row(builder, target, _INDEX(row)))


@_emitted_by(_emit_transpose)
def transpose_square(source: Rows, target: Rows) -> None:
    """Copy a matrix of `LANES` by `LANES`, transposed."""
    target[0][_indices(target, LANES, LANES)] = source[0][_indices(source, LANES, LANES)].T


def _emit_tile(builder: Any, a: Any, b: Any, base: Any, out: Any, sizes: Any) -> None:
    """Branch to the smallest block of registers that holds the tile."""
    height, _, width = sizes
    for rows, vectors in product(range(2, TILE_ROWS + 1, 2), range(1, TILE_COLUMNS // LANES + 1)):
        fits = [
            builder.icmp_unsigned("<", builder.sub(_INDEX(most), size), _INDEX(step))
            for most, size, step in ((rows, height, 2), (vectors * LANES, width, LANES))
        ]
        with builder.if_then(builder.and_(*fits)):
            _emit_registers(builder, rows, vectors, a, b, base, out, sizes)


def _emit_registers(
    builder: Any, rows: int, vectors: int, a: Any, b: Any, base: Any, out: Any, sizes: Any
) -> None:
    (data, start, row_offsets, first_row, column_offsets), (height, depth, width) = a, sizes
    # A spare row repeats the last one, and stores the same values in the same place.
    numbers = [*map(_INDEX, range(rows - 1)), builder.sub(height, _INDEX(1))]
    data, row_offsets = _at(builder, data, start), _at(builder, row_offsets, first_row)
    starts = [_at(builder, data, builder.load(_at(builder, row_offsets, row))) for row in numbers]
    cells = list(product(range(rows), range(vectors)))
    sums = {cell: cgutils.alloca_once_value(builder, _VECTOR(None)) for cell in cells}

    def place(matrix: Any, row: int, vector: int) -> Any:
        return _at(builder, _row(builder, matrix, numbers[row]), vector * LANES)

    def accumulate(step: Any) -> None:
        column, right = builder.load(_at(builder, column_offsets, step)), _row(builder, b, step)
        factors = [_load(builder, _at(builder, right, each * LANES)) for each in range(vectors)]
        fused = partial(_call, builder, f"llvm.fmuladd.v{LANES}f32", _VECTOR)
        for row in range(rows):
            left = _broadcast(builder, builder.load(_at(builder, starts[row], column)))
            for vector, factor in enumerate(factors):
                total = sums[row, vector]
                builder.store(fused(left, factor, builder.load(total)), total)

    for cell in cells:
        _emit_prefetch(builder, place(out, *cell))
    # Unrolled with an exit at each step. A second loop for the rest makes LLVM spill the sums.
    unrolled = 8 if (rows, vectors * LANES) == (TILE_ROWS, TILE_COLUMNS) else 1
    rounds = builder.udiv(builder.add(depth, _INDEX(unrolled - 1)), _INDEX(unrolled))
    with cgutils.for_range(builder, rounds) as loop:
        for offset in range(unrolled):
            step = builder.add(builder.mul(loop.index, _INDEX(unrolled)), _INDEX(offset))
            with builder.if_then(builder.icmp_signed("==", step, depth), likely=False):
                loop.do_break()
            accumulate(step)

    def finish(last_mask: Any) -> None:
        masks = [None] * (vectors - 1) + [last_mask]
        totals = [
            builder.fadd(
                builder.load(sums[cell]), _load(builder, place(base, *cell), masks[cell[1]])
            )
            for cell in cells
        ]
        for cell, total in zip(cells, totals, strict=True):
            _store(builder, total, place(out, *cell), masks[cell[1]])

    _unless_ragged(builder, builder.sub(width, _INDEX((vectors - 1) * LANES)), finish)


@_emitted_by(_emit_tile)
def multiply_tile(
    a: tuple[Array, int, Array, int, Array],
    b: Rows,
    base: Rows,
    out: Rows,
    sizes: tuple[int, int, int],
) -> None:
    """`out = base + a @ b`, for up to `TILE_ROWS` by `TILE_COLUMNS` results.

    `a` is a flat array, an offset, a table of row offsets, the first row and a table of column
    offsets. The rows of `b` are read up to a whole number of vectors.
    """
    (data, start, row_offsets, first_row, column_offsets), (height, depth, width) = a, sizes
    rows, columns = row_offsets[first_row + np.arange(height)], column_offsets[np.arange(depth)]
    right = b[0][_indices(b, depth, width + -width % LANES)][:, :width]
    result = data[start + rows[:, None] + columns] @ right
    out[0][_indices(out, height, width)] = base[0][_indices(base, height, width)] + result
