"""Chains on the processor: their state in NumPy arrays, and the work cut into short calls."""

from collections.abc import Iterator

import numpy as np

from isinglass.core.run import Run
from isinglass.core.types import Array, Floats
from isinglass.kernels.bits import LANES
from isinglass.kernels.chains import CALL_SECONDS, Chains, pieces
from isinglass.kernels.heat_bath import DENSE_ROWS, advance, measure
from isinglass.kernels.lone import advance_lone
from isinglass.kernels.system import System, steps_between_refreshes

_LONE_SPARSE, _LONE_DENSE = 6, 12
"""Up to this many chains in a block, they are quicker in turn than as lanes."""


class CpuChains(Chains):
    def __init__(self, system: System, count: int, streams: Array, words: Array, run: Run) -> None:
        super().__init__(system, count, run)
        self._streams, self._state = streams, words
        self._scratch = np.empty((DENSE_ROWS + system.J.rank, LANES), system.real)

    def _read(self) -> Array:
        return self._state.copy()

    def _write(self, words: Array) -> None:
        self._state[:] = words

    def _flip(self, lanes: Array) -> None:
        self._state ^= lanes

    @property
    def _steps_per_call(self) -> int:
        system = self.system
        steps = int(CALL_SECONDS / system.step_seconds)
        if system.factors is not None:  # each call starts with a pass over the factors
            steps = max(steps, 4 * system.n)
        return max(1, min(steps, steps_between_refreshes(system.n)))

    def _trace(self, betas: Array, sweeps: int) -> Floats:
        start, self._energies = self.energies(), None
        changes = np.zeros((sweeps, self.blocks, 2, LANES))
        self._advance(self.system.order, betas, sweeps, changes)
        energies = self._by_chain(changes)
        energies[:1] += start
        if sweeps > 1:
            np.cumsum(energies, axis=0, out=energies)
        self._sweeps_since_measured += sweeps
        return energies

    def _measure(self) -> Floats:
        system = self.system
        energies = np.zeros((self.blocks, 2, LANES))
        for sites, _, blocks in self._calls(system.order, 1, self.blocks):
            measure(*system.arrays, self._state[blocks], self._scratch, sites, energies[blocks])
            self.run.check()
        return energies

    def _advance(
        self, sites: Array, betas: Array, stages: int, changes: Floats | None = None
    ) -> None:
        system = self.system
        lone = self.count % LANES
        few = _LONE_SPARSE if system.dense is None else _LONE_DENSE
        if lone > few or changes is not None or system.factors is not None:
            lone = 0
        for piece, these, blocks in self._calls(sites, stages, self.blocks - bool(lone)):
            part = None if changes is None else np.ascontiguousarray(changes[these, blocks])
            advance(
                *system.arrays,
                self._state[blocks],
                self._streams[blocks],
                self._scratch,
                piece,
                _select(betas, these, blocks),
                these.stop - these.start,
                part,
            )
            if changes is not None:
                changes[these, blocks] = part
            chains = min(blocks.stop * LANES, self.count) - blocks.start * LANES
            self.run.advance(len(piece) * (these.stop - these.start) * chains)
        if lone:
            self._advance_lone(sites, betas, stages, lone)

    def _advance_lone(self, sites: Array, betas: Array, stages: int, lanes: int) -> None:
        system = self.system
        scratch = np.empty((2, system.n + LANES), system.real)
        steps = steps_between_refreshes(system.n)
        for piece, these in pieces(sites, stages, steps):
            count = these.stop - these.start
            beta = _select(betas, these, slice(-1, None))
            for lane in range(lanes):
                block = (self._state[-1], self._streams[-1], scratch)
                advance_lone(*system.arrays[:4], *block, piece, beta, count, lane)
                self.run.advance(len(piece) * count)

    def _calls(
        self, sites: Array, stages: int, blocks: int
    ) -> Iterator[tuple[Array, slice, slice]]:
        """Cut the work into calls. Where a block's work is cut depends on the model alone."""
        for piece, these in pieces(sites, stages, self._steps_per_call):
            seconds = len(piece) * (these.stop - these.start) * self.system.step_seconds
            together = max(1, int(CALL_SECONDS / seconds))
            for first in range(0, blocks, together):
                yield piece, these, slice(first, min(first + together, blocks))


def _select(betas: Array, stages: slice, blocks: slice) -> Array:
    betas = betas[stages] if betas.shape[0] > 1 else betas
    return np.ascontiguousarray(betas[:, blocks] if betas.shape[1] > 1 else betas)
