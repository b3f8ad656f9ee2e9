"""Operation counts, in units of one spin update of one chain on a sparse graph.

They only choose between answers that are all valid, so rough figures will do.
"""

from isinglass.core.couplings import Couplings

_CALL = 30_000
_FEWEST_CHAINS = 32
"""Chains are vector lanes, so fewer than this cost as much."""
_SPINS_IN_CACHE = 2**16


def product(J: Couplings) -> float:
    """One product J x, or any other single pass over the couplings."""
    pairs = J.n**2 / 3 if J.is_dense else J.pairs.nnz
    return float(_CALL + 8 * J.n + pairs + 3 * J.U.nnz)


def eigenvalues(J: Couplings) -> float:
    """Every eigenvalue of the matrix written out."""
    return _CALL + 50 * J.n**2 + J.n**3 / 12


def sweep(J: Couplings, draws: int) -> float:
    """One update of every spin of every chain, in an order that streams through memory."""
    entries = J.n**2 / 2 if J.is_dense else J.pairs.nnz
    return max(draws, _FEWEST_CHAINS) * (0.7 * J.n + float(entries + 2 * J.U.nnz) / 25)


def scatter(J: Couplings) -> float:
    """How much more an update costs at a random site than in a sweep."""
    return 1.4 if J.n <= _SPINS_IN_CACHE else 3.0
