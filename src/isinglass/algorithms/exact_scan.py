"""The moments behind a scan at one beta, from exact draws and the exact log Z."""

import numpy as np

from isinglass.algorithms.exact_draws import ExactDraws
from isinglass.algorithms.observables import Readings
from isinglass.core.model import Model
from isinglass.core.run import Run
from isinglass.core.types import Floats, Spins
from isinglass.diagnostics import jackknife
from isinglass.exact import Solver

GROUPS = 40
"""The draws are cut into this many groups for the errors."""
_WORTH_A_KERNEL = 2**20


def moments(model: Model, beta: float, solver: Solver, draws: int, key: int, run: Run) -> Floats:
    """Values and standard errors of `observables.MOMENTS`.

    The solver is that of ``model.scaled(beta)``.
    """
    spins, batches = Model(model.J.without_diagonal(), model.h), []
    count = GROUPS * -(-draws // GROUPS)
    for batch in ExactDraws(solver, model.n).batches(range(count), key, run):
        totals = batch.sum(axis=1, dtype=np.int32)
        batches.append([_log_weights(spins, batch, run), totals / max(model.n, 1)])
        run.check()
    energy, m = np.hstack(batches)
    readings = Readings(energy, m, model.binary, typical=0)
    groups = np.stack([term.reshape(GROUPS, -1).mean(axis=1) for term in readings.terms], axis=-1)
    log_z = [[solver.log_z(run) - beta * model.constant], [0.0]]
    return np.hstack([log_z, jackknife(readings.moments, groups)])


def _log_weights(model: Model, states: Spins, run: Run) -> Floats:
    if states.size < _WORTH_A_KERNEL:
        return np.asarray(model.log_weight(states))
    from isinglass.kernels.chains import open_chains
    from isinglass.kernels.system import System

    chains = open_chains(System.of(model, "double"), range(len(states)), 0, run)
    chains.spins = states
    return np.asarray(chains.energies().sum(axis=0))
