"""Greedy elimination orders, in calls short enough to keep a time limit."""

import math
from typing import Any, NamedTuple

import numpy as np

from isinglass.core.jit import inline, tight_kernel
from isinglass.core.run import Run
from isinglass.core.types import Array, Floats, Sparse

_EXPECTED_FILL = 2**20
_WORK_AT_ONCE = 2**20
"""The edges that one call looks up, each of which may miss the cache."""


class _Filled(NamedTuple):
    """The graph with the edges that elimination has added, and the score of each vertex.

    The edges are both in a hash set and in a linked list for each vertex, which starts at ``head``.
    ``load`` is the bits of a vertex's neighbours, and ``tree`` finds the least score.
    """

    edges: Array
    links: Array
    head: Array
    load: Floats
    gone: Array
    touched: Array
    scores: Floats
    tree: Array
    order: Array
    near: Array
    far: Array


def greedy(graph: Sparse, bits: Floats, most: Floats, bias: Floats, grow: bool, run: Run) -> Array:
    """Eliminate, again and again, the vertex that adds the fewest edges, plus its ``bias``.

    With ``grow``, choose instead the smallest message on the edge of the region that is gone,
    which sweeps across a lattice. No vertex goes while its message would have more than
    ``most[vertex]`` bits. Return the vertices that went.
    """
    fill = min(6 * graph.nnz, _EXPECTED_FILL)
    room = 1 << (2 * graph.nnz + fill + 1024).bit_length()
    while True:
        filled = _unfilled(graph, bits, room, run)
        unscored, done, used = len(bits), 0, graph.nnz
        while True:
            run.check()
            unscored, done, used = _eliminate(filled, bits, most, bias, grow, unscored, done, used)
            if used < 0:
                break
            if not unscored and filled.scores[filled.tree[1]] == math.inf:
                return filled.order[:done]
        room *= 4


def _unfilled(graph: Sparse, bits: Floats, room: int, run: Run) -> _Filled:
    """The graph as it is, with ``room``, a power of two, for twice its edges and the fill."""
    n = len(bits)
    filled = _Filled(
        edges=np.zeros(room, np.int64),
        links=np.zeros((room, 2), np.int32),
        head=np.zeros(n, np.int32),
        load=np.zeros(n),
        gone=np.zeros(n, bool),
        touched=np.zeros(n, bool),
        scores=np.full(n, math.inf),
        tree=np.zeros(2 * n, np.int64),
        order=np.zeros(n, np.int32),
        near=np.arange(n),
        far=np.zeros(n, np.int64),
    )
    first, neighbours = (x.astype(np.int32, copy=False) for x in (graph.indptr, graph.indices))
    left = n
    while left:
        run.check()
        left = _enter(filled, first, neighbours, bits, left)
    return filled


@tight_kernel
def _enter(filled: _Filled, first: Array, neighbours: Array, bits: Floats, left: int) -> int:
    """Enter the last few of the first ``left`` vertices, and return how many are still left."""
    edges, links, head, tree = filled.edges, filled.links, filled.head, filled.tree
    n, end = len(bits), first[left]
    while left and end - first[left] < _WORK_AT_ONCE:
        v = left = left - 1
        tree[n + v] = v
        tree[v] = tree[2 * v]
        for arc in range(first[v], first[v + 1]):
            u = neighbours[arc]
            slot, key = _slot(edges, np.int64(u), v)
            edges[slot], links[arc + 1, 0], links[arc + 1, 1], head[v] = key, u, head[v], arc + 1
            filled.load[v] += bits[u]
    return left


@tight_kernel
def _eliminate(
    filled: _Filled,
    bits: Floats,
    most: Floats,
    bias: Floats,
    grow: bool,
    unscored: int,
    done: int,
    used: int,
) -> tuple[int, int, int]:
    """Go on for a while: score ``near[:unscored]``, eliminate the best vertex, and so on.

    Return the new ``unscored``, the vertices ``done``, and the links ``used`` or -1 for no room.
    """
    edges, links, head, load, gone, touched, scores, tree, order, near, far = filled
    work = 0
    while True:
        while unscored:
            if work > _WORK_AT_ONCE:
                return unscored, done, used
            unscored -= 1
            u, score, work = near[unscored], math.inf, work + 4
            if load[u] <= most[u]:
                degree, fill = _living(u, head, links, gone, far), 0
                work += degree * degree // 2
                for i in range(0 if grow else degree):
                    for j in range(i):
                        fill += not edges[_slot(edges, far[i], far[j])[0]]
                if degree <= 2:
                    score = load[u] - 1e3
                elif grow:
                    score = load[u] + bias[u] if touched[u] else 1e3 + bias[u]
                else:
                    score = fill + load[u] / 64 + bias[u]
            _set_score(tree, scores, u, score)
        v = tree[1]
        if scores[v] == math.inf:
            return 0, done, used
        unscored = _living(v, head, links, gone, near)
        if used + unscored * unscored >= len(links):
            return 0, done, -1
        order[done], gone[v] = v, True
        done += 1
        _set_score(tree, scores, v, math.inf)
        for i in range(unscored):
            a = near[i]
            load[a] -= bits[v]
            touched[a] |= unscored > 2
            for j in range(i):
                b = near[j]
                slot, key = _slot(edges, a, b)
                if not edges[slot]:
                    edges[slot] = key
                    for one, other in ((a, b), (b, a)):
                        used += 1
                        links[used, 0], links[used, 1], head[one] = other, head[one], used
                        load[one] += bits[other]


@inline
def _slot(edges: Array, u: Any, v: int) -> tuple[int, int]:
    """An edge's place in an open-addressed hash set, which holds 0 if it is absent, and its key."""
    key = (min(u, v) << 32) + max(u, v)
    slot = (key * 0x2545F4914F6CDD1D >> 29) & (len(edges) - 1)
    while edges[slot] and edges[slot] != key:
        slot = (slot + 1) & (len(edges) - 1)
    return slot, key


@inline
def _living(v: int, head: Array, links: Array, gone: Array, out: Array) -> int:
    """Copy the neighbours that remain to ``out``, unlink the others, and return how many."""
    count, previous, link = 0, 0, head[v]
    while link:
        if not gone[links[link, 0]]:
            out[count] = links[link, 0]
            count, previous = count + 1, link
        elif previous:
            links[previous, 1] = links[link, 1]
        else:
            head[v] = links[link, 1]
        link = links[link, 1]
    return count


@inline
def _set_score(tree: Array, scores: Floats, v: int, score: float) -> None:
    """Update a tournament tree, in which node 1 holds the vertex of least score."""
    scores[v] = score
    node = (len(scores) + v) // 2
    while node:
        left, right, before = tree[2 * node], tree[2 * node + 1], tree[node]
        tree[node] = left if scores[left] <= scores[right] else right
        if tree[node] == before and before != v:
            break
        node //= 2
