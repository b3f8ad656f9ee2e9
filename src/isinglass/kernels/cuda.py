"""The heat-bath primitive as CUDA kernels. No other file compiles for the GPU.

The state is that of the CPU path, read as bytes: ``state[block, 8 i + octet]`` holds site i of
eight chains. A thread block works on one block of 64 chains. Along x its threads take the eight
octets, and along y, its rows, they take sites that can be worked on side by side. A thread's
``spins`` and ``sums`` are views that start at its octet.

The noise of an update depends on the chain and on the update's number alone. So the result is
that of one site after another, however the work is spread over threads and launches.

``model`` is `System.arrays`, with the parts that are absent left empty. ``chains`` is (state, sums,
streams), where ``sums[block, k]`` holds sum_i U_ik s_i for the 64 chains. Each sum has the terms
that it has on the CPU and meets no more roundings, so `system.field_error` holds here too.
"""

import threading
import warnings
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from isinglass.core.errors import TooLarge
from isinglass.core.gpu import import_cuda
from isinglass.core.limits import format_bytes
from isinglass.core.types import Array
from isinglass.kernels import noise

cuda = import_cuda()

OCTETS = 8
MOST_ROWS = 32
"""256 threads fit a thread block whatever number of registers the compiler gives to each."""

_SURELY_FITS = 2**25
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_LAUNCHING = threading.Lock()

_kernel: Callable[[Callable[..., None]], Any] = cuda.jit
_device: Callable[[Callable[..., Any]], Any] = cuda.jit(device=True)
synchronize: Callable[[], None] = cuda.synchronize


def upload(data: Any) -> Any:
    """Copy an array, or nested tuples of arrays, to the GPU. An empty axis gets one zero."""
    if isinstance(data, tuple):
        return tuple(map(upload, data))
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
    """Copy an array back, once the kernels before it have finished."""
    return np.asarray(array.copy_to_host())


def launch(kernel: Any, blocks: int, spread: int, rows: int, *arguments: Any) -> None:
    """Start a kernel with ``spread`` thread blocks for each block of chains."""
    with _LAUNCHING, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Grid size")  # a small job is not a fault
        kernel[(blocks, spread), (OCTETS, rows)](*arguments)


@_kernel
def advance_levels(model: Any, chains: Any, schedule: Any, beta: Any, span: Any) -> None:
    """`heat_bath.advance` without a dense part. The updates of one level run side by side.

    ``schedule`` is `Schedule.arrays`. ``span`` is (first level, end level, first stage, end stage,
    the number of the first update of the first stage). Thread blocks cannot wait for one another,
    so several of them share a block of chains only in a launch of one level and one stage.
    """
    base, h, sparse, _, factors = model
    sites, steps, bounds = schedule
    block, octet = cuda.blockIdx.x, cuda.threadIdx.x
    row, rows = cuda.grid(2)[1], cuda.gridsize(2)[1]
    spins, sums, words = _own(chains, block, octet)
    pulls, noises = cuda.local.array(8, base.dtype), cuda.local.array(8, base.dtype)
    betas = cuda.local.array((2, 8), base.dtype)
    for stage in range(span[2], span[3]):
        _load_betas(betas, beta, stage, block, octet)
        first_step = span[4] + (stage - span[2]) * len(sites)
        for level in range(span[0], span[1]):
            for place in range(bounds[level] + row, bounds[level + 1], rows):
                i = sites[place]
                _fill(pulls, base[i])
                _add_neighbours(pulls, sparse, spins, i)
                _draw(noises, words, first_step + steps[place])
                _decide(pulls, h[i], betas, noises, factors, spins, sums, i)
            cuda.syncthreads()


