"""Safe ends of a spectrum from the Lanczos recurrence, in O(n) memory.

After k steps from a Gaussian vector g, the current unit vector is p(J) g / |g|, where
p(x) = prod (x - ritz_i) / prod beta_i. For an eigenpair (lambda, v) this gives
|p(lambda)| |v'g| <= |g|. The normal number v'g is rarely tiny, and p grows quickly outside the
Ritz values, so lambda cannot lie far outside them. No orthogonality is used.
"""

import hashlib
import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal

from isinglass.certificate.enclosure import Spectrum, magnitude, rounding
from isinglass.core.couplings import Couplings
from isinglass.core.run import Run
from isinglass.core.types import Floats

FAILURE = 3e-13
"""The chance that g is nearly orthogonal to either extreme eigenvector, at all lengths at once."""


@dataclass(frozen=True, eq=False)
class Lanczos:
    """The recurrence for J / scale, stopped after some steps."""

    scale: float
    log_limit: float
    previous: Floats
    current: Floats
    alphas: tuple[float, ...] = ()
    betas: tuple[float, ...] = ()

    @classmethod
    def start(cls, J: Couplings) -> "Lanczos":
        g = seeded_by(J).standard_normal(J.n)
        length = float(np.linalg.norm(g))
        least_overlap = FAILURE / 2 * math.sqrt(math.pi / 2)
        return cls(magnitude(J), math.log(length / least_overlap), np.zeros(J.n), g / length)

    @property
    def steps(self) -> int:
        return len(self.alphas)

    @property
    def exhausted(self) -> bool:
        """Whether the vectors span an invariant subspace, so that no step can follow."""
        return self.betas[-1:] == (0.0,)

    def extended(self, J: Couplings, steps: int, run: Run) -> "Lanczos":
        previous, current = self.previous, self.current
        alphas, betas = list(self.alphas), list(self.betas)
        for _ in range(steps):
            run.check()
            following = J @ current
            following /= self.scale
            following -= (betas[-1] if betas else 0.0) * previous
            alphas.append(float(following @ current))
            following -= alphas[-1] * current
            betas.append(math.sqrt(following @ following))
            if not betas[-1]:
                break
            following /= betas[-1]
            previous, current = current, following
        return Lanczos(self.scale, self.log_limit, previous, current, (*alphas,), (*betas,))

    def spectrum(self) -> Spectrum:
        ritz = eigvalsh_tridiagonal(self.alphas, self.betas[:-1], lapack_driver="sterf")
        # A step is known only up to rounding, so no beta counts as smaller than that.
        level = self.log_limit + float(np.log(np.add(self.betas, rounding(0))).sum())
        margin = rounding(len(self.current) + self.steps)
        low, high = float(ritz[0]), float(ritz[-1])
        return Spectrum(
            self.scale * (low - _overhang(ritz - low, level, margin) - margin),
            self.scale * (high + _overhang(high - ritz, level, margin) + margin),
            FAILURE,
            self.scale * low,
            self.scale * high,
        )


def seeded_by(J: Couplings) -> np.random.Generator:
    """Random numbers that depend on J alone, and that no J can be built to suit."""
    digest = hashlib.sha256()
    pairs = [J.pairs] if J.is_dense else [J.pairs.data, J.pairs.indices.astype(np.int32)]
    for array in (J.own, J.w, J.U.data, *pairs):
        digest.update(np.ascontiguousarray(array).data)
    return np.random.default_rng(int.from_bytes(digest.digest()))


def _overhang(gaps: Floats, level: float, least: float) -> float:
    """The x >= least at which sum ln(x + gaps) reaches the level, approached from above.

    The sum is convex and increasing in ln x, so each Newton step stays on the safe side.
    """
    log_x = level / len(gaps)
    for _ in range(30):
        x = math.exp(log_x)
        if x <= least:
            return least
        step = (np.log(x + gaps).sum() - level) / (x / (x + gaps)).sum()
        if step < 1e-3:
            break
        log_x -= step
    return x
