"""The moments behind a scan at one beta, from exact draws and the exact log Z."""

import numpy as np

from isinglass.algorithms.exact_draws import ExactDraws
from isinglass.core.model import Model
from isinglass.core.run import Run
from isinglass.core.types import Floats
from isinglass.diagnostics import jackknife
from isinglass.exact import Solver

GROUPS = 40
"""The draws are cut into this many groups for the errors."""


def moments(model: Model, beta: float, solver: Solver, draws: int, key: int, run: Run) -> Floats:
    """Values and standard errors of the columns of `tempering.curves.MOMENTS`.

    The solver is that of ``model.scaled(beta)``.
    """
    spins, readings = model.as_binary(False), []
    count = GROUPS * -(-draws // GROUPS)
    for batch in ExactDraws(solver, model.n).batches(range(count), key, run):
        totals = batch.sum(axis=1, dtype=np.int64)
        readings.append([spins.log_weight(batch) - model.constant, totals / max(model.n, 1)])
        run.check()
    weight, m = np.hstack(readings)
    order = (1 + m) / 2 if model.binary else abs(m)
    # Moments about a typical value keep their digits when the variance is tiny.
    w, o = weight - weight[0], order - order[0]
    groups = np.stack([w, w**2, o, o**2, m**2, m**4], axis=-1).reshape(GROUPS, -1, 6).mean(axis=1)

    def observed(means: Floats) -> Floats:
        w1, w2, o1, o2, m2, m4 = means.T
        binder = 1 - np.divide(m4, 3 * m2**2, out=np.full_like(m4, np.nan), where=m2**2 > 0)
        return np.column_stack([weight[0] + w1, w2 - w1**2, order[0] + o1, o2 - o1**2, binder])

    log_z = [[solver.log_z(run) - beta * model.constant], [0.0]]
    return np.hstack([log_z, jackknife(observed, groups)])
