"""Draw a connected graph in the plane, by the left-right planarity test.

NetworkX has the same test, but takes longer over it than the determinant takes. An arc is an
edge with a direction, named by its place in the CSR arrays. -1 stands for no arc, and arrays that
it may index have a spare last entry.
"""

import numpy as np
from scipy import sparse

from isinglass.core.jit import inline, kernel
from isinglass.core.types import Array, Sparse
from isinglass.exact.network import starts


def reverse_arcs(graph: Sparse) -> Array:
    """The opposite of each arc of a symmetric CSR array with sorted indices."""
    numbered = sparse.csr_array((np.arange(graph.nnz), graph.indices, graph.indptr), graph.shape)
    return np.asarray(numbered.tocsc().data)


def embed(graph: Sparse) -> Array | None:
    """The arcs, with those of each vertex in clockwise order; None if the graph is not planar."""
    n, first, head = graph.shape[0], graph.indptr.astype(np.int64), graph.indices.astype(np.int64)
    tail, reverse = np.repeat(np.arange(n), np.diff(first)), reverse_arcs(graph)
    height, parent, low, depth = _orient(first, head, reverse)
    arcs = np.flatnonzero(depth >= 0)
    out = starts(np.bincount(tail[arcs], minlength=n))
    arcs = arcs[np.lexsort((depth[arcs], tail[arcs]))]
    planar, side = _choose_sides(out, arcs, tail, head, height, parent, low)
    if not planar:
        return None
    arcs = arcs[np.lexsort((side[arcs] * depth[arcs], tail[arcs]))]
    # Round a vertex come the arc to its parent, then its outgoing arcs from left to right. An arc
    # that returns to it lies beside the tree arc that it left by, and later ones lie further left.
    place, branch, moment = np.full(graph.nnz, -1), *_returns(out, arcs, tail, head, parent)
    place[arcs] = np.arange(len(arcs))
    back = arcs[parent[head[arcs]] != arcs]
    beside = np.zeros(graph.nnz, np.int64)
    place[reverse[back]] = place[branch[back]]
    beside[reverse[back]] = side[back] * graph.nnz - moment[back]
    return np.lexsort((beside, place, tail))


@kernel
def _orient(first: Array, head: Array, reverse: Array) -> tuple[Array, Array, Array, Array]:
    """Search depth first from vertex 0.

    Return each vertex's height and arc from its parent, and for each arc the lowest height that it
    returns to and its nesting depth, which is -1 for arcs against the direction of the search.
    """
    n, m = len(first) - 1, len(head)
    height, parent, cursor = np.zeros(n, np.int64), np.zeros(n, np.int64), np.zeros(n, np.int64)
    low, second = np.zeros(m + 1, np.int64), np.zeros(m + 1, np.int64)
    depth = np.zeros(m, np.int64)
    v, height[0], parent[0] = np.int64(0), 1, -1
    while v or cursor[0] < first[1]:
        arc = first[v] + cursor[v]
        if arc == first[v + 1]:
            arc = parent[v]
            v = head[reverse[arc]]
        else:
            cursor[v] += 1
            if depth[arc] < 0:
                continue
            w, depth[reverse[arc]] = head[arc], -1
            low[arc] = second[arc] = height[v]
            if not height[w]:
                parent[w], height[w], v = arc, height[v] + 1, w
                continue
            low[arc] = height[w]
        depth[arc], above = 2 * low[arc] + (second[arc] < height[v]), parent[v]
        if low[arc] < low[above]:
            second[above], low[above] = min(low[above], second[arc]), low[arc]
        else:
            second[above] = min(second[above], low[arc] if low[arc] > low[above] else second[arc])
    return height, parent, low, depth


_LEFT_LOW, _LEFT_HIGH, _RIGHT_LOW, _RIGHT_HIGH = range(4)
"""A row of the stack: two runs of returning arcs that must lie on opposite sides."""


@inline
def _swap(pair: Array) -> None:
    pair[0], pair[1], pair[2], pair[3] = pair[2], pair[3], pair[0], pair[1]


@inline
def _append(run: Array, low: int, high: int, ref: Array) -> None:
    """Put the run from ``low`` to ``high`` below another."""
    if high >= 0:
        if run[1] < 0:
            run[1] = high
        else:
            ref[run[0]] = high
        run[0] = low


