"""The heat-bath primitive as CUDA kernels.

The state is that of the CPU path, read as bytes: ``state[block, 8 i + octet]`` holds site i of
eight chains. A thread block works on one block of 64 chains at a time. Along x its threads take the
eight octets, and along y, its rows, they take sites that can be worked on side by side. A thread's
``spins`` and ``sums`` are views that start at its octet.

The noise of an update depends on the chain and on the update's number alone. So the result is
that of one site after another, however the work is spread over threads and launches.

``model`` is `System.arrays`. ``chains`` is (state, sums, streams, arrivals). ``sums[block, k]``
holds sum_i U_ik s_i for the 64 chains. Each sum has the terms that it has on the CPU, and
`system.field_error` counts its roundings.

A ``tally`` is (energies, scale of s'Js/2, scale of h's). The energies are integers, so that the
order in which threads add to them changes nothing.
"""

from typing import Any

import numpy as np

from isinglass.kernels.cuda.decision import coins_for, goes_up
from isinglass.kernels.cuda.device import MOST_ROWS, OCTETS, cuda, device_function, kernel

SQUAD = 4
"""This many rows sum their dense couplings together, each over its share of the columns."""


def _advance_levels(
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
    pulls = cuda.local.array(8, base.dtype)
    betas, gains = cuda.local.array((2, 8), base.dtype), cuda.local.array((2, 8), np.int64)
    for block in range(cuda.blockIdx.x, len(chains[0]), cuda.gridDim.x):
        spins, sums, words = _own(chains, block)
        for stage in range(span[0] // levels, (span[1] - 1) // levels + 1):
            _load_betas(betas, beta, stage, block)
            _clear(gains)
            first_step, past = span[2] + stage * len(sites), stage * levels
            for level in range(max(span[0] - past, 0), min(span[1] - past, levels)):
                place, last = np.uint32(bounds[level] + row), np.uint32(bounds[level + 1] - 1)
                i = sites[min(place, last)]
                entries = _row(sparse, i)
                while place <= last:
                    step, field = first_step + steps[place], h[i]
                    place = np.uint32(place + rows)
                    coming = sites[min(place, last)]
                    _fill(pulls, base[i])
                    _add_neighbours(pulls, sparse, spins, entries)
                    entries = _row(sparse, coming)  # these loads wait while the spin is decided
                    coins = coins_for(words, step)
                    rose, fell = _decide(pulls, field, betas, coins, factors, spins, sums, i)
                    _gain(gains, tally, pulls, field, rose, fell)
                    i = coming
                _wait_for_all(chains[3], block)
            _hand_in(gains, tally, stage, block)


advance_levels = kernel(sharing=2)(_advance_levels)
advance_levels_lean = kernel(sharing=4)(_advance_levels)
"""For single precision and no tally, which needs half the registers."""


@kernel(sharing=2)
def advance_tiles(model: Any, chains: Any, schedule: Any, beta: Any, span: Any, tally: Any) -> None:
    """`advance_levels` with a dense part, where a level is a tile of one update for each row.

    The rows sum their couplings side by side. Then they decide in turn, and each corrects its sum
    for the flips of those before it.
    """
    base, h, _, dense, factors = model
    sites, steps, bounds = schedule
    levels, octet, row = len(bounds) - 1, cuda.threadIdx.x, cuda.threadIdx.y
    pulls = cuda.local.array(8, base.dtype)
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
                coins = coins_for(words, first_step + steps[place])
                field, rose, fell = h[i], np.uint8(0), np.uint8(0)
                for turn in range(end - first):
                    coupling = dense[i, sites[first + turn]]
                    if row == turn:
                        rose, fell = _decide(pulls, field, betas, coins, factors, spins, sums, i)
                        flips[turn, 0, octet], flips[turn, 1, octet] = rose, fell
                    cuda.syncthreads()
                    if row > turn:
                        _add_where(pulls, flips[turn, 0, octet], coupling)
                        _add_where(pulls, flips[turn, 1, octet], -coupling)
                _gain(gains, tally, pulls, field, rose, fell)
            _hand_in(gains, tally, stage, block)


@kernel(sharing=2)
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
            _add_neighbours(pulls, sparse, spins, _row(sparse, i))
            _add_rows(pulls, dense, spins, tile)
            _add_factors(pulls, factors, sums, i, up)
            if row < len(tile):
                _gain(gains, tally, pulls, h[i], up, up ^ 255)
        _hand_in(gains, tally, 0, block)


@kernel(sharing=2)
def sum_factors(by_factor: Any, chains: Any) -> None:
    """Compute the sums afresh from (starts, sites, 2 U, minus the column sums of U) in CSC form."""
    all_down = by_factor[3]
    totals = cuda.local.array(8, all_down.dtype)
    for block in range(cuda.blockIdx.x, len(chains[0]), cuda.gridDim.x):
        spins, sums, _ = _own(chains, block)
        for k in range(cuda.grid(2)[1], len(all_down), cuda.gridsize(2)[1]):
            _fill(totals, all_down[k])
            _add_neighbours(totals, by_factor, spins, _row(by_factor, k))
            _copy(sums[k], totals)


@kernel(sharing=2)
def flip(state: Any, lanes: Any) -> None:
    """Turn over every spin of the chains that are set in ``lanes[block, octet]``."""
    octet = cuda.threadIdx.x
    for block in range(cuda.blockIdx.x, len(state), cuda.gridDim.x):
        for i in range(cuda.grid(2)[1], state.shape[1] // 8, cuda.gridsize(2)[1]):
            state[block, 8 * i + octet] ^= lanes[block, octet]


@device_function
def _wait_for_all(arrivals: Any, block: int) -> None:
    """A barrier for the threads on one block of chains. Their arrivals add up to the top bit.

    CUDA's own holds up the whole grid, and linking it in makes all loads dearer.
    """
    cuda.syncthreads()
    if cuda.gridDim.y > 1:
        if cuda.threadIdx.x == 0 and cuda.threadIdx.y == 0:
            share = 1 if cuda.blockIdx.y else 2**31 + 1 - cuda.gridDim.y
            cuda.threadfence()
            before = cuda.atomic.add(arrivals, block, np.uint32(share))
            while not (cuda.atomic.add(arrivals, block, np.uint32(0)) ^ before) >> 31:
                pass
            cuda.threadfence()
        cuda.syncthreads()


@device_function
def _own(chains: Any, block: int) -> tuple[Any, Any, Any]:
    (state, sums, streams, _), octet = chains, cuda.threadIdx.x
    return state[block, octet:], sums[block, :, 8 * octet :], streams[block, octet:]


@device_function
def _decide(
    pulls: Any, field: Any, betas: Any, coins: Any, factors: Any, spins: Any, sums: Any, i: int
) -> tuple[Any, Any]:
    """Finish the pulls and set site i of eight chains. Return those that rose and that fell."""
    old, fields = spins[8 * i], cuda.local.array(8, pulls.dtype)
    _add_factors(pulls, factors, sums, i, old)
    for lane in range(8):
        fields[lane] = cuda.fma(betas[0, lane], pulls[lane], betas[1, lane] * field)
    spins[8 * i] = new = goes_up(fields, coins)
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


@device_function
def _add_neighbours(pulls: Any, sparse: Any, spins: Any, row: Any) -> None:
    if sparse is not None:
        k, left = np.int64(row[0]), np.int32(row[1] - row[0])
        while left >= 4:
            _add_entries(pulls, sparse, spins, k, 4)
            k, left = k + 4, np.int32(left - 4)
        if left & 2:
            _add_entries(pulls, sparse, spins, k, 2)
        if left & 1:
            _add_entries(pulls, sparse, spins, k + (left & 2), 1)


@device_function
def _add_entries(pulls: Any, sparse: Any, spins: Any, first: int, count: int) -> None:
    """Given a constant count, this has no branch, and so its loads wait together."""
    for k in range(count):
        entry = np.uint64(first + k)
        _add_where(pulls, spins[8 * sparse[1][entry]], sparse[2][entry])


@device_function
def _row(sparse: Any, i: int) -> tuple[Any, Any]:
    """Where a site's entries start and end."""
    if sparse is None:
        return np.uint32(0), np.uint32(0)
    return sparse[0][i], sparse[0][i + 1]


@device_function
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


@device_function
def _add_column(shares: Any, couplings: Any, spins: Any, j: int) -> None:
    up = spins[np.uint64(8 * j)]
    for each in range(SQUAD):
        _add_where(shares[each], up, couplings[each][np.uint64(j)])


@device_function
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


@device_function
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


@device_function
def _hand_in(gains: Any, tally: Any, stage: int, block: int) -> None:
    if tally is not None:
        for lane in range(8):
            for part in range(2):
                if gains[part, lane]:
                    place = (stage, block, part, 8 * cuda.threadIdx.x + lane)
                    cuda.atomic.add(tally[0], place, gains[part, lane])


@device_function
def _clear(gains: Any) -> None:
    _fill(gains[0], 0)
    _fill(gains[1], 0)


@device_function
def _add_where(totals: Any, lanes: Any, amount: Any) -> None:
    for lane in range(8):
        if lanes >> lane & 1:
            totals[lane] += amount


@device_function
def _fill(totals: Any, value: Any) -> None:
    for lane in range(8):
        totals[lane] = value


@device_function
def _copy(target: Any, source: Any) -> None:
    for lane in range(8):
        target[lane] = source[lane]


@device_function
def _load_betas(betas: Any, beta: Any, stage: int, block: int) -> None:
    both = beta[min(stage, beta.shape[0] - 1), min(block, beta.shape[1] - 1)]
    for part in range(2):
        _copy(betas[part], both[part, 8 * cuda.threadIdx.x :])
