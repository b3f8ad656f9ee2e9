"""Products of spins with directions, and with one another."""

import numpy as np

from isinglass.core.jit import tight_kernel
from isinglass.core.types import Array, Floats
from isinglass.kernels.bits import LANES
from isinglass.kernels.vector import splat, store, where


def project(directions: Floats, words: Array) -> Floats:
    """d's for each row d of the directions, with a column for each chain of the words."""
    out = np.empty((len(directions), len(words) * LANES))
    _project(directions, words, out)
    return out


@tight_kernel
def _project(directions: Floats, words: Array, out: Floats) -> None:
    for block in range(len(words)):
        for d in range(len(directions)):
            total = splat(0.0)
            for i in range(words.shape[1]):
                total += where(words[block, i], splat(directions[d, i]), -directions[d, i])
            store(out[d], block * LANES, total)


@tight_kernel
def add_products(
    means: Floats, values: Floats, pairs: Array, sums: Floats, squares: Floats
) -> None:
    """Add up (m_i v_j + v_i m_j)/2 and its square for each pair. A column is a draw."""
    for k in range(len(pairs)):
        i, j = pairs[k, 0], pairs[k, 1]
        m_i, m_j, v_i, v_j = means[i], means[j], values[i], values[j]
        total = square = 0.0
        for draw in range(len(m_i)):
            term = (m_i[draw] * v_j[draw] + v_i[draw] * m_j[draw]) / 2
            total += term
            square += term * term
        sums[k] += total
        squares[k] += square