@_kernel
def advance_tiles(model: Any, chains: Any, schedule: Any, beta: Any, span: Any) -> None:
    """`advance_levels` with a dense part, where a level is a tile of one update for each row.

    The rows sum their couplings side by side. Then they decide in turn, and each corrects its sum
    for the flips of those before it.
    """
    base, h, _, dense, factors = model
    sites, steps, bounds = schedule
    block, octet, row = cuda.blockIdx.x, cuda.threadIdx.x, cuda.threadIdx.y
    spins, sums, words = _own(chains, block, octet)
    pulls, noises = cuda.local.array(8, base.dtype), cuda.local.array(8, base.dtype)
    betas = cuda.local.array((2, 8), base.dtype)
    flips = cuda.shared.array((MOST_ROWS, 2, OCTETS), np.uint8)
    for stage in range(span[2], span[3]):
        _load_betas(betas, beta, stage, block, octet)
        first_step = span[4] + (stage - span[2]) * len(sites)
        for level in range(span[0], span[1]):
            first, end = bounds[level], bounds[level + 1]
            place = min(first + row, end - 1)  # a spare row copies the last, and gets no turn
            i = sites[place]
            _fill(pulls, base[i])
            _add_row(pulls, dense[i], spins)
            _draw(noises, words, first_step + steps[place])
            cuda.syncthreads()
            for turn in range(end - first):
                if row == turn:
                    rose, fell = _decide(pulls, h[i], betas, noises, factors, spins, sums, i)
                    flips[turn, 0, octet], flips[turn, 1, octet] = rose, fell
                cuda.syncthreads()
                if row > turn:
                    coupling = dense[i, sites[first + turn]]
                    _add_where(pulls, flips[turn, 0, octet], coupling)
                    _add_where(pulls, flips[turn, 1, octet], -coupling)


@_kernel
def measure(model: Any, chains: Any, scales: Any, energies: Any, stage: int) -> None:
    """Add each chain's s'Js/2 and h's, times ``scales``, to ``energies[stage, block]``.

    They are integers there, so that the order in which threads add them changes nothing.
    """
    base, h, sparse, dense, factors = model
    block, octet = cuda.blockIdx.x, cuda.threadIdx.x
    spins, sums, _ = _own(chains, block, octet)
    pulls = cuda.local.array(8, base.dtype)
    pairs, fields = cuda.local.array(8, np.float64), cuda.local.array(8, np.float64)
    _fill(pairs, 0.0)
    _fill(fields, 0.0)
    for i in range(cuda.grid(2)[1], len(base), cuda.gridsize(2)[1]):
        up = spins[8 * i]
        _fill(pulls, base[i])
        _add_neighbours(pulls, sparse, spins, i)
        if len(dense) == len(base):
            _add_row(pulls, dense[i], spins)
        _add_factors(pulls, factors, sums, i, up)
        for lane in range(8):
            sign = 1.0 if up >> lane & 1 else -1.0
            pairs[lane] += sign * np.float64(pulls[lane])
            fields[lane] += sign * np.float64(h[i])
    for lane in range(8):
        chain = 8 * octet + lane
        cuda.atomic.add(energies, (stage, block, 0, chain), np.int64(pairs[lane] / 2 * scales[0]))
        cuda.atomic.add(energies, (stage, block, 1, chain), np.int64(fields[lane] * scales[1]))


@_kernel
def sum_factors(by_factor: Any, chains: Any) -> None:
    """Compute the sums afresh from (starts, sites, 2 U, minus the column sums of U) in CSC form."""
    all_down = by_factor[3]
    block, octet = cuda.blockIdx.x, cuda.threadIdx.x
    spins, sums, _ = _own(chains, block, octet)
    totals = cuda.local.array(8, all_down.dtype)
    for k in range(cuda.grid(2)[1], len(all_down), cuda.gridsize(2)[1]):
        _fill(totals, all_down[k])
        _add_neighbours(totals, by_factor, spins, k)
        for lane in range(8):
            sums[k, lane] = totals[lane]


