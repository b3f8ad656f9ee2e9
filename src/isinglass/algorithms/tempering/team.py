"""A team: some independent ladders whose chains fill whole blocks and move together."""

from dataclasses import dataclass

import numpy as np

from isinglass.algorithms.tempering.loops import swap
from isinglass.algorithms.tempering.path import Path
from isinglass.core.run import Run
from isinglass.core.types import Array, Floats, Spins
from isinglass.kernels.bits import LANES
from isinglass.kernels.chains import open_chains
from isinglass.kernels.clusters import Bonds, Clusters
from isinglass.kernels.groups import new_key
from isinglass.kernels.packing import pack, unpack
from isinglass.kernels.system import System

STEP_OVERHEAD = 4e-5
"""The predicted time that Python adds to each step of a team."""
_SWAP_SECONDS = 2e-6
"""The predicted time of the swaps of one block."""
_MOVES_PER_FLIP = 16


@dataclass(frozen=True, eq=False)
class Plan:
    """How the ladders move.

    A step is ``sweeps`` sweeps and then a pass of swaps. A move is a Swendsen-Wang move if there
    are ``bonds``, and then ``steps`` steps.

    Attributes
    ----------
    betas
        The rungs, rising to 1. One rung alone makes each ladder a plain chain.
    flips
        Whether each chain is now and then offered to turn over as a whole.
    hops
        Rows of bools: further sets of spins, of which one is offered to turn over with each flip.
    """

    system: System
    bonds: Bonds | None
    betas: Floats
    sweeps: int
    steps: int
    flips: bool
    hops: Array | None = None
    path: Path = Path.WHOLE

    @property
    def sweeps_per_move(self) -> int:
        """Updates per spin in one move."""
        return self.sweeps * self.steps + (self.bonds is not None)

    def seconds(self, blocks: int) -> float:
        """The predicted time of one move of a team."""
        sweep = self.system.n * self.system.step_seconds
        step = STEP_OVERHEAD + blocks * (self.sweeps * sweep + _SWAP_SECONDS)
        return self.steps * step + (blocks * self.bonds.seconds if self.bonds else 0)


@dataclass(frozen=True, eq=False)
class Team:
    """A team at rest: its spins, and the ``holders`` and ``headings`` of `loops.swap`."""

    words: Array
    holders: Array
    headings: Array

    @classmethod
    def of(cls, words: Array, rungs: int) -> "Team":
        """Ladders of consecutive chains, of which none has been at beta = 0."""
        chains = len(words) * LANES
        return cls(words, np.arange(chains).reshape(-1, rungs), np.zeros(chains, np.int8))

    def coldest(self) -> Spins:
        """Each ladder's state at beta = 1."""
        return unpack(self.words, self.holders[:, -1])


class Walk:
    """A team in motion, with the tallies of `loops.swap` since it set out."""

    def __init__(self, plan: Plan, team: Team, seed: np.random.SeedSequence, run: Run) -> None:
        self._plan, self._rng = plan, np.random.default_rng(seed)
        self._holders, self._headings = team.holders.copy(), team.headings.copy()
        self._betas = np.empty(team.holders.size)
        self._betas[team.holders] = plan.betas
        self.chains = open_chains(plan.system, range(team.holders.size), new_key(self._rng), run)
        self.chains.words = team.words
        self._clusters = None
        if plan.bonds is not None:
            self._clusters = Clusters(plan.bonds, len(team.words), new_key(self._rng), run)
        ladders, gaps = len(team.holders), len(plan.betas) - 1
        self.steps = 0
        self.rejections = np.zeros((ladders, gaps))
        self.bridges = np.full((ladders, 2, gaps), -np.inf)
        self.trips = np.zeros(ladders, np.int64)

    def advance(self, moves: int) -> Team:
        """Make the moves, with flips among them and at their end, and return a copy of the team."""
        chains = self.chains
        for done in range(0, moves, _MOVES_PER_FLIP):
            self._move(min(_MOVES_PER_FLIP, moves - done))
            if self._plan.hops is not None:
                self._hop(self._plan.hops)
            if self._plan.flips:
                chains.flip(self._accepts(np.array([[0], [-2]]) * chains.energies()))
        return Team(chains.words, self._holders.copy(), self._headings.copy())

    def _accepts(self, gains: Floats) -> Array:
        """Heat bath between each chain's state and one whose two energies are higher by these."""
        gain = self._betas * gains[0] + self._plan.path.field_beta(self._betas) * gains[1]
        return np.asarray(gain > self._rng.logistic(size=len(gain)))

    def _hop(self, hops: Array) -> None:
        chains = self.chains
        words, before = chains.words, chains.energies()
        turned = hops[self._rng.integers(len(hops), size=len(words))]
        chains.words = np.where(turned, ~words, words)
        accepted = pack(self._accepts(chains.energies() - before)[:, None])
        chains.words = words ^ (turned * accepted)

    def _move(self, moves: int) -> None:
        if self._clusters is None:
            self._step(moves * self._plan.steps)
            return
        for _ in range(moves):
            words = self.chains.words
            self._clusters.move(words, self._betas)
            self.chains.words = words
            self._step(self._plan.steps)

    def _step(self, steps: int) -> None:
        plan = self._plan
        if len(plan.betas) == 1:
            self.chains.sweep(steps * plan.sweeps)
            return
        state = self._holders, self._headings, self._betas
        tallies = self.rejections, self.bridges, self.trips
        for _ in range(steps):
            trace = self.chains.trace(plan.sweeps, self._betas, plan.path.field_beta(self._betas))
            noise = self._rng.standard_exponential((len(self._holders), len(plan.betas) // 2))
            swap(plan.path.energy(trace[-1]), plan.betas, self.steps % 2, noise, *state, *tallies)
            self.steps += 1
