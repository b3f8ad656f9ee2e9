"""Chains on a GPU: their state stays there, and the work is cut into short launches."""

import math
import threading
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from isinglass.core.run import Run
from isinglass.core.types import Array, Floats
from isinglass.kernels import cuda
from isinglass.kernels.bits import LANES
from isinglass.kernels.chains import CALL_SECONDS, Chains, pieces
from isinglass.kernels.cuda_schedule import Schedule, spread_for
from isinglass.kernels.system import System

_SITES_PER_THREAD = 16
"""In a measurement. Enough to outweigh the atomic additions at its end."""
_RESIDENTS: "WeakKeyDictionary[System, _Resident]" = WeakKeyDictionary()
_UPLOADING = threading.Lock()


class _Resident:
    """A `System` on the GPU, for as long as it lives."""

    def __init__(self, system: System) -> None:
        n, J, nothing = system.n, system.J, np.zeros(0, system.real)
        no_entries = (np.zeros(n + 1, np.uint32), np.zeros(0, np.uint32), nothing)
        self.rank, self.is_dense = J.rank, J.is_dense
        self._rows = min(cuda.MOST_ROWS, n)
        self._sparse = system.sparse or no_entries
        self._factors = system.factors[:4] if J.rank else (*no_entries, nothing)
        dense = np.ascontiguousarray(system.dense[:, :n]) if J.is_dense else nothing.reshape(0, 0)
        self.model = cuda.upload((system.base, system.h, self._sparse, dense, self._factors))
        if J.rank:
            U = J.U.tocsc()
            structure = (U.indptr.astype(np.uint32), U.indices.astype(np.uint32))
            doubled = (2 * U.data).astype(system.real)
            self.by_factor = cuda.upload((*structure, doubled, system.factors[4]))
        self.sweep = self.schedule(system.order)
        # Powers of two that bring the largest possible energies just within a 64-bit integer.
        sizes = (J.row_sums + abs(J.factor_diagonal), abs(system.h))
        powers = (60 - math.frexp(size.sum(dtype=np.float64))[1] for size in sizes)
        self.scales = tuple(2.0 ** min(power, 1000) for power in powers)

    def schedule(self, sites: Array) -> tuple[Schedule, Any]:
        """The schedule of a sequence, and its arrays on the GPU."""
        if self.is_dense:
            schedule = Schedule.in_tiles(sites, self._rows)
        else:
            parts = (self._sparse, self._factors, self.rank)
            schedule = Schedule.in_levels(sites, *parts, cuda.MOST_ROWS)
        return schedule, cuda.upload(schedule.arrays)


class CudaChains(Chains):
    def __init__(self, system: System, count: int, streams: Array, words: Array, run: Run) -> None:
        super().__init__(system, count, run)
        with _UPLOADING:
            if system not in _RESIDENTS:
                _RESIDENTS[system] = _Resident(system)
        self._resident = _RESIDENTS[system]
        self._streams = cuda.upload(streams)
        self._sums = cuda.upload(np.zeros((self.blocks, system.J.rank, LANES), system.real))
        self._write(words)
        self._steps_done = 0
        self._seconds_queued = 0.0

    def _read(self) -> Array:
        return cuda.download(self._state).view("<u8")

    def _write(self, words: Array) -> None:
        self._state = cuda.upload(_octets(np.broadcast_to(words, (self.blocks, self.system.n))))

    def _flip(self, lanes: Array) -> None:
        self._launch_over_sites(cuda.flip, self._state, cuda.upload(_octets(lanes)))

    def _measure(self) -> Floats:
        energies = cuda.upload(np.zeros((1, self.blocks, 2, LANES), np.int64))
        self._measure_into(energies, 0)
        return self._unscaled(energies).reshape(self.blocks, 2, LANES)

    def _trace(self, betas: Array, sweeps: int) -> Floats:
        self._energies = None
        energies = cuda.upload(np.zeros((sweeps, self.blocks, 2, LANES), np.int64))
        beta = cuda.upload(betas)
        for stage in range(sweeps):
            self._follow(*self._resident.sweep, beta, range(stage, stage + 1))
            self._measure_into(energies, stage)
        return self._by_chain(self._unscaled(energies)[:sweeps])

    def _advance(self, sites: Array, betas: Array, stages: int) -> None:
        resident, beta = self._resident, cuda.upload(betas)
        for piece, these in pieces(sites, stages, self._steps_per_call):
            schedule = resident.sweep if sites is self.system.order else resident.schedule(piece)
            self._follow(*schedule, beta, range(stages)[these])

    @property
    def _steps_per_call(self) -> int:
        return self.system.refresh_steps

    @property
    def _arrays(self) -> tuple[Any, Any, Any]:
        return self._state, self._sums, self._streams

    def _follow(self, schedule: Schedule, arrays: Any, beta: Any, stages: range) -> None:
        """Pass over a schedule once for each stage, from fresh sums of the factors."""
        resident, step_seconds = self._resident, self.system.step_seconds
        kernel = cuda.advance_tiles if resident.is_dense else cuda.advance_levels
        cost = CALL_SECONDS / step_seconds
        launches = schedule.launches(self.blocks, cost)
        whole = len(launches) == 1 and launches[0].spread == 1
        together = max(1, int(cost / launches[0].cost)) if whole else 1
        self._sum_factors()
        for stage in stages[::together]:
            passes = min(together, stages.stop - stage)
            for each in launches:
                span = (each.first, each.end, stage, stage + passes, self._steps_done)
                arguments = (resident.model, self._arrays, arrays, beta, span)
                cuda.launch(kernel, self.blocks, each.spread, schedule.rows, *arguments)
                self._wait_after(passes * each.cost * step_seconds)
                self.run.advance(passes * each.updates * self.count)
            self._steps_done += passes * len(schedule.sites)

    def _wait_after(self, seconds: float) -> None:
        """Launches return at once. Stay just ahead of the GPU, so that a run can be stopped."""
        self._seconds_queued += seconds
        if self._seconds_queued >= CALL_SECONDS:
            cuda.synchronize()
            self._seconds_queued = 0.0

    def _sum_factors(self) -> None:
        if rank := self._resident.rank:
            rows = min(rank, cuda.MOST_ROWS)
            arguments = (self._resident.by_factor, self._arrays)
            cuda.launch(cuda.sum_factors, self.blocks, spread_for(rank, rows), rows, *arguments)

    def _measure_into(self, energies: Any, stage: int) -> None:
        self._sum_factors()
        resident = self._resident
        arguments = (resident.model, self._arrays, resident.scales, energies, stage)
        self._launch_over_sites(cuda.measure, *arguments)

    def _launch_over_sites(self, kernel: Any, *arguments: Any) -> None:
        sites = self.system.n
        rows = min(-(-sites // _SITES_PER_THREAD), cuda.MOST_ROWS)
        spread = spread_for(sites, rows * _SITES_PER_THREAD)
        cuda.launch(kernel, self.blocks, spread, rows, *arguments)

    def _unscaled(self, energies: Any) -> Floats:
        return np.asarray(cuda.download(energies) / np.array(self._resident.scales)[:, None])


def _octets(words: Array) -> Array:
    """Rows of words as rows of their bytes."""
    return np.ascontiguousarray(words, "<u8").view(np.uint8)
