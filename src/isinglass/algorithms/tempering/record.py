"""One round of one team, and what is written down about it."""

from dataclasses import dataclass, fields

import numpy as np

from isinglass.algorithms.tempering.loops import STALE
from isinglass.algorithms.tempering.team import Plan, Team, Walk
from isinglass.core.run import Run
from isinglass.core.types import Array, Floats
from isinglass.kernels.packing import pack
from isinglass.kernels.products import project

READINGS = 128
"""How often a full round reads its chains. A longer round makes more moves between readings."""


@dataclass(frozen=True, eq=False)
class Record:
    """What a round saw. Every array has a row per ladder.

    Attributes
    ----------
    energy, magnetisation
        (ladders, rungs, readings): the energy E of the path, and the sum of the spins.
    projections
        (ladders, directions, readings), at beta = 1.
    totals
        (ladders, n): the sum of each spin over the readings at beta = 1.
    stale
        The share of those readings that came from chains which have never been at beta = 0.
    rejection
        (ladders, gaps): the share of swaps that were refused.
    bridges
        (ladders, 2, gaps): ln mean exp(gap E/2) at the hotter rung, and of -E at the colder.
    trips
        Round trips completed, from beta = 0 to beta = 1 and back.
    """

    energy: Floats
    magnetisation: Floats
    projections: Floats
    totals: Array
    stale: Floats
    rejection: Floats
    bridges: Floats
    trips: Array

    @classmethod
    def joined(cls, records: list["Record"]) -> "Record":
        """The record of all the teams."""
        names = [item.name for item in fields(cls)]
        return cls(*(np.concatenate([getattr(each, name) for each in records]) for name in names))


def play_round(
    job: tuple[Plan, Floats, int, int], item: tuple[Team, np.random.SeedSequence], run: Run
) -> tuple[Team, Record]:
    """Read a team an even number of times. The first of the directions is all ones."""
    plan, directions, readings, moves = job
    team, seed = item
    walk = Walk(plan, team, seed, run)
    ladders, rungs = team.holders.shape
    energy, magnetisation = np.empty((2, ladders, rungs, readings))
    projections = np.empty((ladders, len(directions), readings))
    totals, stale = np.zeros((ladders, plan.system.n), np.int16), np.zeros(ladders)
    for reading in range(readings):
        team = walk.advance(moves)
        # This has the energies measured afresh. With the rounding of running sums, chains in
        # one state would seem to disagree.
        walk.chains.words = team.words
        energy[..., reading] = plan.path.energy(walk.chains.energies())[team.holders]
        coldest = team.coldest()
        magnetisation[..., reading] = project(directions[:1], team.words)[0, team.holders]
        projections[..., reading] = project(directions, pack(coldest))[:, :ladders].T
        totals += coldest
        stale += team.headings[team.holders[:, -1]] == STALE
    offers = max(walk.steps // 2, 1)
    swaps = walk.rejections / offers, walk.bridges - np.log(offers), walk.trips
    return team, Record(energy, magnetisation, projections, totals, stale / readings, *swaps)
