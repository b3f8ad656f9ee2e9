"""Anneal in rounds of growing length, mostly by the method that has done better so far."""

import math
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from isinglass.algorithms.optimise.contraction import anneal_levels
from isinglass.algorithms.optimise.cooling import Cooling
from isinglass.algorithms.optimise.graph import is_sparse
from isinglass.core.limits import require_memory
from isinglass.core.model import Model
from isinglass.core.pool import run_all, workers
from isinglass.core.run import Run
from isinglass.core.types import Spins
from isinglass.kernels.bits import LANES
from isinglass.kernels.groups import new_key

_TRIALS = 4
"""Anneals in a round. One of them keeps the method that is behind in the race."""
_FIRST_SWEEPS, _GROWTH, _SLOW_GROWTH = 128, 4, 1.1
_SWEEPS_PER_SPIN, _AMPLE_SWEEPS = 6, 2000
"""Past the larger of these, more anneals do better than longer ones."""
_DEFAULT_SECONDS, _DEFAULT_SWEEPS = 0.6, (200, 4000)
"""By default, the longest anneals are predicted to take this long, within these sweeps."""
_GRACE = 0.3
"""Anneals aim to end at the time limit, and are abandoned this many seconds after it."""


@dataclass(frozen=True)
class _Trial:
    contracts: bool
    sweeps: float
    key: int
    start: Spins | None


def good_states(
    model: Model, sweeps: int | None, start: Spins | None, rng: np.random.Generator, run: Run
) -> Generator[Spins, None, None]:
    """Yield the best state of each anneal.

    The longest have ``sweeps``. If that is None they fill the time limit, or without one have a
    default length. In each round, one anneal leaves from ``start`` if there is one.
    """
    require_memory(6 * LANES * model.n * workers(run), f"annealing {model.n:,} spins")
    cooling, state = Cooling.survey(model, new_key(rng), run)
    yield state
    if sweeps is None and run.time_limit is None:
        sweeps = _default_sweeps(cooling)
    plan = _filling(model.n, run) if sweeps is None else _fixed(sweeps)
    patience = run.time_limit and max(run.remaining, 0) + _GRACE
    patient = Run(patience, run.threads, run.progress, run.device, run.executor)
    lead = 0.0  # of contraction over selection
    total = sweeps and _TRIALS * sum(length for _, length in _fixed(sweeps))
    with patient.stage("Annealing", total and total * LANES * model.n):
        for count, length in plan:
            run.check()
            trials = [
                _Trial(
                    is_sparse(model) and (lead > 0) != (k % _TRIALS == _TRIALS - 1),
                    length,
                    new_key(rng),
                    start if k == _TRIALS - 2 else None,
                )
                for k in range(count)
            ]
            weights: tuple[list[float], list[float]] = [], []
            with closing(run_all(patient, _attempt, cooling, trials)) as states:
                for trial, state in zip(trials, states, strict=True):
                    yield state
                    if trial.start is None:
                        weights[trial.contracts].append(cooling.model.log_weight(state))
            if all(weights):
                lead = lead / 2 + float(
                    np.sign(round(np.mean(weights[1]) - np.mean(weights[0]), 8))
                )


def _attempt(cooling: Cooling, trial: _Trial, run: Run) -> Spins:
    effort = trial.sweeps, run.remaining - _GRACE, trial.key, run
    if trial.contracts and trial.start is None:
        return anneal_levels(cooling, *effort)
    return np.array(cooling.anneal(*effort, select=True, start=trial.start)[0])


def _ample(n: int) -> int:
    return max(_SWEEPS_PER_SPIN * n, _AMPLE_SWEEPS)


def _default_sweeps(cooling: Cooling) -> int:
    n = cooling.system.n
    sweeps = min(_DEFAULT_SECONDS / (n * cooling.system.step_seconds), _ample(n))
    return int(np.clip(sweeps, *_DEFAULT_SWEEPS))


def _fixed(sweeps: float) -> list[tuple[int, float]]:
    """The number and length of the anneals in each round."""
    shorter = [length for length in sweeps / _GROWTH ** np.array([2, 1]) if length >= _FIRST_SWEEPS]
    return [(_TRIALS, length) for length in (*shorter, sweeps)]


def _filling(n: int, run: Run) -> Generator[tuple[int, float], None, None]:
    """Rounds that grow, and then one anneal per worker that takes all the time that is left."""
    at_once, ample = workers(run), _ample(n)
    length, predicted = float(_FIRST_SWEEPS), 0.0
    while 2 * predicted < (before := run.remaining):
        yield at_once * math.ceil(_TRIALS / at_once), length
        growth = max(min(_GROWTH, ample / length), _SLOW_GROWTH)
        length, predicted = growth * length, growth * (before - run.remaining)
    while True:
        yield at_once, math.inf
