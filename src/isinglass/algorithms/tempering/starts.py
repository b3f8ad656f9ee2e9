"""Where the ladders start: every second one from annealing, and the others scattered and cold.

Annealing can walk past the well that holds the weight, and then all its chains agree on a wrong
answer. A chain that is dropped into that well stays there, and so exposes the others.
"""

import numpy as np

from isinglass.algorithms.tempering.ladder import ANNEALING_SWEEPS
from isinglass.algorithms.tempering.team import Plan, Team
from isinglass.certificate.spectrum import extreme_vectors
from isinglass.core.model import Model
from isinglass.core.run import Run
from isinglass.core.types import Array, Floats, Spins
from isinglass.kernels.chains import open_chains
from isinglass.kernels.groups import new_key

_EIGENVECTORS = 6
_QUENCH_SWEEPS = 8


def landmarks(model: Model, run: Run) -> Floats:
    """Rows that may point at wells: all ones, the fields, and the top eigenvectors of J."""
    vectors = extreme_vectors(model.J.without_diagonal(), _EIGENVECTORS, run)[1]
    return np.vstack([np.ones(model.n), model.h, vectors.T])


def is_scattered(ladders: range) -> Array:
    """Which of these ladders start cold."""
    return np.array([ladder % 2 == 1 for ladder in ladders])


def start_team(
    job: tuple[Plan, Floats, Floats, Spins], item: tuple[range, np.random.SeedSequence], run: Run
) -> Team:
    """Anneal the chains of the even ladders to their rungs, and quench those of the odd ones.

    If some wells are known, half of the quenched chains start in them.
    """
    plan, marks, cooling, wells = job
    ladders, seed = item
    rng, rungs = np.random.default_rng(seed), len(plan.betas)
    chains = open_chains(plan.system, range(len(ladders) * rungs), new_key(rng), run)
    betas = np.minimum(cooling[:, None], np.tile(plan.betas, len(ladders)))
    chains.sweep(ANNEALING_SWEEPS, betas, plan.path.field_beta(betas))
    spins = chains.spins.reshape(len(ladders), rungs, -1)
    cold = is_scattered(ladders)
    fresh = rungs // 2 if len(wells) else rungs
    for row in np.flatnonzero(cold):
        for rung in range(rungs):
            run.check()
            number = ladders[row] // 2 * fresh + rung % fresh
            known = rung >= fresh
            spins[row, rung] = (
                wells[number % len(wells)] if known else _scattered(number, marks, rng)
            )
    chains.spins = spins.reshape(chains.count, -1)
    betas = np.where(cold[:, None], 1.0, plan.betas).ravel()
    chains.sweep(_QUENCH_SWEEPS, betas, plan.path.field_beta(betas))
    team = Team.of(chains.words, rungs)
    # The deepest wells go to the coldest rungs, where they do not melt before they are seen.
    depths = plan.path.energy(chains.energies())[team.holders[cold]]
    team.holders[cold] = np.take_along_axis(team.holders[cold], np.argsort(depths), axis=1)
    return team


def _scattered(number: int, marks: Floats, rng: np.random.Generator) -> Spins:
    """Both signs of each landmark; then uniform states and blends of eigenvectors by turns."""
    if number < 2 * len(marks):
        direction = (-1) ** number * marks[number // 2]
    elif number % 2:
        direction = np.zeros(marks.shape[1])
    else:
        leading = marks[2 : 2 + rng.integers(2, _EIGENVECTORS + 1)]
        direction = rng.standard_normal(len(leading)) @ leading
    coins = 2 * rng.integers(2, size=len(direction), dtype=np.int8) - 1
    return np.where(direction == 0, coins, np.sign(direction)).astype(np.int8)
