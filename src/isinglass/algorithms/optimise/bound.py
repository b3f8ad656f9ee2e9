"""An upper bound on s'Js/2 from eigenvalues."""

import numpy as np

from isinglass.certificate.spectrum import bounds
from isinglass.core.couplings import Couplings
from isinglass.core.run import Run


def upper_bound(J: Couplings, run: Run) -> float:
    y = J @ np.ones(J.n)
    return float(y.sum() + J.n * bounds(Couplings(J.own - y, J.pairs, J.U, J.w), run).high) / 2
