"""Bounds on ln(Z/Zhat) in terms of the maximum cut, where Zhat is Z without the matchings."""

import math
from typing import NamedTuple, Self

import numpy as np

from isinglass.core.types import Guarantee
from isinglass.hardness.fields import Rule, log_pair, log_sum_exp

_MOST_POINTS = 2048


class CutInterval(tuple[float, float]):
    """(low, high), between which the maximum cut lies.

    Attributes
    ----------
    guarantee
        ``"certified"`` if a theorem gives it from the stated error of log Z, else ``"heuristic"``.
    """

    guarantee: Guarantee

    def __new__(cls, ends: tuple[float, float], guarantee: Guarantee = "certified") -> Self:
        interval = super().__new__(cls, ends)
        interval.guarantee = guarantee
        return interval

    def __repr__(self) -> str:
        return f"CutInterval({self}, {self.guarantee})"

    def __str__(self) -> str:
        low, high = math.floor(1000 * self.low) / 1000, math.ceil(1000 * self.high) / 1000
        return f"{low:.3f} to {high:.3f}"

    @property
    def low(self) -> float:
        return self[0]

    @property
    def high(self) -> float:
        return self[1]

    @property
    def cut(self) -> int | None:
        """The one whole number in the interval; None if it holds none or several."""
        return math.ceil(self.low) if math.ceil(self.low) == math.floor(self.high) else None


class Line(NamedTuple):
    """A bound on ln(Z/Zhat): ``start``, plus ``slope`` for each edge of the maximum cut."""

    start: float
    slope: float

    def at(self, cut: float) -> float:
        return self.start + self.slope * cut


class Band(NamedTuple):
    """lower(maximum cut) <= ln(Z/Zhat) <= upper(maximum cut), for a cubic graph on m vertices."""

    m: int
    lower: Line
    upper: Line

    def cuts(self, log_ratio: float, error: float) -> tuple[float, float]:
        """The range of maximum cuts that agree with ln(Z/Zhat) known to within the error."""
        if min(self.lower.slope, self.upper.slope) <= 0:
            return 0.0, 1.5 * self.m
        return (
            (log_ratio - error - self.upper.start) / self.upper.slope,
            (log_ratio + error - self.lower.start) / self.lower.slope,
        )

    @property
    def margin(self) -> float:
        """The least gap between the bands of two cuts. If it is positive, log Z pins the cut.

        A cubic graph's maximum cut lies between m and 3m/2.
        """
        return min(self.lower.at(c) - self.upper.at(c - 1) for c in (self.m, 1.5 * self.m + 1))


def edge_terms(t: int, field: float, w: float) -> tuple[float, float]:
    """(k ln A, D = k ln(B/A)), with A and B = cosh w +- tanh^2(field) sinh w and k = t/3."""
    same, differ = t / 3 * log_pair(np.array([field, -field]), field, w)
    return float(same), float(differ - same)


def phase_band(m: int, t: int, field: float, w: float, log_rho: tuple[float, float]) -> Band:
    """Lemma 3.3, corrected: 2^(1-m) rho-^m <= (Z/Zhat) / (A^(mt/2) exp(D cut)) <= rho+^m."""
    same, gain = edge_terms(t, field, w)
    return _band(m, (same + log_rho[0] / 1.5, gain), (same + log_rho[1] / 1.5, gain))


def field_band(m: int, t: int, grid: Rule, w: float) -> Band:
    """Jensen's inequality below and Finner's above, over the sizes of the gadgets' fields.

    With K = cosh w +- y y' sinh w on an uncut or a cut edge, that edge adds between k E ln K and
    (1/3) ln E K^t. This needs neither beta > 1 nor an odd core.
    """
    if len(grid.x) > _MOST_POINTS:  # fields that roam this far say nothing of the cut
        return _band(m, (-math.inf, 0), (math.inf, 0))
    log_p = (grid.log_p[:, None] + grid.log_p).ravel()
    pairs = t * np.array([log_pair(grid.x[:, None], grid.x, v).ravel() for v in (w, -w)])
    low, high = pairs @ np.exp(log_p) / 3, log_sum_exp(log_p + pairs) / 3
    return _band(m, (low[0], low[1] - low[0]), (high[0], high[1] - high[0]))


def _band(m: int, lower: tuple[float, float], upper: tuple[float, float]) -> Band:
    """From what an uncut edge adds and what a cut gains. At least 2 of 2^m phases cut the most."""
    edges, rarity = 1.5 * m, (m - 1) * math.log(2)
    return Band(
        m,
        Line(float(edges * lower[0] - rarity), float(lower[1])),
        Line(float(edges * upper[0]), float(upper[1])),
    )
