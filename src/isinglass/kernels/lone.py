"""The primitive for a block with only a few chains, where 64 lanes would mostly be idle.

The chains take turns, and the lanes hold the noise of 64 steps in a row.
"""

from typing import Any

import numpy as np

from isinglass.core.jit import inline, tight_kernel
from isinglass.core.types import Array
from isinglass.kernels.bits import LANES
from isinglass.kernels.noise import close_stream, draw_noise, open_stream
from isinglass.kernels.vector import splat, store


@tight_kernel
def advance_lone(
    base: Array,
    h: Array,
    sparse: Any,
    dense: Any,
    spins: Array,
    stream_words: Array,
    scratch: Array,
    sites: Array,
    beta: Array,
    stages: int,
    lane: int,
) -> None:
    """`heat_bath.advance` for one lane of one block. ``scratch`` has 2 rows of n + 64 entries."""
    n, real = len(base), base.dtype.type
    x, noises, pulls = scratch[0, :n], scratch[0, n:], scratch[1, :n]
    bit = np.uint64(1) << np.uint64(lane)
    for j in range(n):
        x[j] = (spins[j] & bit) != 0
    if dense is not None:
        for j in range(n):
            pulls[j] = base[j]
        for j in range(n):
            if x[j]:
                _add_row(pulls, dense[j], real(1))

    stream = open_stream(stream_words)
    for stage in range(stages):
        betas = beta[min(stage, beta.shape[0] - 1), 0]
        pair_beta, field_beta = betas[0, lane], betas[1, lane]
        for first in range(0, len(sites), LANES):
            noise, stream = draw_noise(stream, splat(pair_beta))
            store(noises, 0, noise)
            batch = sites[first : first + LANES]
            for step in range(len(batch)):
                i = batch[step]
                pull = pulls[i] if dense is not None else base[i]
                if sparse is not None:
                    starts, columns, couplings = sparse
                    for k in range(starts[i], starts[i + 1]):
                        pull += couplings[k] * x[columns[k]]
                new = real(pair_beta * pull + field_beta * h[i] > noises[step])
                if dense is not None:  # noqa: SIM102  (Numba drops a branch by this test alone)
                    if new != x[i]:
                        _add_row(pulls, dense[i], new - x[i])
                x[i] = new
    close_stream(stream_words, stream)

    for j in range(n):
        spins[j] = (spins[j] & ~bit) | (bit if x[j] else np.uint64(0))


@inline
def _add_row(pulls: Array, row: Array, sign: Any) -> None:
    for j in range(len(pulls)):
        pulls[j] += sign * row[j]
