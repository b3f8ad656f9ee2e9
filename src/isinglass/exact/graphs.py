"""Compiled graph routines behind the elimination order. Graphs come as CSR arrays."""

import math

import numpy as np

from isinglass.core.jit import inline, kernel
from isinglass.core.types import Array, Floats


@kernel
def breadth_first(first: Array, neighbours: Array, roots: Array) -> Array:
    """The vertices in breadth-first order, starting anew at each root that is not yet reached."""
    order, seen = np.empty(len(first) - 1, np.int32), np.zeros(len(first) - 1, np.int32)
    done = count = 0
    for root in roots:
        if not seen[root]:
            order[count], seen[root] = root, 1
            count += 1
        while done < count:
            for u in neighbours[first[order[done]] : first[order[done] + 1]]:
                if not seen[u]:
                    order[count], seen[u] = u, 1
                    count += 1
            done += 1
    return order[:count]


@kernel
def grow_regions(
    first: Array, neighbours: Array, seeds: int, queue: Array, region: Array, touching: Array
) -> None:
    """Grow a region around each of the first ``seeds`` vertices of the queue, until it is full.

    ``region`` numbers them from 1, and ``touching`` marks the pairs of them that an edge joins.
    """
    done, count = 0, seeds
    while done < count:
        v = queue[done]
        for u in neighbours[first[v] : first[v + 1]]:
            if not region[u] and count < len(queue):
                queue[count], region[u] = u, region[v]
                count += 1
            touching[region[v], region[u]] = True
        done += 1


@kernel
def trace(
    first: Array,
    neighbours: Array,
    sizes: Array,
    component: Array,
    order: Array,
    most: Floats,
    scopes: Array,
) -> tuple[Array, Floats, Floats, bool]:
    """Follow an elimination, writing the scope of each message to ``scopes`` as sorted steps.

    Return where each scope starts, the entries of each message, the table entries that each step
    reads, and whether ``scopes`` was long enough. A component is dropped, at infinite cost, once a
    message has more than ``most[component]`` entries.
    """
    n = len(order)
    step, mark = np.zeros(len(sizes), np.int32), np.zeros(n, np.int32)
    child, sibling = np.zeros(n, np.int32), np.zeros(n, np.int32)  # a step plus 1, or 0 for none
    dropped = np.zeros(len(most), np.int32)
    at, entries, reads = np.zeros(n + 1, np.int64), np.zeros(n), np.zeros(n)
    for k in range(n):
        step[order[k]] = k
    for k in range(n):
        v = order[k]
        at[k + 1] = end = at[k]
        if dropped[component[v]]:
            continue
        if end + n > len(scopes):
            return at, entries, reads, False
        mark[k], factors, size = k + 1, 1, 1.0
        for u in neighbours[first[v] : first[v + 1]]:
            if step[u] > k:
                scopes[end], mark[step[u]] = step[u], k + 1
                end, factors = end + 1, factors + 1
        c = child[k]
        while c:
            for later in scopes[at[c - 1] : at[c]]:
                if mark[later] != k + 1:
                    scopes[end], mark[later] = later, k + 1
                    end += 1
            c, factors = sibling[c - 1], factors + 1
        for later in scopes[at[k] : end]:
            size *= sizes[order[later]]
        entries[k], reads[k] = size, size * sizes[v] * factors
        if size > most[component[v]]:
            dropped[component[v]], reads[k] = 1, math.inf
        elif end > at[k]:
            for p in range(at[k] + 1, end):
                while p > at[k] and scopes[p - 1] > scopes[p]:
                    scopes[p - 1], scopes[p] = scopes[p], scopes[p - 1]
                    p -= 1
            sibling[k], child[scopes[at[k]]] = child[scopes[at[k]]], k + 1
            at[k + 1] = end
    return at, entries, reads, True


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


@inline
def _slot(edges: Array, u: int, v: int) -> tuple[int, int]:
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


@kernel
def greedy(
    first: Array, neighbours: Array, bits: Floats, most: Floats, bias: Floats, grow: bool, room: int
) -> tuple[Array, bool]:
    """Eliminate, again and again, the vertex that adds the fewest edges, plus its ``bias``.

    With ``grow``, choose instead the smallest message on the edge of the region that is gone,
    which sweeps across a lattice. No vertex goes while its message would have more than
    ``most[vertex]`` bits. Return the vertices that went, and whether ``room``, a power of two,
    could hold twice the edges.
    """
    n = len(bits)
    edges, links = np.zeros(room, np.int64), np.zeros((room, 2), np.int32)
    head, gone, touched = np.zeros(n, np.int32), np.zeros(n, np.int32), np.zeros(n, np.int32)
    order, near, far = np.zeros(n, np.int32), np.zeros(n, np.int64), np.zeros(n, np.int64)
    tree, scores, load = np.zeros(2 * n, np.int64), np.zeros(n), np.zeros(n)
    used = 0
    for v in range(n):
        tree[n + v], near[v], scores[v] = v, v, math.inf
        for u in neighbours[first[v] : first[v + 1]]:
            slot, key = _slot(edges, u, v)
            used += 1
            edges[slot], links[used, 0], links[used, 1], head[v] = key, u, head[v], used
            load[v] += bits[u]
    for node in range(n - 1, 0, -1):
        tree[node] = tree[2 * node]
    count, done = n, 0
    while True:
        for u in near[:count]:
            score = math.inf
            if load[u] <= most[u]:
                degree, fill = _living(u, head, links, gone, far), 0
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
            return order[:done], True
        count = _living(v, head, links, gone, near)
        if used + count * count >= room:
            return order[:done], False
        order[done], gone[v] = v, 1
        done += 1
        _set_score(tree, scores, v, math.inf)
        for i in range(count):
            a = near[i]
            load[a] -= bits[v]
            touched[a] |= count > 2
            for j in range(i):
                b = near[j]
                slot, key = _slot(edges, a, b)
                if not edges[slot]:
                    edges[slot] = key
                    for one, other in ((a, b), (b, a)):
                        used += 1
                        links[used, 0], links[used, 1], head[one] = other, head[one], used
                        load[one] += bits[other]
