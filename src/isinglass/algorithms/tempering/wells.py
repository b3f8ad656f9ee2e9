"""The wells in which plain chains got stuck, and moves that hop between them."""

import numpy as np

from isinglass.algorithms.tempering.record import READINGS, Record
from isinglass.core.types import Array

_WELLS = 16


def distinct_wells(record: Record) -> list[int]:
    """Some of the chains: the deepest, and then each time the one farthest from those chosen."""
    means = record.totals.astype(np.float32)
    overlaps = means @ means.T
    distances = overlaps.diagonal() + overlaps.diagonal()[:, None] - 2 * overlaps
    chosen = [int(record.energy.mean(axis=(1, 2)).argmax())]
    while len(chosen) < _WELLS:
        chosen.append(int(distances[chosen].min(axis=0).argmax()))
    return chosen


def hops_between(totals: Array) -> Array | None:
    """Rows of bools: the sets of spins that are firmly opposite in the first well and in another.

    Turning over a fixed set is its own inverse, so it is a valid proposal however it was found.
    """
    leanings = np.sign(totals) * (abs(totals) > READINGS / 2)
    sets = {row.tobytes(): row for row in leanings[0] * leanings[1:] < 0 if row.any()}
    return np.array(list(sets.values())) if sets else None
