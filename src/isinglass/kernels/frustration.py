"""Whether some state satisfies every edge of a signed graph, by union-find on its double cover."""

from typing import Any

import numpy as np

from isinglass.core.jit import inline, tight_kernel
from isinglass.core.types import Array, Floats


@tight_kernel
def join_copies(ends: Array, couplings: Floats, parents: Array) -> bool:
    """Join the copies 2v (up) and 2v + 1 (down) of the vertices as each edge would have them.

    Returns False at the first frustrated cycle. No copy has a parent of a higher number.
    """
    for edge in range(len(ends)):
        a = _root(parents, 2 * np.int64(ends[edge, 0]))
        b = _root(parents, 2 * np.int64(ends[edge, 1]) + (couplings[edge] < 0))
        if a == b ^ 1:
            return False
        low, high = min(a, b), max(a, b)
        parents[high], parents[high ^ 1] = low, low ^ 1
    return True


@inline
def _root(parents: Array, copy: Any) -> Any:
    while parents[copy] != copy:
        parents[copy] = parents[parents[copy]]
        copy = parents[copy]
    return copy
