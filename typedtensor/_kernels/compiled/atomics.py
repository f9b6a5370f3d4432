"""Operations on int64s that other threads use at the same time, and handing them a task."""

import inspect
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, Final

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.compiled.emitting import (
    FEATURES,
    INDEX,
    INT32,
    at,
    call,
    cgutils,
    emitted_by,
    ir,
    lowered_by,
    types,
)

# What stands for the processor's lock and for addresses, where these run as plain Python.
_LOCK: Final = threading.Lock()
_RUNNING: Final[dict[int, Any]] = {}

# A task takes the address of its arguments and the number of a part, and says whether it failed.
_TASK: Final = ir.FunctionType(INDEX, [INDEX, INDEX])


@emitted_by(lambda builder, x, i: builder.load_atomic(at(builder, x, i), "acquire", 8), types.int64)
def load(x: Array, index: int) -> int:
    return int(x[index])


def _modify(operation: str) -> Callable[..., Any]:
    return lambda builder, x, i, value: builder.atomic_rmw(
        operation, at(builder, x, i), value, "seq_cst"
    )


@emitted_by(_modify("add"), types.int64)
def fetch_add(x: Array, index: int, step: int) -> int:
    """Add to an element, and return what it was."""
    with _LOCK:
        x[index] += step
        return int(x[index]) - step


@emitted_by(_modify("xchg"), types.int64)
def swap(x: Array, index: int, value: int) -> int:
    """Set an element, and return what it was."""
    with _LOCK:
        before, x[index] = int(x[index]), value
        return before


def _emit_pause(builder: Any) -> None:
    if "+sse2" in FEATURES:
        call(builder, "llvm.x86.sse2.pause", ir.VoidType())


@emitted_by(_emit_pause)
def pause() -> None:
    """Rest for some nanoseconds, between looks at what another thread will write."""


def _emit_give_way(builder: Any) -> None:
    if os.name == "posix":
        call(builder, "sched_yield", INT32)


@emitted_by(_emit_give_way)
def give_way() -> None:
    """Offer this CPU to a thread that has none."""
    time.sleep(0)


def _lower_addresses(context: Any, builder: Any, *_: Any) -> Any:
    """Put the loop's arguments on its stack, and write a `_TASK` that calls it with those."""
    loop, kinds, convention = builder.function, context.fndesc.argtypes, context.call_conv
    arguments = cgutils.make_anonymous_struct(
        builder, convention.decode_arguments(builder, kinds, loop)
    )
    stored = cgutils.alloca_once_value(builder, arguments)

    task = ir.Function(builder.module, _TASK, builder.module.get_unique_name("typedtensor_task"))
    task.linkage = "internal"
    inner, (address, part) = ir.IRBuilder(task.append_basic_block()), task.args
    team, *rest = cgutils.unpack_tuple(inner, inner.load(inner.inttoptr(address, stored.type)))
    again = [inner.insert_value(team, part, 0), *rest]
    status, _ = convention.call_function(inner, loop, types.none, kinds, again, ("noinline",))
    inner.ret(inner.zext(status.is_error, INDEX))
    return cgutils.pack_array(builder, [builder.ptrtoint(each, INDEX) for each in (task, stored)])


@lowered_by(_lower_addresses, types.UniTuple(types.int64, 2))
def addresses() -> tuple[int, int]:
    """Where other threads find the running loop and its arguments, until it returns.

    Only a `template` that the loop calls may ask. The loop's first parameter is a `Team`.
    """
    frame = sys._getframe(2)
    names, _, _, values = inspect.getargvalues(frame)
    key = threading.get_ident()
    _RUNNING[key] = frame.f_globals[frame.f_code.co_name], [values[name] for name in names]
    return key, key


def _emit_run(builder: Any, task: Any, arguments: Any, part: Any) -> Any:
    return builder.call(builder.inttoptr(task, _TASK.as_pointer()), [arguments, part])


@emitted_by(_emit_run, types.int64)
def run(task: int, arguments: int, part: int) -> int:
    """Call the loop at these `addresses` again, for one part. Return 1 if it raised, or else 0."""
    loop, (team, *rest) = _RUNNING[task]
    try:
        loop((part, *team[1:]), *rest)
    except MemoryError:
        return 1
    return 0