@inline
def _constrain(
    stack: Array, top: int, bottom: int, arc: int, above: int, low: Array, lowest: Array, ref: Array
) -> int:
    """Merge the returns of ``arc`` with those before it. Return the new top, or -1 on a clash."""
    merged = stack[-1]
    for k in range(4):
        merged[k] = -1
    while top > bottom:
        top -= 1
        pair = stack[top]
        if pair[_LEFT_HIGH] >= 0:
            _swap(pair)
        if pair[_LEFT_HIGH] >= 0:
            return -1
        if low[pair[_RIGHT_LOW]] > low[above]:
            _append(merged[2:], pair[_RIGHT_LOW], pair[_RIGHT_HIGH], ref)
        else:
            ref[pair[_RIGHT_LOW]] = lowest[above]
    while top and max(low[stack[top - 1, _LEFT_HIGH]], low[stack[top - 1, _RIGHT_HIGH]]) > low[arc]:
        top -= 1
        pair = stack[top]
        if low[pair[_RIGHT_HIGH]] > low[arc]:
            _swap(pair)
        if low[pair[_RIGHT_HIGH]] > low[arc]:
            return -1
        _append(merged[2:], pair[_RIGHT_LOW], pair[_RIGHT_HIGH], ref)
        _append(merged[:2], pair[_LEFT_LOW], pair[_LEFT_HIGH], ref)
    for k in range(4):
        stack[top, k] = merged[k]
    return top + int(max(merged[_LEFT_HIGH], merged[_RIGHT_HIGH]) >= 0)


@inline
def _trim(stack: Array, top: int, height: int, low: Array, ref: Array, side: Array) -> int:
    """Drop the arcs that return to this height, and return the new top."""
    while top:
        pair = stack[top - 1]
        for k in (_LEFT_LOW, _RIGHT_LOW):
            while low[pair[k + 1]] == height:
                pair[k + 1] = ref[pair[k + 1]]
        if max(pair[_LEFT_HIGH], pair[_RIGHT_HIGH]) >= 0:
            for k in (_LEFT_LOW, _RIGHT_LOW):
                if pair[k + 1] < 0 <= pair[k]:
                    ref[pair[k]], side[pair[k]], pair[k] = pair[2 - k], -1, -1
            break
        side[pair[_LEFT_LOW]] = -1
        top -= 1
    return top


@kernel
def _choose_sides(
    out: Array, arcs: Array, tail: Array, head: Array, height: Array, parent: Array, low: Array
) -> tuple[bool, Array]:
    """Whether the arcs can be put left (-1) and right (+1) so that none cross, and their sides."""
    m = len(head) + 1
    ref, side, lowest = np.zeros(m, np.int64), np.zeros(m, np.int64), np.zeros(m, np.int64)
    bottom, cursor = np.zeros(m, np.int64), np.zeros(len(height), np.int64)
    stack = np.zeros((len(arcs) + 2, 4), np.int64)
    for arc in range(m):
        ref[arc], side[arc] = -1, 1
    v, top = np.int64(0), out[0]
    while v or cursor[0] < out[1]:
        if out[v] + cursor[v] == out[v + 1]:
            arc = parent[v]
            v = tail[arc]
            top = _trim(stack, top, height[v], low, ref, side)
            if low[arc] < height[v]:
                left, right = stack[top - 1, _LEFT_HIGH], stack[top - 1, _RIGHT_HIGH]
                ref[arc] = left if low[left] > low[right] else right
        else:
            arc = arcs[out[v] + cursor[v]]
            cursor[v] += 1
            bottom[arc] = top
            if parent[head[arc]] == arc:
                v = head[arc]
                continue
            stack[top, _LEFT_LOW] = stack[top, _LEFT_HIGH] = -1
            stack[top, _RIGHT_LOW] = stack[top, _RIGHT_HIGH] = lowest[arc] = arc
            top += 1
        if low[arc] < height[v]:
            if cursor[v] == 1:
                lowest[parent[v]] = lowest[arc]
            else:
                top = _constrain(stack, top, bottom[arc], arc, parent[v], low, lowest, ref)
                if top < 0:
                    return False, side
    for arc in arcs:  # so far each side is relative to that of the arc's ref
        count = 0
        while ref[arc] >= 0:
            bottom[count], arc, count = arc, ref[arc], count + 1
        for k in range(count - 1, -1, -1):
            side[bottom[k]] *= side[ref[bottom[k]]]
            ref[bottom[k]] = -1
    return True, side


@kernel
def _returns(
    out: Array, arcs: Array, tail: Array, head: Array, parent: Array
) -> tuple[Array, Array]:
    """For each returning arc: the tree arc by which the search left its head, and its turn."""
    branch, moment = np.zeros(len(head), np.int64), np.zeros(len(head), np.int64)
    cursor = np.zeros(len(parent), np.int64)
    v = clock = np.int64(0)
    while v or cursor[0] < out[1]:
        if out[v] + cursor[v] == out[v + 1]:
            v = tail[parent[v]]
            continue
        arc = arcs[out[v] + cursor[v]]
        cursor[v] += 1
        w = head[arc]
        if parent[w] == arc:
            v = w
        else:
            branch[arc], moment[arc], clock = arcs[out[w] + cursor[w] - 1], clock, clock + 1
    return branch, moment
