"""Sums over draws for the moments of pairs."""

from isinglass.core.jit import tight_kernel
from isinglass.core.types import Array, Floats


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
