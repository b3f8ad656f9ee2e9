"""Small minors of a large graph: if one is too wide, then so is the graph."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from isinglass.core.types import Array, Sparse

_VERTICES = 3000
LARGE = 4 * _VERTICES
"""The vertices from which a look at the minors saves time."""


def adjacency(n: int, edges: Array) -> Sparse:
    """The simple graph with these edges, one per row, as a symmetric 32-bit CSR array."""
    u, v = edges.astype(np.int32, copy=False).T
    u, v = u[u != v], v[u != v]
    ends = np.concatenate([u, v]), np.concatenate([v, u])
    return sparse.csr_array((np.ones(2 * len(u), bool), ends), (n, n))


def small_minors(graph: Sparse) -> Iterator[Sparse]:
    """Yield a ball in a large connected graph, then the graph with whole regions contracted.

    The first shows up a lattice and the second an expander.
    """
    from scipy.sparse import csgraph

    n = graph.shape[0]
    ball = csgraph.breadth_first_order(graph, n // 2, return_predecessors=False)[:_VERTICES]
    yield graph[ball][:, ball]
    seeds = np.random.default_rng(0).choice(n, _VERTICES, replace=False)
    nearest = csgraph.dijkstra(
        graph, indices=seeds, unweighted=True, min_only=True, return_predecessors=True
    )[2]
    region = np.zeros(n, np.int32)
    region[seeds] = np.arange(_VERTICES)
    yield adjacency(_VERTICES, region[nearest][np.column_stack(sparse.triu(graph).coords)])
