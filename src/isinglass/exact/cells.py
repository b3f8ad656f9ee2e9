"""Orders for graphs that are built of small cells, as Chimera graphs are.

Breadth-first levels and greedy regions grow as diamonds, which on such a graph are up to twice as
wide as a row. A smallest cut through the middle is a row, and so are the levels that grow from it.
Both are taken on the graph of the cells' shores, in which a missing spin leaves no gap.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from isinglass.core.types import Array, Sparse
from isinglass.exact.minors import adjacency

_LARGEST_SHORE = _MOST_DEGREE = 32


def row_orders(graph: Sparse, widest: float) -> Iterator[Array]:
    """Yield up to three orders of a connected graph, which each sweep it from side to side.

    There are none if the graph has no cells, or if its rows must have over ``widest`` vertices.
    """
    if (shore := _shores(graph)) is None:
        return
    coarse = adjacency(int(shore.max()) + 1, shore[np.column_stack(graph.tocoo().coords)])
    coarse, (u, v) = coarse.astype(np.float64), coarse.tocoo().coords
    for one, other in combinations(_from_corners(coarse), 2):
        near = _near_half(coarse, np.argsort(one - other, kind="stable"))
        cut = np.unique(u[near[u] & ~near[v]])
        if np.isin(shore, cut).sum() > 2 * widest:  # no diagonal is longer than two rows
            return
        level = _distances(coarse, cut)
        # A dead end goes just before the level that it hangs from, so its message does not wait.
        dead_end = (level > 0) & ~np.isin(np.arange(len(level)), u[level[v] > level[u]])
        turn = np.where(near, -1, 1) * (level - dead_end) - dead_end / 2
        yield np.lexsort((shore, turn[shore]))


def _shores(graph: Sparse) -> Array | None:
    """Number the classes of vertices that share two neighbours, if they are small and many."""
    if np.diff(graph.indptr).max() > _MOST_DEGREE:
        return None
    links = graph.astype(np.int8)
    count, shore = csgraph.connected_components(links @ links > 1, connection="strong")
    cellular = 3 <= count <= len(shore) / 2 and np.bincount(shore).max() <= _LARGEST_SHORE
    return shore if cellular else None


def _from_corners(graph: Sparse) -> tuple[Array, Array, Array]:
    """The distances from three corners, of which the first two are opposite."""
    one = opposite = _distances(graph, 0)
    for _ in range(3):
        one, opposite = opposite, _distances(graph, opposite.argmax())
    third = between = np.minimum(one, opposite)
    for _ in range(3):
        third = _distances(graph, (between + third).argmax())
    return one, opposite, third


def _near_half(graph: Sparse, line: Array) -> Array:
    """Mark the near side of a smallest edge cut between the first and last thirds of ``line``."""
    # The two thirds are merged into vertices 0 and 1.
    third, merged = len(line) // 3, np.empty(len(line), np.int32)
    merged[line] = np.r_[[0] * third, 2 : 2 + len(line) - 2 * third, [1] * third]
    u, v = graph.tocoo().coords
    network = sparse.csr_array((np.ones(len(u), np.int32), (merged[u], merged[v])), graph.shape)
    spare = network - csgraph.maximum_flow(network, 0, 1).flow
    return np.isin(merged, csgraph.breadth_first_order(spare, 0, return_predecessors=False))


def _distances(graph: Sparse, sources: Any) -> Array:
    return np.asarray(csgraph.dijkstra(graph, indices=sources, min_only=True))
