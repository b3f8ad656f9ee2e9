"""Tie together the spins on which good states agree, and anneal the smaller model that is left.

One flip there turns a whole cluster over, which single flips at a low temperature never manage.
On lattices, where each state is right in different places, this combines the best of them all.
"""

from bisect import bisect_left
from contextlib import suppress

import numpy as np
from scipy import sparse

from isinglass.algorithms.optimise.cooling import Cooling
from isinglass.algorithms.optimise.graph import anchored, components, significant, unanchored
from isinglass.algorithms.optimise.moves import merge
from isinglass.algorithms.optimise.reduction import reduce
from isinglass.core import clock
from isinglass.core.errors import OutOfTime
from isinglass.core.model import Model
from isinglass.core.run import Run
from isinglass.core.types import Array, Sparse, Spins
from isinglass.kernels.packing import pack

_SHARE = 0.6
"""The most clusters that a level may have per spin of the level above."""
_FIRST_LEVEL = 0.4
"""The share of the sweeps and seconds that leaves enough for the levels below."""
_SWEEPS_PER_SPIN = 10
_SMALLEST = 16
"""The best of 64 anneals is as good as exact on this few spins."""


def anneal_levels(cooling: Cooling, sweeps: float, seconds: float, key: int, run: Run) -> Spins:
    """Anneal, contract, and repeat on the result, for about these sweeps or seconds in all."""
    model, deadline = cooling.model, clock.now() + seconds
    states = cooling.anneal(_FIRST_LEVEL * sweeps, _FIRST_LEVEL * seconds, key, run)
    if model.n > _SMALLEST and clock.now() < deadline:
        with suppress(OutOfTime):  # this level's answer still stands
            return _combine(model, states, sweeps, deadline, key + 1, run)
    return np.array(states[0])


def _combine(
    model: Model, states: Spins, sweeps: float, deadline: float, key: int, run: Run
) -> Spins:
    smaller, ties = contract(model, states, run)
    reduction = reduce(smaller, run)
    inner = np.ones(reduction.core.n, np.int8)  # this stands for the best of the states
    if reduction.core.n:
        below, surveyed = Cooling.survey(reduction.core, key, run)
        sweeps = min(sweeps, _SWEEPS_PER_SPIN * below.model.n / _FIRST_LEVEL)
        found = anneal_levels(below, sweeps, deadline - clock.now(), key + 1, run)
        inner = merge(below.model, merge(below.model, inner, found), surveyed)
    return np.asarray(ties @ np.append(reduction.expand(inner), 1), np.int8)[:-1]


def contract(model: Model, states: Spins, run: Run) -> tuple[Model, Sparse]:
    """The model with a spin per cluster, and the matrix that maps its states back, anchors last.

    A cluster is joined by the couplings on which the first states agree, as many as `_SHARE`
    allows. Those states all remain, the first as all spins up.
    """
    graph = anchored(model)
    edges = sparse.triu(graph, format="coo")
    words = np.append(pack(states * states[0])[0], ~np.uint64(0))
    disagreeing = words[edges.row] ^ words[edges.col]

    def clusters(kept: int) -> tuple[int, Array]:
        run.check()
        tied = disagreeing & np.uint64(2**kept - 1) == 0
        return components(model.n + 1, edges.row[tied], edges.col[tied])

    most = _SHARE * model.n
    kept = bisect_left(range(2, len(states) + 1), most, key=lambda k: clusters(k)[0]) + 1
    count, cluster = clusters(kept)
    cluster = (cluster - cluster[-1] - 1) % count
    ties = sparse.csr_array((np.append(states[0], 1.0), cluster, np.arange(model.n + 2)))
    sums = significant(ties.T @ graph @ ties, abs(ties).T @ abs(graph) @ abs(ties))
    upper = sparse.triu(sums, 1, format="csr")
    return unanchored(upper + upper.T), ties
