"""Walks over a graph, in calls short enough to keep a time limit. Graphs are CSR arrays."""

import numpy as np

from isinglass.core.jit import kernel, tight_kernel
from isinglass.core.run import Run
from isinglass.core.types import Array, Sparse

_VERTICES_AT_ONCE = 2**17


def breadth_first(graph: Sparse, roots: Array, run: Run) -> Array:
    """The vertices in breadth-first order, starting anew at each root that is not yet reached."""
    n = graph.shape[0]
    return _walk(graph, np.empty(n, np.int32), 0, roots, np.zeros(n, np.int32), run)


def grow_regions(graph: Sparse, seeds: Array, most: int, run: Run) -> tuple[Array, Array]:
    """Grow a region around each seed, until they hold ``most`` vertices in all.

    Return those vertices, and which regions an edge joins, as a dense matrix.
    """
    queue, region = np.empty(most, np.int32), np.zeros(graph.shape[0], np.int32)
    queue[: len(seeds)], region[seeds] = seeds, 1 + np.arange(len(seeds))
    touching = np.zeros((len(seeds) + 1,) * 2, bool)
    reached = _walk(graph, queue, len(seeds), seeds[:0], region, run, touching)
    np.fill_diagonal(touching, False)
    return reached, touching[1:, 1:]


def _walk(
    graph: Sparse,
    queue: Array,
    count: int,
    roots: Array,
    region: Array,
    run: Run,
    touching: Array | None = None,
) -> Array:
    first, neighbours, roots = (
        x.astype(np.int32, copy=False) for x in (graph.indptr, graph.indices, roots)
    )
    touching = np.zeros((2, 2), bool) if touching is None else touching
    done = 0
    while done < count or (len(roots) and count < len(queue)):
        run.check()
        stop = done + _VERTICES_AT_ONCE
        done, count, used = _visit(
            first, neighbours, roots, queue, region, touching, done, count, stop
        )
        roots = roots[used:]
    return queue[:count]


@tight_kernel
def _visit(
    first: Array,
    neighbours: Array,
    roots: Array,
    queue: Array,
    region: Array,
    touching: Array,
    done: int,
    count: int,
    stop: int,
) -> tuple[int, int, int]:
    """Visit ``queue[done:stop]`` as it grows. Return how far it got, its length and the roots used.

    A vertex takes the region of the one that reaches it, a root takes region 1, and 0 is none.
    """
    used = 0
    while done < stop:
        while done == count and used < len(roots):
            if not region[roots[used]]:
                queue[count], region[roots[used]] = roots[used], 1
                count += 1
            used += 1
        if done == count:
            break
        v = queue[done]
        for u in neighbours[first[v] : first[v + 1]]:
            if not region[u] and count < len(queue):
                queue[count], region[u] = u, region[v]
                count += 1
            touching[region[v], region[u]] = True
        done += 1
    return done, count, used


@kernel
def postorder(parent: Array, entries: Array) -> tuple[Array, Array]:
    """Number a forest so that each subtree is a run of steps, and the live messages a stack.

    Each parent comes after its children, and a root's is -1. Return each vertex's new number
    and where its message lies on the stack. A root's message is not kept.
    """
    n = len(parent)
    count, below = np.zeros(n + 1, np.int64), np.zeros(n + 1, np.int64)
    for k in range(n):
        count[k] += 1
        count[parent[k]] += count[k]
        below[parent[k]] += entries[k]
    number, place = np.zeros(n, np.int64), np.zeros(n, np.int64)
    count[n] = n
    for k in range(n - 1, -1, -1):  # count and below become the ends of what is still to place
        up = parent[k]
        number[k] = count[up] - 1
        count[up], count[k] = count[up] - count[k], number[k]
        if up >= 0:
            place[k] = below[up] = below[up] - entries[k]
        below[k] += place[k]
    return number, place
