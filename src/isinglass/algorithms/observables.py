"""The six moments behind a scan, from readings of the energy and the mean spin m."""

from typing import Any

import numpy as np

from isinglass.core.types import Floats

MOMENTS = ("log_z", "energy", "energy_variance", "order", "order_variance", "binder")
"""The energy is the log weight without its constant, and the order is the absolute mean of the
variables."""


class Readings:
    """Readings of any shape, of which the one at the index ``typical`` has a fair weight.

    Attributes
    ----------
    terms
        The arrays whose means `moments` takes.
    """

    def __init__(self, energy: Floats, m: Floats, binary: bool, typical: Any) -> None:
        order = (1 + m) / 2 if binary else abs(m)
        # Moments about a typical value keep their digits when the variance is tiny.
        self._energy, self._order = energy[typical], order[typical]
        e, o = energy - self._energy, order - self._order
        self.terms = e, e**2, o, o**2, m**2, m**4

    def moments(self, means: Floats) -> Floats:
        """The `MOMENTS` after log Z, for each row of means of the ``terms``."""
        e1, e2, o1, o2, m2, m4 = means.T
        binder = 1 - np.divide(m4, 3 * m2**2, out=np.full_like(m4, np.nan), where=m2**2 > 0)
        return np.column_stack(
            [self._energy + e1, e2 - e1**2, self._order + o1, o2 - o1**2, binder]
        )
