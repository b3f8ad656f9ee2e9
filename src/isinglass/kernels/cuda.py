"""The heat-bath primitive as CUDA kernels. No other file compiles for the GPU.

The state is that of the CPU path, read as bytes: ``state[block, 8 i + octet]`` holds site i of
eight chains. A thread block works on one block of 64 chains at a time. Along x its threads take the
eight octets, and along y, its rows, they take sites that can be worked on side by side. A thread's
``spins`` and ``sums`` are views that start at its octet.

The noise of an update depends on the chain and on the update's number alone. So the result is
that of one site after another, however the work is spread over threads and launches.

``model`` is `System.arrays`. ``chains`` is (state, sums, streams), where ``sums[block, k]`` holds
sum_i U_ik s_i for the 64 chains. Each sum has the terms that it has on the CPU and meets no more
roundings, so `system.field_error` holds here too.

A ``tally`` is (energies, scale of s'Js/2, scale of h's). The energies are integers, so that the
order in which threads add to them changes nothing.
"""

import threading
import warnings
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numba
import numpy as np

from isinglass.core import clock
from isinglass.core.errors import TooLarge
from isinglass.core.gpu import import_cuda
from isinglass.core.jit import explain_the_wait, keep_on_disk
from isinglass.core.limits import format_bytes
from isinglass.core.types import Array
from isinglass.kernels import noise

cuda = import_cuda()

OCTETS = 8
MOST_ROWS = 32
SQUAD = 4
"""This many rows sum their dense couplings together, each over its share of the columns."""

_SURELY_FITS = 2**25
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_LAUNCHING = threading.Lock()

_device: Callable[[Callable[..., Any]], Any] = cuda.jit(device=True)


class _Absent:
    """Lets a kernel take None, so that it is compiled without the parts that a model lacks."""

    def prepare_args(self, kind: Any, value: Any, **_: Any) -> tuple[Any, Any]:
        return (numba.uint64, 0) if kind is numba.none else (kind, value)


def _kernel(sharing: int) -> Callable[[Callable[..., None]], Any]:
    """Compile with so few registers that this many thread blocks share a multiprocessor."""
    if numba.config.ENABLE_CUDASIM:
        return cuda.jit  # type: ignore[no-any-return]
    jit = cuda.jit(extensions=[_Absent()], launch_bounds=(OCTETS * MOST_ROWS, sharing))
    return lambda function: keep_on_disk(jit(function))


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


