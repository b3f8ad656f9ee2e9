"""All that is asked of numba-cuda: to compile, to copy and to launch."""

import threading
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir

from isinglass.core import clock
from isinglass.core.errors import TooLarge
from isinglass.core.gpu import import_cuda
from isinglass.core.jit import explain_the_wait, keep_on_disk
from isinglass.core.limits import format_bytes
from isinglass.core.types import Array

cuda = import_cuda()

OCTETS, MOST_ROWS = 8, 32
"""The shape of the largest thread block."""

_SURELY_FITS = 2**25
_LAUNCHING = threading.Lock()

device_function: Callable[[Callable[..., Any]], Any] = cuda.jit(device=True)


class _Absent:
    """Lets a kernel take None, so that it is compiled without the parts that a model lacks."""

    def prepare_args(self, kind: Any, value: Any, **_: Any) -> tuple[Any, Any]:
        return (numba.uint64, 0) if kind is numba.none else (kind, value)


def kernel(sharing: int) -> Callable[[Callable[..., None]], Any]:
    """Compile with so few registers that this many thread blocks share a multiprocessor."""
    if numba.config.ENABLE_CUDASIM:
        return cuda.jit  # type: ignore[no-any-return]
    jit = cuda.jit(extensions=[_Absent()], launch_bounds=(OCTETS * MOST_ROWS, sharing))
    return lambda function: keep_on_disk(jit(function))


def instruction(ptx: str, signature: Any, meaning: Callable[..., Any]) -> Any:
    """A function that is one PTX instruction. The simulator takes its meaning."""
    if numba.config.ENABLE_CUDASIM:
        return meaning
    from numba.cuda.extending import intrinsic

    registers = {numba.float32: "f", numba.float64: "d", numba.uint32: "r", numba.uint64: "l"}
    kinds = [signature.return_type, *signature.args]

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        result, *given = map(context.get_value_type, kinds)
        constraints = "=" + ",".join(registers[kind] for kind in kinds)
        return builder.asm(ir.FunctionType(result, given), ptx, constraints, values, False)

    typers = (
        lambda _, a: (signature, generate),
        lambda _, a, b: (signature, generate),
        lambda _, a, b, c: (signature, generate),
    )
    return intrinsic(typers[len(signature.args) - 1])


def upload(data: Any) -> Any:
    """Copy an array, or nested tuples of arrays, to the GPU. An empty axis gets one zero."""
    if data is None or isinstance(data, tuple):
        return data and tuple(map(upload, data))
    if data.nbytes > _SURELY_FITS:
        free = cuda.current_context().get_memory_info().free
        if data.nbytes > free:
            raise TooLarge(
                f"the run needs another {format_bytes(data.nbytes)} of GPU memory, and "
                f"{format_bytes(free)} is free"
            )
    filled = data if data.size else np.zeros(np.maximum(data.shape, 1), data.dtype)
    # The layout is part of a kernel's type, so give even an axis of length 1 its usual stride.
    return cuda.to_device(np.require(filled.ravel(), requirements="W").reshape(filled.shape))


def download(array: Any) -> Array:
    return np.asarray(array.copy_to_host())


def launch(compiled: Any, blocks: int, spread: int, rows: int, *arguments: Any) -> float:
    """Run a kernel with up to ``spread`` thread blocks per block of chains. Return its seconds.

    No more thread blocks start than the GPU holds at once, so they can wait for one another.
    """
    with _LAUNCHING, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Grid size")  # a small job is not a fault
        room = _room(compiled, rows, arguments)
        began = clock.now()
        grid = min(blocks, room), max(1, min(spread, room // blocks))
        compiled[grid, (OCTETS, rows)](*arguments)
        cuda.synchronize()
        return clock.now() - began


def _room(compiled: Any, rows: int, arguments: Any) -> int:
    """How many thread blocks run at once. The simulator runs one after another."""
    if numba.config.ENABLE_CUDASIM:
        return 1
    return _thread_blocks(compiled, rows, tuple(map(compiled.typeof_pyval, arguments)))


@cache
def _thread_blocks(compiled: Any, rows: int, signature: Any) -> int:
    from numba.cuda.core import event

    class Explaining(event.RecordingListener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            explain_the_wait()

    clock.pause()
    try:
        with event.install_listener("numba-cuda:run_pass", Explaining()):
            version = compiled.compile(signature)
    finally:
        clock.resume()
    version.cooperative = True  # the driver then starts all thread blocks together, or refuses
    return int(version.max_cooperative_grid_blocks((OCTETS, rows)))