@_kernel
def flip(state: Any, lanes: Any) -> None:
    """Turn over every spin of the chains that are set in ``lanes[block, octet]``."""
    block, octet = cuda.blockIdx.x, cuda.threadIdx.x
    for i in range(cuda.grid(2)[1], state.shape[1] // 8, cuda.gridsize(2)[1]):
        state[block, 8 * i + octet] ^= lanes[block, octet]


@_device
def _own(chains: Any, block: int, octet: int) -> tuple[Any, Any, Any]:
    state, sums, streams = chains
    return state[block, octet:], sums[block, :, 8 * octet :], streams[block, octet:]


@_device
def _decide(
    pulls: Any, field: Any, betas: Any, noises: Any, factors: Any, spins: Any, sums: Any, i: int
) -> tuple[Any, Any]:
    """Finish the pulls and set site i of eight chains. Return those that rose and that fell."""
    old, new = spins[8 * i], 0
    _add_factors(pulls, factors, sums, i, old)
    for lane in range(8):
        if cuda.fma(betas[0, lane], pulls[lane], betas[1, lane] * field) > noises[lane]:
            new |= 1 << lane
    spins[8 * i] = new
    rose, fell = np.uint8(new & (old ^ new)), np.uint8(old & (old ^ new))
    starts, columns, doubled, _ = factors
    for k in range(starts[i], starts[i + 1]):
        _add_where(sums[columns[k]], rose, doubled[k])
        _add_where(sums[columns[k]], fell, -doubled[k])
    return rose, fell


@_device
def _add_neighbours(pulls: Any, sparse: Any, spins: Any, i: int) -> None:
    starts, columns, couplings = sparse[0], sparse[1], sparse[2]
    k, end = starts[i], starts[i + 1]
    while k < end:  # a range takes many more instructions on a GPU
        _add_where(pulls, spins[8 * columns[k]], couplings[k])
        k = np.uint32(k + 1)


@_device
def _add_row(pulls: Any, couplings: Any, spins: Any) -> None:
    j = 0
    while j < len(couplings):
        _add_where(pulls, spins[np.uint64(8 * j)], couplings[np.uint64(j)])
        j += 1


@_device
def _add_factors(pulls: Any, factors: Any, sums: Any, i: int, up: Any) -> None:
    """Add the factors' pull with spin i taken as down, which is what ``base`` expects."""
    starts, columns, doubled, weighted = factors
    for k in range(starts[i], starts[i + 1]):
        for lane in range(8):
            total = sums[columns[k], lane]
            if up >> lane & 1:
                total -= doubled[k]
            pulls[lane] = cuda.fma(total, weighted[k], pulls[lane])


@_device
def _add_where(totals: Any, lanes: Any, amount: Any) -> None:
    for lane in range(8):
        if lanes >> lane & 1:
            totals[lane] += amount


@_device
def _fill(totals: Any, value: Any) -> None:
    for lane in range(8):
        totals[lane] = value


@_device
def _load_betas(betas: Any, beta: Any, stage: int, block: int, octet: int) -> None:
    both = beta[min(stage, beta.shape[0] - 1), min(block, beta.shape[1] - 1)]
    for lane in range(8):
        betas[0, lane], betas[1, lane] = both[0, 8 * octet + lane], both[1, 8 * octet + lane]


@_device
def _draw(noises: Any, words: Any, step: int) -> None:
    """The noise of one update of eight chains.

    The octet's four words of the block's stream are the seeds of four SplitMix64 sequences. Their
    entries number ``step`` start the xoshiro256++ generator that serves this update.
    """
    jump = np.uint64(step) * _GOLDEN
    stream = (
        _mix(words[0] + jump),
        _mix(words[OCTETS] + jump),
        _mix(words[2 * OCTETS] + jump),
        _mix(words[3 * OCTETS] + jump),
    )
    for pair in range(4):
        word, stream = _xoshiro(stream)
        if noises.itemsize == 4:
            noises[2 * pair] = _single_noise(np.int32(word))
            noises[2 * pair + 1] = _single_noise(np.int32(word >> 32))
        else:
            noises[2 * pair] = _double_noise(np.int64(word))
            word, stream = _xoshiro(stream)
            noises[2 * pair + 1] = _double_noise(np.int64(word))


@_device
def _mix(word: Any) -> Any:
    word = (word ^ (word >> 30)) * _MIXERS[0]
    word = (word ^ (word >> 27)) * _MIXERS[1]
    return word ^ (word >> 31)


def _shared(function: Any, **replaced: Any) -> Any:
    """Compile the source of a function in `noise` for the GPU, with some of its names replaced."""
    source = function.py_func
    return _device(FunctionType(source.__code__, source.__globals__ | replaced))


def _scalar_noise(real: Any, integer: Any) -> Any:
    double = real is np.float64
    operations = {
        "_real": _device(lambda constant: real(constant)),
        "is_double": _device(lambda bits: double),
        "bits_of": _device(lambda value: real(value).view(integer)),
        "from_bits": _device(lambda bits: integer(bits).view(real)),
        "to_float": _device(lambda bits: real(integer(bits))),
        "fma": _device(lambda a, b, c: cuda.fma(real(a), real(b), real(c))),
    }
    uniform_from = _shared(noise.uniform_from, **operations)
    return _shared(noise.noise_from, uniform_from=uniform_from, **operations)


_xoshiro = _shared(noise.xoshiro)
_single_noise = _scalar_noise(np.float32, np.int32)
_double_noise = _scalar_noise(np.float64, np.int64)
