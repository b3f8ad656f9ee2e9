"""The one primitive: advance blocks of chains over a sequence of sites, each at its own beta.

A block is 64 chains, and a site's 64 spins are one uint64. Numba compiles a version for each
precision and for each choice of the parts that are None; `System` describes the arrays.
"""

from typing import Any

import numpy as np

from isinglass.core.jit import inline, tight_kernel
from isinglass.core.types import Array
from isinglass.kernels.bits import LANES
from isinglass.kernels.noise import close_stream, draw_noise, open_stream
from isinglass.kernels.vector import as_double, fma, load, prefetch, splat, store, where

DENSE_ROWS = 4
"""Rows of a dense J that are summed together, so that they share each load of a spin."""
_FAR = 2**16
"""From this many spins on, the state and the couplings are not in the fast caches."""
FLUSH = 256
"""Changes of energy move to a double-precision total after this many updates."""


@tight_kernel
def advance(
    base: Array,
    h: Array,
    sparse: Any,
    dense: Any,
    factors: Any,
    state: Array,
    streams: Array,
    scratch: Array,
    sites: Array,
    beta: Array,
    stages: int,
    changes: Any,
) -> None:
    """Pass ``stages`` times over the sites, setting s_i = +1 with probability sigmoid(2 f_i).

        f_i = beta[stage, block, 0] sum_{j != i} J_ij s_j + beta[stage, block, 1] h_i

    ``beta`` has 64 lanes on its last axis; a first or second axis of length 1 is repeated.
    Unless it is None, ``changes[stage, block]`` gains each chain's change of s'Js/2 and of h's.
    ``scratch`` has 64 entries for each factor and for each of `DENSE_ROWS`.
    """
    zero = splat(base.dtype.type(0))
    pending, sums = scratch[:DENSE_ROWS], scratch[DENSE_ROWS:]
    for block in range(len(state)):
        spins = state[block]
        stream = open_stream(streams[block])
        if factors is not None:
            _sum_factors(factors, spins, sums)
        for stage in range(stages):
            betas = beta[min(stage, beta.shape[0] - 1), min(block, beta.shape[1] - 1)]
            for first in range(0, len(sites), FLUSH):
                pair_change = field_change = zero
                for step in range(first, min(first + FLUSH, len(sites))):
                    i = sites[np.uint64(step)]
                    old = spins[i]
                    pull = splat(base[i])
                    if sparse is not None:
                        if len(base) >= _FAR:
                            _fetch_ahead(sparse, base, h, spins, sites, step)
                        pull = _add_neighbours(pull, sparse, spins, i)
                    if dense is not None:
                        if step % DENSE_ROWS == 0:
                            _sum_rows(dense, spins, sites, step, pending)
                        pull += load(pending, step % DENSE_ROWS * LANES)
                    if factors is not None:
                        _shift_factors(factors, sums, i, old, -1)
                        pull = _add_factors(pull, factors, sums, i)

                    noise, stream = draw_noise(stream, zero)
                    new = fma(load(betas, 0), pull, load(betas, LANES) * h[i]) > noise
                    spins[i] = new

                    if dense is not None:
                        _correct_rows(dense, sites, step, old, new, pending)
                    if factors is not None:
                        _shift_factors(factors, sums, i, new, 1)
                    if changes is not None:
                        pair_change = _add_flips(pair_change, pull, old, new)
                        field_change = _add_flips(field_change, splat(h[i]), old, new)
                if changes is not None:
                    _accumulate(changes[stage, block], pair_change * 2, field_change * 2)
        close_stream(streams[block], stream)


@tight_kernel
def measure(
    base: Array,
    h: Array,
    sparse: Any,
    dense: Any,
    factors: Any,
    state: Array,
    scratch: Array,
    sites: Array,
    energies: Array,
) -> None:
    """Add the sites' share of each chain's s'Js/2 (no diagonal) and h's to ``energies[block]``."""
    pending, sums = scratch[:DENSE_ROWS], scratch[DENSE_ROWS:]
    for block in range(len(state)):
        spins = state[block]
        if factors is not None:
            _sum_factors(factors, spins, sums)
        for step in range(len(sites)):
            i = sites[step]
            pull, field = splat(base[i]), splat(h[i])
            if sparse is not None:
                pull = _add_neighbours(pull, sparse, spins, i)
            if dense is not None:
                if step % DENSE_ROWS == 0:
                    _sum_rows(dense, spins, sites, step, pending)
                pull += load(pending, step % DENSE_ROWS * LANES)
            if factors is not None:
                _shift_factors(factors, sums, i, spins[i], -1)
                pull = _add_factors(pull, factors, sums, i)
                _shift_factors(factors, sums, i, spins[i], 1)
            sign = where(spins[i], splat(base.dtype.type(1)), -1)
            _accumulate(energies[block], sign * pull * 0.5, sign * field)


