"""From a model to its best known state: reduce, solve exactly if that fits, else anneal."""

from contextlib import closing, suppress

import numpy as np

from isinglass.algorithms.optimise.graph import is_sparse, unfrustrated_state
from isinglass.algorithms.optimise.moves import descend, merge
from isinglass.algorithms.optimise.reduction import Reduction, reduce
from isinglass.core.errors import OutOfTime
from isinglass.core.model import Model
from isinglass.core.run import Run
from isinglass.core.types import Spins
from isinglass.exact import solver

_EXACT_SECONDS, _EXACT_SHARE = 5.0, 0.4
"""The predicted time that an exact method may take: with no time limit, and as a share of one."""
_SLOW_SECONDS, _QUICK_SWEEPS = 1.0, 128
"""A slow exact method has no answer if it is stopped, so a quick anneal goes first."""
_DESCENT_SECONDS = 0.3
_TIE = 1e-13
"""Log weights are equal if they differ by this share of the sum of the sizes of their terms."""


class Search:
    """Holds the best state so far, so that a run which is cut short still has an answer.

    Call `solve`, then `anneal`, and `finish` even if one of those is stopped.
    """

    def __init__(
        self, model: Model, start: Spins | None, target: float, rng: np.random.Generator, run: Run
    ) -> None:
        # Without its constant, a large one cannot hide the differences between states.
        self._model, self._constant = Model(model.J.without_diagonal(), model.h), model.constant
        self._target, self._rng, self._run = target - self._constant, rng, run
        self._warm = start is not None
        self._best = np.where(model.h < 0, -1, 1).astype(np.int8) if start is None else start
        self._reduction = Reduction.none(self._model)
        self._ceiling = _all_satisfied(self._model)
        self._tie = _TIE * self._ceiling
        self._solved = False
        self.method, self.reason = "descent", "The search was stopped before its first anneal."

    @property
    def core(self) -> Model:
        """What `solve` left of the model, without the model's constant."""
        return self._reduction.core

    @property
    def ceiling(self) -> float:
        """No log weight exceeds this."""
        return self._ceiling + self._constant

    @property
    def optimal(self) -> bool:
        return self._solved or self._reached(self._ceiling)

    def cap(self, ceiling: float) -> None:
        """Take note that no log weight exceeds this."""
        self._ceiling = min(self._ceiling, ceiling - self._constant)

    def solve(self) -> None:
        """Remove the spins that can go, and solve the rest exactly if that is cheap."""
        with suppress(OutOfTime):  # `anneal` may still find a moment for its survey
            self._solve()

    def _solve(self) -> None:
        run, reduction = self._run, reduce(self._model, self._run)
        self._reduction, self._best = reduction, self._best[reduction.sites]
        core = reduction.core
        self._ceiling = min(self._ceiling, _all_satisfied(core))
        if not core.n:
            self._settle(self._best, "reduction", "Every spin follows from its neighbours.")
        elif is_sparse(core) and (state := unfrustrated_state(core, run)) is not None:
            self._settle(state, "reduction", "The couplings that remain can all be satisfied.")
        else:
            budget = _EXACT_SECONDS if run.time_limit is None else _EXACT_SHARE * run.time_limit
            if exact := solver(core, "maximum", run, budget=budget):
                if exact.seconds > _SLOW_SECONDS:
                    self.anneal(_QUICK_SWEEPS)
                if exact.seconds <= _SLOW_SECONDS or not self._enough():
                    self._settle(exact.maximum(run), exact.name, exact.reason)

    def anneal(self, sweeps: int | None) -> None:
        """Improve on the best state until the effort is spent or no more is wanted."""
        if self._solved:
            return
        if self._enough() or sweeps == 0:
            if self.method == "descent":
                self.reason = "No sweeps were needed." if sweeps != 0 else "No sweeps were allowed."
            return
        from isinglass.algorithms.optimise.rounds import good_states

        start = self._best if self._warm else None
        with closing(good_states(self.core, sweeps, start, self._rng, self._run)) as states:
            for state in states:
                self._best = merge(self.core, self._best, state)
                self.method = "annealing"
                self.reason = f"No exact method is quick on the {self.core.n:,} spins that remain."
                if self._enough():
                    return

    def finish(self, hurry: bool = False) -> Spins:
        """The best state of the whole model, after a last descent."""
        if not self._solved:
            limit = _DESCENT_SECONDS if hurry or self._run.time_limit else None
            self._best = descend(self.core, self._best, Run(limit))
        return self._reduction.expand(self._best)

    def _settle(self, state: Spins, method: str, reason: str) -> None:
        self._best, self._solved, self.method, self.reason = state, True, method, reason

    def _reached(self, log_weight: float) -> bool:
        return bool(self.core.log_weight(self._best) >= log_weight - self._tie)

    def _enough(self) -> bool:
        return self._reached(min(self._target, self._ceiling))


def _all_satisfied(model: Model) -> float:
    """The log weight that a state would have if it satisfied every coupling and field."""
    return model.constant + float(model.J.row_sums.sum() / 2 + abs(model.h).sum())
