"""Safe bounds on the spectrum of J at any size, as tight as the caller cares to pay for."""

import itertools
import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from isinglass.certificate import costs
from isinglass.certificate.enclosure import Spectrum, dense, one_pass, rounding
from isinglass.certificate.lanczos import Lanczos, seeded_by
from isinglass.certificate.memo import remembered
from isinglass.core.couplings import Couplings
from isinglass.core.limits import require_memory
from isinglass.core.run import Run
from isinglass.core.types import Floats

__all__ = ["Spectrum", "bounds", "centred", "extreme_vectors", "refinements", "settled"]

_SLACK = 5e-3
"""The margin that `bounds` accepts once tighter bounds stop being nearly free."""
_NEARLY_FREE = 5e6
_SHARP = 1e-8
_FEWEST_STEPS, _MOST_STEPS = 6, 4096
_LARGEST_DENSE = 3000
"""LAPACK cannot be interrupted, so it gets no matrix that takes more than a second or two."""
_SPARE_VECTORS, _FILTER_ROUNDS, _FILTER_DEGREE = 4, 12, 16


class _Rung(NamedTuple):
    spectrum: Spectrum
    price: float
    """The cost of the next rung; infinity if there is none."""
    steps: int
    """The Lanczos steps that the next rung adds; 0 if it takes every eigenvalue."""


def bounds(J: Couplings, run: Run) -> Spectrum:
    """Safe ends of the spectrum of J, within half a percent of the width and usually far closer.

    The answer depends on J alone, and is remembered for as long as J lives.
    """
    shifted, shift = centred(J)
    return settled(shifted, run).shifted(shift)


@remembered
def centred(J: Couplings) -> tuple[Couplings, float]:
    """(J - shift I, shift), so that a large constant on the diagonal costs no digits."""
    shift = float(J.own.min() / 2 + J.own.max() / 2) if J.n else 0.0
    return Couplings(J.own - shift, J.pairs, J.U, J.w), shift


def settled(J: Couplings, run: Run, slack: float = _SLACK) -> Spectrum:
    """The first of the `refinements` that is within the slack and dear to improve."""
    for spectrum, price in refinements(J, run):
        if spectrum.slack <= (slack if price > _NEARLY_FREE else _SHARP):
            break
    return spectrum


def refinements(J: Couplings, run: Run) -> Iterator[tuple[Spectrum, float]]:
    """Yield ever tighter bounds, each with the cost of asking for the next.

    One pass comes first, then ever longer Lanczos recurrences, and every eigenvalue once that is
    the cheaper way on. The sequence is the same whatever was asked before.
    """
    ladder = _ladder(J)
    rungs, lanczos = ladder[0]
    for level in itertools.count():
        if level == len(rungs):
            rung, lanczos = _climb(J, rungs[-1], lanczos, run)
            rungs = (*rungs, rung)
            ladder[0] = rungs, lanczos  # in one step, so that threads and Ctrl-C cannot tear it
        yield rungs[level].spectrum, rungs[level].price
        if rungs[level].price == math.inf:
            return


@remembered
def _ladder(J: Couplings) -> list[tuple[tuple[_Rung, ...], Lanczos | None]]:
    """A cell that holds the rungs climbed so far, and the recurrence at the last of them."""
    return [((_rung(J, one_pass(J), 0),), None)]


def _climb(
    J: Couplings, last: _Rung, lanczos: Lanczos | None, run: Run
) -> tuple[_Rung, Lanczos | None]:
    run.check()
    if not last.steps:
        return _Rung(dense(J), math.inf, 0), None
    lanczos = (lanczos or Lanczos.start(J)).extended(J, last.steps, run)
    taken = _MOST_STEPS if lanczos.exhausted else lanczos.steps
    return _rung(J, last.spectrum & lanczos.spectrum(), taken), lanczos


def _rung(J: Couplings, spectrum: Spectrum, taken: int) -> _Rung:
    """Plan what follows a bound for which this many Lanczos steps were taken."""
    if spectrum.slack <= 4 * rounding(J.n):
        return _Rung(spectrum, math.inf, 0)
    steps = min(max(_FEWEST_STEPS, taken // 3), _MOST_STEPS - taken)
    direct = costs.eigenvalues(J) if J.n <= _LARGEST_DENSE else math.inf
    if not steps or direct <= 2 * (taken + steps) * costs.product(J):
        return _Rung(spectrum, direct, 0)
    return _Rung(spectrum, (steps + _FEWEST_STEPS) * costs.product(J), steps)


def extreme_vectors(
    J: Couplings, k: int, run: Run, end: Literal["top", "bottom"] = "top"
) -> tuple[Floats, Floats]:
    """Approximate eigenpairs from one end of the spectrum, the outermost first.

    Returns min(k, n) values, and as many orthonormal columns whose Rayleigh quotients they are.
    The work is bounded: eigenvalues that stand apart come out sharply, repeated ones included, and
    at the edge of a continuum the vectors mix its outermost eigenvectors.
    """
    sign = 1 if end == "top" else -1
    size = k + _SPARE_VECTORS
    filtering = _FILTER_ROUNDS * _FILTER_DEGREE * size * costs.product(J) / 4
    if size >= J.n or (J.n <= _LARGEST_DENSE and 2 * costs.eigenvalues(J) <= filtering):
        values, vectors = np.linalg.eigh(J.toarray())
        return values[::-sign][:k], vectors[:, ::-sign][:, :k].copy()
    require_memory(48 * J.n * size, f"{k:,} eigenvectors of {J.n:,} spins")
    J, shift = centred(J)
    ends = settled(J, run, slack=0.2)
    far, near = (ends.low, ends.high)[::sign]
    block = seeded_by(J).standard_normal((J.n, size))
    for _ in range(_FILTER_ROUNDS):
        basis = np.linalg.qr(block)[0]
        image = J @ basis
        values, turn = np.linalg.eigh(basis.T @ image)
        values, turn = values[::-sign], turn[:, ::-sign]
        vectors = basis @ turn
        if abs(image @ turn - vectors * values)[:, :k].max(initial=0) <= _SHARP * ends.width:
            break
        cut = far + sign * max(abs(values[-1] - far), ends.width / 100)
        block = _filtered(J, vectors, far, cut, near, run)
    return values[:k] + shift, vectors[:, :k].copy()


def _filtered(J: Couplings, block: Floats, far: float, cut: float, near: float, run: Run) -> Floats:
    """Apply the Chebyshev polynomial that is small from far to cut and grows towards near."""
    middle, half = (far + cut) / 2, (cut - far) / 2
    growth = math.acosh(max((near - middle) / half, 1.001))
    # Growth past e^18 would drown the lesser vectors in the rounding of the leading one.
    degree = min(_FILTER_DEGREE, int(18 / growth))
    previous, current = block, (J @ block - middle * block) / half
    for _ in range(degree - 1):
        run.check()
        previous, current = current, (J @ current - middle * current) * (2 / half) - previous
    return current
