"""Arrange a sequence of sites so that a GPU can work on many at once, with the same result."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from isinglass.core.jit import tight_kernel
from isinglass.core.types import Array


@dataclass(frozen=True)
class Schedule:
    """Updates sorted into levels, which run one after another.

    Attributes
    ----------
    sites, steps
        Each update's site, and its place in the sequence as it was given.
    bounds
        Where each level starts, and where the last ends.
    rows
        The updates that a thread block takes at once.
    """

    sites: Array
    steps: Array
    bounds: Array
    rows: int

    @classmethod
    def in_levels(cls, sites: Array, sparse: Any, factors: Any, rank: int, rows: int) -> "Schedule":
        """Put each update in the level after the last one with its site, a neighbour or a factor.

        Two updates with none of those in common commute, so the law is that of the sequence.
        """
        n = len(sparse[0]) - 1
        levels, latest = np.empty(len(sites), np.int32), np.zeros(n + rank, np.int32)
        _level(sites, sparse[:2], factors[:2], latest[:n], latest[n:], levels)
        bounds = np.cumsum(np.bincount(levels), dtype=np.int64)
        # NumPy sorts small integers by radix, in linear time.
        steps = np.argsort(levels.astype(np.min_scalar_type(len(bounds))), kind="stable")
        mean = len(sites) / (len(bounds) - 1)
        rows = min(rows, 2 ** math.ceil(math.log2(mean)))
        return cls(sites[steps], steps.astype(np.uint32), bounds, rows)

    @classmethod
    def in_tiles(cls, sites: Array, rows: int) -> "Schedule":
        """Keep the order, and cut it into levels of ``rows`` updates."""
        bounds = np.append(np.arange(0, len(sites), rows, dtype=np.int64), len(sites))
        return cls(sites, np.arange(len(sites), dtype=np.uint32), bounds, rows)

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        return self.sites, self.steps, self.bounds

    @property
    def levels(self) -> int:
        return len(self.bounds) - 1

    @property
    def spread(self) -> int:
        """The thread blocks that a mean level can keep busy."""
        return len(self.sites) // (self.levels * self.rows)

    def updates_before(self, level: int) -> int:
        """With levels counted on through repeated passes."""
        passes, level = divmod(level, self.levels)
        return passes * len(self.sites) + int(self.bounds[level])

    def level_after(self, updates: int) -> int:
        """The first level with at least this many updates before it."""
        passes, updates = divmod(updates, len(self.sites))
        return passes * self.levels + int(np.searchsorted(self.bounds, updates))


@tight_kernel
def _level(
    sites: Array, pairs: Any, U: Any, of_site: Array, of_factor: Array, levels: Array
) -> None:
    """Number the levels from 1. ``of_site`` and ``of_factor`` keep the latest level of each."""
    (starts, neighbours), (factor_starts, factors) = pairs, U
    for step in range(len(sites)):
        i = sites[step]
        latest = of_site[i]
        for k in range(starts[i], starts[i + 1]):
            latest = max(latest, of_site[neighbours[k]])
        for k in range(factor_starts[i], factor_starts[i + 1]):
            latest = max(latest, of_factor[factors[k]])
        levels[step] = of_site[i] = latest + 1
        for k in range(factor_starts[i], factor_starts[i + 1]):
            of_factor[factors[k]] = latest + 1