@inline
def _add_neighbours(pull: Any, sparse: Any, spins: Array, i: Any) -> Any:
    starts, columns, couplings = sparse
    for k in range(starts[i], starts[i + 1]):
        pull = where(spins[columns[k]], pull + couplings[k], pull)
    return pull


@inline
def _fetch_ahead(sparse: Any, base: Array, h: Array, spins: Array, sites: Array, step: int) -> None:
    """Fetch what later steps will read, in the order in which their addresses become known."""
    starts, columns, couplings = sparse
    if step + 24 < len(sites):
        i = sites[np.uint64(step + 24)]
        prefetch(starts, i)
        i = sites[np.uint64(step + 16)]
        for k in (starts[i], starts[i + 1]):
            prefetch(columns, k)
            prefetch(couplings, k)
        prefetch(base, i)
        prefetch(h, i)
        prefetch(spins, i)
        i = sites[np.uint64(step + 8)]
        for k in range(starts[i], starts[i + 1]):
            prefetch(spins, columns[k])


@inline
def _sum_rows(dense: Array, spins: Array, sites: Array, step: int, pending: Array) -> None:
    """Put sum_j 2 J_ij x_j for the next `DENSE_ROWS` sites into ``pending``."""
    last = len(sites) - 1
    a, b = dense[sites[step]], dense[sites[min(step + 1, last)]]
    c, d = dense[sites[min(step + 2, last)]], dense[sites[min(step + 3, last)]]
    # Half of the rows are multiplied by a 1 that the compiler cannot see through. That gives
    # work to the multiply-add units, which some processors have beside their adders.
    one = splat(dense[0, 0] + dense.dtype.type(1))
    sum_a = sum_b = sum_c = sum_d = splat(dense.dtype.type(0))
    for j in range(len(spins)):
        up = spins[j]
        sum_a = where(up, sum_a + a[j], sum_a)
        sum_b = where(up, fma(one, b[j], sum_b), sum_b)
        sum_c = where(up, sum_c + c[j], sum_c)
        sum_d = where(up, fma(one, d[j], sum_d), sum_d)
    store(pending, 0, sum_a)
    store(pending, LANES, sum_b)
    store(pending, 2 * LANES, sum_c)
    store(pending, 3 * LANES, sum_d)


@inline
def _correct_rows(
    dense: Array, sites: Array, step: int, old: Any, new: Any, pending: Array
) -> None:
    """Tell the rows that were summed ahead of time about this step's flips."""
    here = step % DENSE_ROWS
    for row in range(here + 1, min(DENSE_ROWS, here + len(sites) - step)):
        coupling = splat(dense[sites[step + row - here], sites[step]])
        store(pending, row * LANES, _add_flips(load(pending, row * LANES), coupling, old, new))


@inline
def _sum_factors(factors: Any, spins: Array, sums: Array) -> None:
    """sums[k] = sum_i U_ik s_i."""
    all_down = factors[4]
    for k in range(len(all_down)):
        store(sums, k * LANES, splat(all_down[k]))
    for i in range(len(spins)):
        _shift_factors(factors, sums, i, spins[i], 1)


@inline
def _shift_factors(factors: Any, sums: Array, i: Any, lanes: Any, sign: int) -> None:
    """Turn spin i up (sign 1) or down (sign -1) in the given lanes of the sums."""
    starts, columns, doubled = factors[:3]
    for k in range(starts[i], starts[i + 1]):
        total = load(sums, columns[k] * LANES)
        store(sums, columns[k] * LANES, where(lanes, total + sign * doubled[k], total))


@inline
def _add_factors(pull: Any, factors: Any, sums: Array, i: Any) -> Any:
    starts, columns, _, weighted = factors[:4]
    for k in range(starts[i], starts[i + 1]):
        pull = fma(load(sums, columns[k] * LANES), weighted[k], pull)
    return pull


@inline
def _add_flips(total: Any, amount: Any, old: Any, new: Any) -> Any:
    """total + amount (x_new - x_old)."""
    total = where(new & ~old, total + amount, total)
    return where(old & ~new, total - amount, total)


@inline
def _accumulate(totals: Array, pair: Any, field: Any) -> None:
    store(totals, 0, load(totals, 0) + as_double(pair))
    store(totals, LANES, load(totals, LANES) + as_double(field))
