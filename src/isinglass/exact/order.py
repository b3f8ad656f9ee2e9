"""Find a cheap elimination order for each connected component."""

import math
from dataclasses import dataclass

import numpy as np

from isinglass.core.run import Run
from isinglass.core.types import Array, Floats, Sparse
from isinglass.exact import graphs
from isinglass.exact.costs import MAX_ENTRIES, READ_SECONDS, STEP_SECONDS
from isinglass.exact.minors import LARGE, small_minors

_SEARCH_SHARE = 0.15
"""The search stops when it has cost this share of the best elimination so far."""

_TRIES, _TRIES_IN_VAIN = 200, 12
_TRY_SECONDS, _EDGE_SECONDS, _SCOPE_SECONDS = 3e-4, 3e-7, 4e-9
_EXPECTED_FILL = 2**20
_NEARLY_DONE = 100
"""A greedy order that is stuck with more vertices than this will not be saved by luck."""


@dataclass(frozen=True)
class Trace:
    """What each step of an order does; see `graphs.trace`."""

    scope_at: Array
    scopes: Array
    entries: Floats
    seconds: Floats


def trace(graph: Sparse, sizes: Array, component: Array, order: Array, most: Floats) -> Trace:
    """Follow an order over whole components, dropping those with a message past ``most``."""
    room = 4 * len(order)
    while True:
        scopes = np.empty(room, np.int32)
        at, entries, reads, fitted = graphs.trace(
            graph.indptr, graph.indices, sizes, component, order, most, scopes
        )
        if fitted:
            return Trace(at, scopes[: at[-1]], entries, STEP_SECONDS + READ_SECONDS * reads)
        room *= 4


class Search:
    """The best order found for each component of a graph.

    A breadth-first sweep, which suits trees and lattices, comes first. Greedy orders follow for as
    long as a component costs enough to repay them.

    Parameters
    ----------
    graph, sizes, component
        The graph from `minors.adjacency`, and each variable's number of states and component.
    ceiling
        For each component, the seconds past which an order is of no use.

    Attributes
    ----------
    rank
        Sorting a component's variables by this gives its order.
    seconds
        For each component, the predicted time of one pass; infinite if no order was found.
    """

    def __init__(
        self, graph: Sparse, sizes: Array, component: Array, ceiling: Floats, run: Run
    ) -> None:
        self._graph, self._sizes = graph, sizes.astype(np.int64, copy=False)
        self._component = component.astype(np.int32, copy=False)
        self._counts = np.bincount(self._component, minlength=len(ceiling))
        self._ceiling = np.where(self._counts > 0, ceiling, 0.0)
        self._far = np.zeros(len(ceiling), bool)
        self.rank = np.zeros(len(sizes), np.int32)
        self.seconds = np.full(len(ceiling), math.inf)
        self._try_seconds = self._sum(_EDGE_SECONDS * (1 + np.diff(graph.indptr)))
        sweep = self._sweep(np.arange(len(sizes), dtype=np.int32))
        self._consider(sweep)
        spent = np.zeros(len(ceiling))
        rng = np.random.default_rng(0)
        for attempt in range(_TRIES):
            run.check()
            spent += self._try_seconds
            worth = _SEARCH_SHARE * np.minimum(self.seconds, self._ceiling)
            if attempt == 0:
                self._drop_hopeless(np.isinf(self.seconds) & (spent < worth), run)
            elif attempt >= _TRIES_IN_VAIN:
                worth[np.isinf(self.seconds)] = 0
            chosen = (spent < worth) & (self._ceiling > 0)
            if worth[chosen].sum() <= (attempt + 1) * _TRY_SECONDS:
                break
            self._greedy(np.flatnonzero(chosen[self._component]).astype(np.int32), attempt, rng)

    def _sum(self, values: Array, sites: Array | slice = slice(None)) -> Floats:
        return np.asarray(np.bincount(self._component[sites], values, len(self._ceiling)), float)

    def _most(self) -> Floats:
        """The entries past which one message alone rules an order out."""
        seconds: Floats = np.minimum(self.seconds, self._ceiling)
        return (seconds / READ_SECONDS).clip(max=MAX_ENTRIES)

    def _sweep(self, roots: Array) -> Array:
        """Breadth-first order backwards, towards a vertex at the far end from the first root."""
        for _ in range(2):
            roots = graphs.breadth_first(self._graph.indptr, self._graph.indices, roots)
            roots = roots[::-1].copy()
        return roots

    def _consider(self, order: Array) -> None:
        steps = trace(self._graph, self._sizes, self._component, order, self._most())
        seconds = self._sum(steps.seconds, order)
        better = (seconds > 0) & (seconds < self.seconds)
        self.seconds[better] = seconds[better]
        kept = np.flatnonzero(better[self._component[order]])
        self.rank[order[kept]] = kept

    def _drop_hopeless(self, unsolved: Array, run: Run) -> None:
        for label in np.flatnonzero(unsolved & (self._counts >= LARGE)):
            sites = np.flatnonzero(self._component == label)
            whole = len(sites) == len(self._sizes)
            for minor in small_minors(self._graph if whole else self._graph[sites][:, sites]):
                n, ceiling = minor.shape[0], self._ceiling[[label]]
                sizes = np.full(n, self._sizes[sites].min())
                if np.isinf(Search(minor, sizes, np.zeros(n, np.int32), ceiling, run).seconds[0]):
                    self._ceiling[label] = 0
                    break

    def _greedy(self, sites: Array, attempt: int, rng: np.random.Generator) -> None:
        """Try least fill on even attempts and a growing region on odd ones, ever more at random."""
        graph = self._graph if len(sites) == len(self._sizes) else self._graph[sites][:, sites]
        grow, n = attempt % 2 == 1, len(sites)
        bias = rng.random(n) * (0.01 if attempt < 2 else rng.choice([0.01, 0.9, 3.0]))
        if grow and attempt % 4 == 1:
            sweep = self._sweep(rng.permutation(sites))
            bias[np.searchsorted(sites, sweep)] = np.arange(n) / n
        bits = np.log2(np.maximum(self._sizes[sites], 2))
        most = np.log2(np.maximum(self._most(), 1))[self._component[sites]] + 1e-6
        neighbours = graph.indices.astype(np.int64)
        fill = min(6 * graph.nnz, _EXPECTED_FILL)  # running out of room means starting again
        room, fitted = 1 << (2 * graph.nnz + fill + 1024).bit_length(), False
        while not fitted:
            gone, fitted = graphs.greedy(graph.indptr, neighbours, bits, most, bias, grow, room)
            room *= 4
        left = np.delete(sites, gone)
        self._consider(np.concatenate([sites[gone], left]))
        if attempt == 0:
            self._try_seconds += self._sum(_SCOPE_SECONDS * (most / bits / 2) ** 3, sites)
            self._far = self._sum(np.ones(len(left)), left) > _NEARLY_DONE
        elif attempt == 1:
            self._ceiling[self._far & np.isinf(self.seconds)] = 0
