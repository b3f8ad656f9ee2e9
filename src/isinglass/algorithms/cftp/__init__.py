"""Exact draws by coupling from the past (Propp and Wilson). See docs/structure.md."""

import math

from isinglass.algorithms.cftp.pilot import FEWEST_SWEEPS, pilot
from isinglass.algorithms.cftp.sandwiches import Bounds, RandomClusters
from isinglass.algorithms.sampler import Sampler
from isinglass.certificate import costs
from isinglass.core.couplings import Couplings
from isinglass.core.model import Model
from isinglass.core.run import Run

__all__ = ["sampler"]

_MOST_WRITTEN_OUT = 10**7
"""Both methods need each pair by itself, so a low-rank part may stand for this many."""
_AMPLE_CLUSTER_SWEEPS = 64
_SECONDS_PER_OPERATION = 5e-10


def sampler(model: Model, draws: int, key: int, run: Run, *, budget: float) -> Sampler | None:
    """The cheaper of random clusters and bounding chains, as a pilot run predicts.

    Returns None if neither coalesces, or if the draws would take more than ``budget`` predicted
    seconds on one core. The pilot shares no randomness with the draws, even under one key.
    """
    J = model.J
    if J.rank and J.expanded_count > _MOST_WRITTEN_OUT + J.pair_count:
        return None
    least = FEWEST_SWEEPS * max(costs.product(J), J.expanded_count) * _SECONDS_PER_OPERATION
    if least > budget:
        return None
    if J.rank:
        whole = J.toarray() if 8 * J.expanded_count > J.n**2 else J.off_diagonal()
        model = Model(Couplings.of(whole), model.h)

    clusters = RandomClusters.of(model, run)
    rival = clusters.seconds(draws, _AMPLE_CLUSTER_SWEEPS) if clusters else math.inf
    best = pilot(Bounds(model), draws, key, run, min(budget, rival))
    if clusters:
        best = pilot(clusters, draws, key, run, best.seconds if best else budget) or best
    return best
