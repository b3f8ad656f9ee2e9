"""Observables at any betas, by reweighting the readings of the two nearest rungs."""

import math
from typing import Any

import numpy as np
from scipy.special import log_expit

from isinglass.algorithms.observables import MOMENTS, Readings
from isinglass.algorithms.sampler import patience
from isinglass.algorithms.tempering.partition import Bridges
from isinglass.algorithms.tempering.record import READINGS
from isinglass.algorithms.tempering.rounds import Rounds
from isinglass.core.errors import NotConverged
from isinglass.core.limits import require_memory
from isinglass.core.types import Floats
from isinglass.diagnostics import jackknife

_GRACE = 0.5
"""Seconds past the time limit in which the readings may still be turned into curves."""


class Curves:
    """The readings of some rounds on one ladder."""

    def __init__(self, rounds: Rounds, binary: bool) -> None:
        self.rounds, self._binary = rounds, binary
        self._bridges: Bridges | None = None
        self._readings: list[Floats] = []

    def measure(self, draws: int) -> None:
        """Run until the diagnostics pass, and on until each rung has about ``draws`` draws."""
        rounds = self.rounds
        record = rounds.climb(renewal=not rounds.try_plain_chains(), any_path=False)
        assert rounds.verdict is not None
        count = math.ceil(draws * rounds.verdict.time / (READINGS * len(record.stale)))
        require_memory(4 * count * record.energy.nbytes, f"{draws:,} draws at each temperature")
        if (seconds := (count - 1) * rounds.round_seconds) > patience(rounds.run):
            raise NotConverged(
                f"{draws:,} draws at each temperature would take about {seconds:,.0f} s on one "
                "core. Ask for fewer, or set a time_limit that allows it"
            )
        self._bridges = Bridges(record.bridges)
        self._readings = [np.stack([record.energy, record.magnetisation])]
        for _ in range(count - 1):
            record = rounds.play()
            self._bridges.add(record.bridges)
            self._readings.append(np.stack([record.energy, record.magnetisation]))

    def at(self, betas: Floats) -> Floats:
        """(2, betas, `MOMENTS`): values and standard errors; NaN where time ran out first."""
        rounds, out = self.rounds, np.full((2, len(betas), len(MOMENTS)), np.nan)
        if rounds.record is None or not rounds.has_ladder:
            return out
        last = np.stack([rounds.record.energy, rounds.record.magnetisation])
        readings = np.concatenate(self._readings or [last], axis=-1)
        bridges = self._bridges or Bridges(rounds.record.bridges)
        gaps = np.searchsorted(rounds.betas[1:-1], betas)
        for k, (beta, gap) in enumerate(zip(betas, gaps, strict=True)):
            if rounds.run.remaining < -_GRACE:
                break
            out[:, k] = self._reweighted(beta, gap, readings[:, :, gap : gap + 2], bridges)
        return out

    def _reweighted(self, beta: float, gap: int, readings: Floats, bridges: Bridges) -> Any:
        """Weigh each reading by exp(beta E) over the sum of the two rungs' densities there."""
        model, (hot, cold) = self.rounds.model, self.rounds.betas[gap : gap + 2]
        energy, m = readings[0], readings[1] / max(model.n, 1)
        rise = np.diff(bridges.heights(bridges.sums.mean(axis=0)[None])[0])[gap]
        hot_share = log_expit(rise - (cold - hot) * energy)
        logs = (beta - hot) * energy + hot_share
        peak = logs.max()
        weights = np.exp(logs - peak)
        read = Readings(energy, m, self._binary, np.unravel_index(logs.argmax(), logs.shape))
        terms = [weights, *(weights * term for term in read.terms), np.exp(hot_share)]
        sums = np.stack([term.mean(axis=-1) for term in terms], axis=-1)

        def moments(by_rung: Floats, bridge_means: Floats) -> Floats:
            below, above = bridges.heights(bridge_means)[:, gap : gap + 2].T
            # The weights took the rise as known, so this brings in its error.
            totals = by_rung[:, 0] + np.exp(above - below - rise)[:, None] * by_rung[:, 1]
            log_z = model.n * math.log(2) + below + peak + np.log(totals[:, 0] / totals[:, -1])
            return np.column_stack([log_z, read.moments(totals[:, 1:-1] / totals[:, :1])])

        return jackknife(moments, sums, bridges.sums)
