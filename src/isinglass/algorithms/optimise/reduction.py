"""Remove the spins whose best value follows from their neighbours.

At its best, spin i adds |sum_j J_ij s_j| to the log weight. That is again a sum of pair terms if
it has at most three neighbours, or if one coupling outweighs all of its others. The fields count
as couplings to one more spin, the anchor, which stays at +1.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from isinglass.core.couplings import Couplings
from isinglass.core.model import Model
from isinglass.core.run import Run
from isinglass.core.types import Array, Sparse, Spins

_ROUNDING = 2.0**-46
_LEAST_SHARE = 0.003
"""A round costs a pass over the model, so rounds stop once they remove less than this share."""
_GOLDEN = np.uint32(2654435769)


@dataclass(frozen=True)
class Reduction:
    """The greatest log weight of a model is that of ``core``, which has the spins ``sites``."""

    core: Model
    sites: Array
    n: int
    rounds: tuple[tuple[Array, Sparse], ...] = ()
    """The spins that each round removed, and their couplings at the time."""

    def expand(self, core_state: Spins) -> Spins:
        """The best state of the whole model that agrees with a state of the core."""
        state = np.ones(self.n + 1)
        state[self.sites] = core_state
        for removed, rows in reversed(self.rounds):
            state[removed] = np.where(rows @ state < -_ROUNDING * (abs(rows) @ abs(state)), -1, 1)
        return state[:-1].astype(np.int8)


def reduce(model: Model, run: Run) -> Reduction:
    """Remove spins in rounds, each of which takes spins that share no coupling."""
    n, sites = model.n, np.arange(model.n + 1)
    if model.J.is_dense or model.J.rank or not n:
        return Reduction(model, sites[:-1], n)
    graph, offset, rounds = anchored(model), model.constant, []
    while True:
        run.check()
        gone = _removable(graph)
        if gone.sum() <= _LEAST_SHARE * len(gone) * bool(len(gone) > 300):
            break
        rows = graph[gone]
        shape = rows.shape[0], n + 1
        rounds.append(
            (sites[gone], sparse.csr_array((rows.data, sites[rows.indices], rows.indptr), shape))
        )
        added, constant = _at_their_best(rows)
        graph = _sum(graph, added)[~gone][:, ~gone]
        sites, offset = sites[~gone], offset + constant
    if not rounds:
        return Reduction(model, sites[:-1], n)
    core = Model(Couplings.of(graph[:-1, :-1]), graph[[-1], :-1].toarray()[0], offset=offset)
    return Reduction(core, sites[:-1], n, tuple(rounds))


def anchored(model: Model) -> Sparse:
    """The couplings, with the fields as a last row and column."""
    fields = sparse.csr_array(model.h[None])
    return sparse.block_array([[model.J.off_diagonal(), fields.T], [fields, None]], format="csr")


def _removable(graph: Sparse) -> Array:
    """Mark spins that can go, no two of them neighbours."""
    size = abs(graph)
    degree = np.diff(graph.indptr)
    able = (degree <= 3) | _dominated(size)
    able[-1] = False
    # Few neighbours go first. A scrambled order breaks ties, so that a path shrinks by a third.
    scrambled = np.arange(len(degree), dtype=np.uint32) * _GOLDEN
    rank = np.where(able, 2.0**32 * (5 - np.minimum(degree, 4)) + scrambled, 0)
    size.data = rank[graph.indices]
    return np.asarray(rank > size.max(axis=1).toarray())


def _dominated(size: Sparse) -> Array:
    return np.asarray((2 + _ROUNDING) * size.max(axis=1).toarray() >= size.sum(axis=1))


def _at_their_best(rows: Sparse) -> tuple[Sparse, float]:
    """sum_i |rows_i s| as couplings and a constant."""
    rows = rows[np.diff(rows.indptr) > 0]
    follows = _dominated(abs(rows))
    # A spin that follows its strongest neighbour hands its other couplings over to it.
    led, stars = rows[follows], rows[~follows]
    leader = abs(led).argmax(axis=1) if follows.any() else np.zeros(0, int)
    owner = np.repeat(np.arange(len(leader)), np.diff(led.indptr))
    sign = np.sign(led.data[led.indices == leader[owner]])
    # |ax + by + cz| is even, so its values at four states give a constant and three couplings.
    ends, signs = (
        stars.indices.reshape(-1, 3),
        np.array([[1, -1, 1, 1], [1, 1, -1, 1], [1, 1, 1, -1]]),
    )
    values = abs(stars.data.reshape(-1, 3) @ signs)
    triangle = values @ (signs * np.roll(signs, -1, axis=0)).T / 4
    first = np.concatenate([leader[owner], ends.ravel()])
    second = np.concatenate([led.indices, np.roll(ends, -1, axis=1).ravel()])
    terms = np.concatenate([sign[owner] * led.data, triangle.ravel()])
    pair = first != second
    half = sparse.csr_array((terms[pair], (first[pair], second[pair])), (rows.shape[1],) * 2)
    return half + half.T, float(terms[~pair].sum() + values.sum() / 4)


def _sum(graph: Sparse, added: Sparse) -> Sparse:
    """The sum, without the couplings that cancel up to rounding."""
    total = graph + added
    return total.multiply(abs(total) > _ROUNDING * abs(added)).tocsr()
