"""From a model to its best known state: reduce, solve exactly if that fits, else anneal."""

import numpy as np

from isinglass.algorithms.optimise.descent import descend
from isinglass.algorithms.optimise.reduction import reduce
from isinglass.core.model import Model
from isinglass.core.run import Run
from isinglass.core.types import Spins
from isinglass.exact import solver
from isinglass.kernels.chains import open_chains
from isinglass.kernels.system import System


class Search:
    """Holds the best state so far, so that a run which is cut short still has an answer."""

    def __init__(self, model: Model, start: Spins | None) -> None:
        self.model = model.as_binary(False)
        self.state = np.where(model.h < 0, -1, 1).astype(np.int8) if start is None else start
        self.optimal, self.method, self.reason = False, "descent", "the search was cut short"

    def solve(self, run: Run) -> None:
        self._reduction = reduce(self.model, run)
        if exact := solver(self._reduction.core, "maximum", run, budget=min(1, run.remaining / 2)):
            self.state = self._reduction.expand(exact.maximum(run))
            self.optimal, self.method, self.reason = True, exact.name, exact.reason

    def anneal(self, goal: float, sweeps: int | None, key: int, run: Run) -> None:
        core = self._reduction.core
        sweeps = 1000 if sweeps is None else sweeps
        core = core.scaled(1 / float((core.J.row_sums + abs(core.h)).mean()))
        chains = open_chains(System.of(core, "single"), range(64), key, run)
        chains.sweep(sweeps, np.geomspace(1, 40, sweeps)[:, None])
        state = self._reduction.expand(chains.spins[chains.energies().sum(axis=0).argmax()])
        self.state = max(self.state, state, key=self.model.log_weight)
        self.method, self.reason = "annealing", "no exact method fits"

    def finish(self) -> None:
        self.state = descend(self.model, self.state, Run(0.5))
