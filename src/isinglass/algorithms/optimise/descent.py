"""Flip spins for as long as that gains."""

import numpy as np

from isinglass.core.model import Model
from isinglass.core.run import Run
from isinglass.core.types import Spins

_ROUNDING = 2.0**-46


def descend(model: Model, state: Spins, run: Run) -> Spins:
    """Return a state at least as good that no single flip improves, if the time allows.

    A step flips the spins that gain most, and fewer of them if together they do not gain.
    """
    J, s = model.J.without_diagonal(), state.astype(np.float64)
    noise = _ROUNDING * (J.row_sums + abs(model.h))
    pull, most = J @ s + model.h, model.n
    while run.remaining > 0 and len(unhappy := np.flatnonzero(s * pull < -noise)):
        order = np.argsort((s * pull)[unhappy].astype(np.float32), kind="stable")
        sites = unhappy[order[:most]]
        trial = s.copy()
        trial[sites] *= -1
        after = J @ trial + model.h
        if trial[sites] @ (pull + after)[sites] > noise[sites].sum():
            s, pull, most = trial, after, 2 * len(sites)
        elif not (most := len(sites) // 2):
            break
    return s.astype(np.int8)