def launch(kernel: Any, blocks: int, spread: int, rows: int, *arguments: Any) -> float:
    """Run a kernel with up to ``spread`` thread blocks per block of chains. Return its seconds.

    No more thread blocks start than the GPU holds at once, so they can wait for one another.
    """
    with _LAUNCHING, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Grid size")  # a small job is not a fault
        room = _room(kernel, rows, arguments)
        began = clock.now()
        kernel[(min(blocks, room), max(1, min(spread, room // blocks))), (OCTETS, rows)](*arguments)
        cuda.synchronize()
        return clock.now() - began


def _room(kernel: Any, rows: int, arguments: Any) -> int:
    """How many thread blocks run at once. The simulator runs one after another."""
    if numba.config.ENABLE_CUDASIM:
        return 1
    return _thread_blocks(kernel, rows, tuple(map(kernel.typeof_pyval, arguments)))


@cache
def _thread_blocks(kernel: Any, rows: int, signature: Any) -> int:
    from numba.cuda.core import event

    class Explaining(event.RecordingListener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            explain_the_wait()

    clock.pause()
    try:
        with event.install_listener("numba-cuda:run_pass", Explaining()):
            return int(kernel.compile(signature).max_cooperative_grid_blocks((OCTETS, rows)))
    finally:
        clock.resume()


@_kernel(sharing=3)
def advance_levels(
    model: Any, chains: Any, schedule: Any, beta: Any, span: Any, tally: Any
) -> None:
    """`heat_bath.advance` without a dense part. The updates of one level run side by side.

    ``schedule`` is `Schedule.arrays`. ``span`` is (first level, end level, number of the first
    update of stage 0), with the levels counted through all stages. Unless the ``tally`` is None,
    it gains the changes of each stage.
    """
    base, h, sparse, _, factors = model
    sites, steps, bounds = schedule
    levels, row, rows = len(bounds) - 1, cuda.grid(2)[1], cuda.gridsize(2)[1]
    pulls, noises = cuda.local.array(8, base.dtype), cuda.local.array(8, base.dtype)
    betas, gains = cuda.local.array((2, 8), base.dtype), cuda.local.array((2, 8), np.int64)
    for block in range(cuda.blockIdx.x, len(chains[0]), cuda.gridDim.x):
        spins, sums, words = _own(chains, block)
        for stage in range(span[0] // levels, (span[1] - 1) // levels + 1):
            _load_betas(betas, beta, stage, block)
            _clear(gains)
            first_step, past = span[2] + stage * len(sites), stage * levels
            for level in range(max(span[0] - past, 0), min(span[1] - past, levels)):
                place, end = bounds[level] + row, bounds[level + 1]
                while place < end:
                    i = sites[np.uint64(place)]
                    _fill(pulls, base[i])
                    _add_neighbours(pulls, sparse, spins, i)
                    _draw(noises, words, first_step + steps[np.uint64(place)])
                    rose, fell = _decide(pulls, h[i], betas, noises, factors, spins, sums, i)
                    _gain(gains, tally, pulls, h[i], rose, fell)
                    place += rows
                if cuda.gridDim.y > 1:
                    cuda.cg.this_grid().sync()
                else:
                    cuda.syncthreads()
            _hand_in(gains, tally, stage, block)


@_kernel(sharing=2)
def advance_tiles(model: Any, chains: Any, schedule: Any, beta: Any, span: Any, tally: Any) -> None:
    """`advance_levels` with a dense part, where a level is a tile of one update for each row.

    The rows sum their couplings side by side. Then they decide in turn, and each corrects its sum
    for the flips of those before it.
    """
    base, h, _, dense, factors = model
    sites, steps, bounds = schedule
    levels, octet, row = len(bounds) - 1, cuda.threadIdx.x, cuda.threadIdx.y
    pulls, noises = cuda.local.array(8, base.dtype), cuda.local.array(8, base.dtype)
    betas, gains = cuda.local.array((2, 8), base.dtype), cuda.local.array((2, 8), np.int64)
    flips = cuda.shared.array((MOST_ROWS, 2, OCTETS), np.uint8)
    for block in range(cuda.blockIdx.x, len(chains[0]), cuda.gridDim.x):
        spins, sums, words = _own(chains, block)
        for stage in range(span[0] // levels, (span[1] - 1) // levels + 1):
            _clear(gains)
            first_step, past = span[2] + stage * len(sites), stage * levels
            for level in range(max(span[0] - past, 0), min(span[1] - past, levels)):
                first, end = bounds[level], bounds[level + 1]
                place = min(first + row, end - 1)  # a spare row copies the last, and gets no turn
                i = sites[place]
                _fill(pulls, base[i])
                _add_rows(pulls, dense, spins, sites[first:end])
                _load_betas(betas, beta, stage, block)
                _draw(noises, words, first_step + steps[place])
                field, rose, fell = h[i], np.uint8(0), np.uint8(0)
                for turn in range(end - first):
                    coupling = dense[i, sites[first + turn]]
                    if row == turn:
                        rose, fell = _decide(pulls, field, betas, noises, factors, spins, sums, i)
                        flips[turn, 0, octet], flips[turn, 1, octet] = rose, fell
                    cuda.syncthreads()
                    if row > turn:
                        _add_where(pulls, flips[turn, 0, octet], coupling)
                        _add_where(pulls, flips[turn, 1, octet], -coupling)
                _gain(gains, tally, pulls, field, rose, fell)
            _hand_in(gains, tally, stage, block)


@_kernel(sharing=2)
def measure(model: Any, chains: Any, sites: Any, tally: Any) -> None:
    """Add each chain's s'Js and h's to stage 0 of the tally. ``sites`` lists each site once."""
    base, h, sparse, dense, factors = model
    row, rows = cuda.threadIdx.y, cuda.blockDim.y
    pulls, gains = cuda.local.array(8, base.dtype), cuda.local.array((2, 8), np.int64)
    for block in range(cuda.blockIdx.x, len(chains[0]), cuda.gridDim.x):
        spins, sums, _ = _own(chains, block)
        _clear(gains)
        for first in range(cuda.blockIdx.y * rows, len(sites), cuda.gridDim.y * rows):
            tile = sites[first : first + rows]
            i = tile[min(row, len(tile) - 1)]
            up = spins[8 * i]
            _fill(pulls, base[i])
            _add_neighbours(pulls, sparse, spins, i)
            _add_rows(pulls, dense, spins, tile)
            _add_factors(pulls, factors, sums, i, up)
            if row < len(tile):
                _gain(gains, tally, pulls, h[i], up, up ^ 255)
        _hand_in(gains, tally, 0, block)


@_kernel(sharing=2)
def sum_factors(by_factor: Any, chains: Any) -> None:
    """Compute the sums afresh from (starts, sites, 2 U, minus the column sums of U) in CSC form."""
    all_down = by_factor[3]
    totals = cuda.local.array(8, all_down.dtype)
    for block in range(cuda.blockIdx.x, len(chains[0]), cuda.gridDim.x):
        spins, sums, _ = _own(chains, block)
        for k in range(cuda.grid(2)[1], len(all_down), cuda.gridsize(2)[1]):
            _fill(totals, all_down[k])
            _add_neighbours(totals, by_factor, spins, k)
            _copy(sums[k], totals)


@_kernel(sharing=2)
def flip(state: Any, lanes: Any) -> None:
    """Turn over every spin of the chains that are set in ``lanes[block, octet]``."""
    octet = cuda.threadIdx.x
    for block in range(cuda.blockIdx.x, len(state), cuda.gridDim.x):
        for i in range(cuda.grid(2)[1], state.shape[1] // 8, cuda.gridsize(2)[1]):
            state[block, 8 * i + octet] ^= lanes[block, octet]


@_device
def _own(chains: Any, block: int) -> tuple[Any, Any, Any]:
    (state, sums, streams), octet = chains, cuda.threadIdx.x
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
    if factors is not None:
        starts, columns, doubled, _ = factors
        totals = cuda.local.array(8, pulls.dtype)  # so that no load waits for a store
        for k in range(starts[i], starts[i + 1]):
            kept, amount = sums[columns[k]], doubled[k]
            _copy(totals, kept)
            _add_where(totals, rose, amount)
            _add_where(totals, fell, -amount)
            _copy(kept, totals)
    return rose, fell


@_device
def _add_neighbours(pulls: Any, sparse: Any, spins: Any, i: int) -> None:
    if sparse is not None:
        starts, columns, couplings = sparse[0], sparse[1], sparse[2]
        k, end = starts[i], starts[i + 1]
        while k < end:  # a range takes many more instructions on a GPU
            _add_where(pulls, spins[8 * columns[k]], couplings[k])
            k = np.uint32(k + 1)


@_device
def _add_rows(pulls: Any, dense: Any, spins: Any, tile: Any) -> None:
    """Add the dense pull on the site that each row has in the tile. All rows call this together.

    A row of a squad sums a share of the columns for all of the squad's sites, so that each octet
    of spins that it loads serves them all. Then the rows swap their shares.
    """
    if dense is not None:
        octet, row, last = cuda.threadIdx.x, cuda.threadIdx.y, len(tile) - 1
        member, leader = row % SQUAD, row - row % SQUAD
        shares = cuda.local.array((SQUAD, 8), pulls.dtype)
        swapped = cuda.shared.array((8, MOST_ROWS, OCTETS), pulls.dtype)
        for each in range(SQUAD):
            _fill(shares[each], 0)
        couplings = (
            dense[tile[min(leader, last)]],
            dense[tile[min(leader + 1, last)]],
            dense[tile[min(leader + 2, last)]],
            dense[tile[min(leader + 3, last)]],
        )
        j = np.int64(member)
        while j + 3 * SQUAD < len(dense):  # written out, so that the loads wait together
            _add_column(shares, couplings, spins, j)
            _add_column(shares, couplings, spins, j + SQUAD)
            _add_column(shares, couplings, spins, j + 2 * SQUAD)
            _add_column(shares, couplings, spins, j + 3 * SQUAD)
            j += 4 * SQUAD
        while j < len(dense):
            _add_column(shares, couplings, spins, j)
            j += SQUAD
        for each in range(SQUAD):
            for lane in range(8):
                swapped[lane, row, octet] = shares[each, lane]
            cuda.syncthreads()
            if member == each:
                for other in range(SQUAD):
                    for lane in range(8):
                        pulls[lane] += swapped[lane, leader + other, octet]
            cuda.syncthreads()


@_device
def _add_column(shares: Any, couplings: Any, spins: Any, j: int) -> None:
    up = spins[np.uint64(8 * j)]
    for each in range(SQUAD):
        _add_where(shares[each], up, couplings[each][np.uint64(j)])


@_device
def _add_factors(pulls: Any, factors: Any, sums: Any, i: int, up: Any) -> None:
    """Add the factors' pull with spin i taken as down, which is what ``base`` expects."""
    if factors is not None:
        starts, columns, doubled, weighted = factors
        for k in range(starts[i], starts[i + 1]):
            for lane in range(8):
                total = sums[columns[k], lane]
                if up >> lane & 1:
                    total -= doubled[k]
                pulls[lane] = cuda.fma(total, weighted[k], pulls[lane])


@_device
def _gain(gains: Any, tally: Any, pulls: Any, field: Any, plus: Any, minus: Any) -> None:
    """Add a site's scaled pull and field in the lanes ``plus``, and subtract them in ``minus``."""
    if tally is not None:
        whole_field = np.int64(field * tally[2])
        for lane in range(8):
            whole_pull = np.int64(pulls[lane] * tally[1])
            if plus >> lane & 1:
                gains[0, lane] += whole_pull
                gains[1, lane] += whole_field
            if minus >> lane & 1:
                gains[0, lane] -= whole_pull
                gains[1, lane] -= whole_field


@_device
def _hand_in(gains: Any, tally: Any, stage: int, block: int) -> None:
    if tally is not None:
        for lane in range(8):
            for part in range(2):
                if gains[part, lane]:
                    place = (stage, block, part, 8 * cuda.threadIdx.x + lane)
                    cuda.atomic.add(tally[0], place, gains[part, lane])


@_device
def _clear(gains: Any) -> None:
    _fill(gains[0], 0)
    _fill(gains[1], 0)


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
def _copy(target: Any, source: Any) -> None:
    for lane in range(8):
        target[lane] = source[lane]


@_device
def _load_betas(betas: Any, beta: Any, stage: int, block: int) -> None:
    both = beta[min(stage, beta.shape[0] - 1), min(block, beta.shape[1] - 1)]
    for part in range(2):
        _copy(betas[part], both[part, 8 * cuda.threadIdx.x :])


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
