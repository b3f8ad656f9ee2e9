"""Whether some state satisfies every edge of a signed graph, by union-find on its double cover."""

from collections.abc import Callable
from functools import cache

import numpy as np

from isinglass.core.run import Run
from isinglass.core.types import Array, Floats, Spins

_COMPILED_FROM = 500
"""Fewer edges are joined in plain Python, so that a small job need not load Numba."""
_EDGES_AT_ONCE = 2**20


def satisfying_state(n: int, ends: Array, couplings: Floats, run: Run) -> Spins | None:
    """Signs s of n vertices with s_a s_b J_ab > 0 on every edge, if there are any."""
    parents, join = np.arange(2 * n), _join if len(ends) < _COMPILED_FROM else _compiled()
    for first in range(0, len(ends), _EDGES_AT_ONCE):
        run.check()
        these = slice(first, first + _EDGES_AT_ONCE)
        if not join(ends[these], couplings[these], parents):
            return None
    return (1 - 2 * (roots(parents)[::2] & 1)).astype(np.int8)


def roots(parents: Array) -> Array:
    """Where the parents lead from each flat index. A root is its own parent."""
    while not np.array_equal(higher := parents.take(parents), parents):
        parents = higher
    return parents


@cache
def _compiled() -> Callable[[Array, Floats, Array], bool]:
    from isinglass.core.jit import tight_kernel

    return tight_kernel(_join)


def _join(ends: Array, couplings: Floats, parents: Array) -> bool:
    """Join the copies 2v (up) and 2v + 1 (down) of the vertices as each edge would have them.

    Returns False at the first frustrated cycle. No copy has a parent of a higher number.
    """
    for edge in range(len(ends)):
        a, b = 2 * np.int64(ends[edge, 0]), 2 * np.int64(ends[edge, 1]) + (couplings[edge] < 0)
        while parents[a] != a or parents[b] != b:  # both climb to their roots, halving the way
            parents[a] = parents[parents[a]]
            parents[b] = parents[parents[b]]
            a, b = parents[a], parents[b]
        if a == b ^ 1:
            return False
        low, high = min(a, b), max(a, b)
        parents[high], parents[high ^ 1] = low, low ^ 1
    return True
