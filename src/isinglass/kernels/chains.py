"""Blocks of chains: their spins, their random streams, and the moves that algorithms make."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from isinglass.core.run import Run
from isinglass.core.types import Array, Floats, Spins
from isinglass.kernels.bits import LANES, blocks_for, pack, unpack
from isinglass.kernels.heat_bath import DENSE_ROWS, advance, measure
from isinglass.kernels.lone import advance_lone
from isinglass.kernels.noise import STREAM_WORDS, random_words
from isinglass.kernels.system import System, steps_between_refreshes

_CALL_SECONDS = 0.02
"""The predicted length of one kernel call: long beside Python, short beside Ctrl-C."""
_LONE_SPARSE, _LONE_DENSE = 6, 12
"""Up to this many chains in a block, they are quicker in turn than as lanes."""
_SWEEPS_PER_MEASUREMENT = 256
"""Running energies drift by rounding, so they are measured afresh this often."""


def open_chains(system: System, chains: range, key: int, run: Run) -> "Chains":
    """Start chains at uniformly random states, on the run's device.

    ``chains`` are their numbers within the whole job, from a multiple of 64. With the job's
    ``key``, those fix the random streams, so it does not matter how a job is cut into groups.
    """
    return Chains(system, chains, key, run)


class Chains:
    """A group of chains on one model. Open it with `open_chains`.

    Each move reports its spin updates to the run, and stops when the run does. The inverse
    temperatures ``beta`` (of the couplings) and ``field_beta`` (of the fields; by default the
    same) are numbers, or arrays that broadcast to (sweeps, chains).
    """

    def __init__(self, system: System, chains: range, key: int, run: Run) -> None:
        self.system, self.count, self.run = system, len(chains), run
        self.blocks = blocks_for(self.count)
        random = random_words(key, chains.start // LANES, self.blocks, STREAM_WORDS + system.n)
        self._streams = random[:, :STREAM_WORDS].copy()
        self._state = random[:, STREAM_WORDS:].copy()
        self._scratch = np.empty((DENSE_ROWS + system.J.rank, LANES), system.real)
        self._energies: Floats | None = None
        self._sweeps_since_measured = 0

    @property
    def words(self) -> Array:
        """The spins as (blocks, n) words; see `bits.pack`. Assign to it to change them."""
        return self._state.copy()

    @words.setter
    def words(self, words: Array) -> None:
        self._state[:] = words
        self._energies = None

    @property
    def spins(self) -> Spins:
        """The spins as (chains, n) values of -1/+1. Assign to it to change them."""
        return unpack(self.words, self.count)

    @spins.setter
    def spins(self, spins: Spins) -> None:
        self.words = pack(np.broadcast_to(spins, (self.count, self.system.n)))

    def flip(self, chosen: Array) -> None:
        """Turn over every spin of the chosen chains, given as one bool per chain."""
        energies = self._energies
        self.words ^= pack(chosen[:, None])
        if energies is not None:
            self._energies = np.stack([energies[0], np.where(chosen, -1, 1) * energies[1]])

    def energies(self) -> Floats:
        """Two rows: each chain's s'Js/2 without the diagonal, and its h's."""
        if self._energies is None or self._sweeps_since_measured >= _SWEEPS_PER_MEASUREMENT:
            self._energies, self._sweeps_since_measured = self._by_chain(self._measure()), 0
        return self._energies

    def sweep(self, sweeps: int, beta: Any = 1.0, field_beta: Any = None) -> None:
        """Update every spin in a fixed order, ``sweeps`` times."""
        self._energies = None
        self._advance(self.system.order, self._betas(beta, field_beta), sweeps, None)

    def trace(self, sweeps: int, beta: Any = 1.0, field_beta: Any = None) -> Floats:
        """`sweep`, and return the `energies` after each sweep: (sweeps, 2, chains)."""
        start, self._energies = self.energies(), None
        changes = np.zeros((sweeps, self.blocks, 2, LANES))
        self._advance(self.system.order, self._betas(beta, field_beta), sweeps, changes)
        energies = self._by_chain(changes)
        energies[:1] += start
        if sweeps > 1:
            np.cumsum(energies, axis=0, out=energies)
        self._energies = energies[-1].copy() if sweeps else start
        self._sweeps_since_measured += sweeps
        return energies

    def update(self, sites: Iterable[Array], beta: Any = 1.0, field_beta: Any = None) -> None:
        """Update the sites of a sequence, which comes in uint32 chunks of any length."""
        self._energies = None
        betas = self._betas(beta, field_beta)
        for chunk in _joined(sites, self._steps_per_call):
            self._advance(chunk, betas, 1, None)

    @property
    def _steps_per_call(self) -> int:
        system = self.system
        steps = int(_CALL_SECONDS / system.step_seconds)
        if system.factors is not None:  # each call starts with a pass over the factors
            steps = max(steps, 4 * system.n)
        return max(1, min(steps, steps_between_refreshes(system.n)))

    def _betas(self, beta: Any, field_beta: Any) -> Array:
        """The kernel's array: (1 or sweeps, 1 or blocks, 2, 64)."""
        pair = np.atleast_2d(beta)
        field = pair if field_beta is None else np.atleast_2d(field_beta)
        stages, chains = map(max, pair.shape, field.shape)
        blocks, lanes = (1, LANES) if chains == 1 else (self.blocks, self.count)
        betas = np.zeros((stages, 2, blocks * LANES), self.system.real)
        betas[:, 0, :lanes], betas[:, 1, :lanes] = pair, field
        return np.ascontiguousarray(betas.reshape(stages, 2, blocks, LANES).swapaxes(1, 2))

    def _by_chain(self, energies: Floats) -> Floats:
        """(..., blocks, 2, 64) to (..., 2, chains)."""
        shape = (*energies.shape[:-3], 2, self.blocks * LANES)
        return energies.swapaxes(-3, -2).reshape(shape)[..., : self.count]

    def _measure(self) -> Floats:
        system = self.system
        energies = np.zeros((self.blocks, 2, LANES))
        for sites, _, blocks in self._calls(system.order, 1, self.blocks):
            measure(*system.arrays, self._state[blocks], self._scratch, sites, energies[blocks])
            self.run.check()
        return energies

    def _advance(self, sites: Array, betas: Array, stages: int, changes: Floats | None) -> None:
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
        for piece, these in _pieces(sites, stages, steps):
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
        for piece, these in _pieces(sites, stages, self._steps_per_call):
            seconds = len(piece) * (these.stop - these.start) * self.system.step_seconds
            together = max(1, int(_CALL_SECONDS / seconds))
            for first in range(0, blocks, together):
                yield piece, these, slice(first, min(first + together, blocks))


def _pieces(sites: Array, stages: int, steps: int) -> Iterator[tuple[Array, slice]]:
    """Cut ``stages`` passes over the sites into (sites, stages) of at most ``steps`` updates."""
    together = max(1, steps // max(len(sites), 1))
    for stage in range(0, stages if len(sites) else 0, together):
        for first in range(0, len(sites), steps):
            yield sites[first : first + steps], slice(stage, min(stage + together, stages))


def _select(betas: Array, stages: slice, blocks: slice) -> Array:
    betas = betas[stages] if betas.shape[0] > 1 else betas
    return np.ascontiguousarray(betas[:, blocks] if betas.shape[1] > 1 else betas)


def _joined(chunks: Iterable[Array], least: int) -> Iterator[Array]:
    """Join short chunks, so that each kernel call has enough to do."""
    waiting: list[Array] = []
    size = 0
    for chunk in chunks:
        if waiting and size + len(chunk) > least:
            yield np.concatenate(waiting)
            waiting, size = [], 0
        waiting.append(chunk)
        size += len(chunk)
    if waiting:
        yield np.concatenate(waiting)
