"""The heat-bath decision, nearly always settled by 16 bits of u and 16-bit arithmetic.

A spin takes the sign of its field f if |f| exceeds the noise, that is if u (1 + e) < 1 for
e = exp(-2|f|). Twice as many 16-bit lanes fit a register, and e needs no division or logarithm.
Only when some lane is too close to call are the other bits of u drawn, and the noise computed.
"""

import math
from typing import Any

from isinglass.core.jit import inline
from isinglass.kernels.noise import draw_lanes, noise_from, xoshiro
from isinglass.kernels.vector import (
    as_single,
    bits_of,
    clip,
    fma,
    high_product,
    is_double,
    narrow,
    own_registers,
    quarters,
    where,
    widen,
)

CLOSE_CALL = 12
"""Around 1, `rough_product` errs by less than this many units of 2^-16, whatever bits follow."""

_STEPS = 2048
"""In each halving of e."""
_SCALE = 2 * _STEPS / math.log(2)
_LARGEST = (2**15 - 1) / _SCALE
_TO_INTEGER = 1.5 * 2**23
"""Adding this leaves the nearest integer in the last bits of a float."""
_HALVING = 65531, 45311, 15134, 2590
"""2^-x on [0, 1] is about a - x (b - x (c - x d)), from the Chebyshev series, in units of 2^-16."""


@inline
def goes_up(field: Any, stream: Any) -> tuple[Any, Any]:
    """Return the mask of the spins that go up, each with chance sigmoid(2 f), and the stream."""
    first, stream = xoshiro(stream)
    second, stream = xoshiro(stream)
    u = quarters(first, second)
    product, negative = rough_product(field, u)
    down = product < u  # it has wrapped around, so it is past 1
    if product + CLOSE_CALL < 2 * CLOSE_CALL:
        rest, stream = draw_lanes(stream, field)
        down = _outweighed(where(negative, 0 - field, field), u, rest)
    return ~down ^ negative, stream


@inline
def rough_product(field: Any, u: Any) -> tuple[Any, Any]:
    """u (1 + e) in units of 2^-16 and modulo 1, and the mask of the fields taken as negative."""
    steps = narrow(bits_of(fma(clip(as_single(field), _LARGEST), _SCALE, _TO_INTEGER)))
    negative = steps > 2**15 - 1
    steps = where(negative, 0 - steps, steps)
    x = steps << 5
    a, b, c, d = _HALVING
    e = a - high_product(x, b - high_product(x, c - high_product(x, d)))
    return u + high_product(u, e >> (steps >> 11)), negative


@inline
def extended(leading: Any, rest: Any) -> Any:
    """The bits of a u that starts with the 16 ``leading`` ones, in the precision of the rest."""
    others = (52 if is_double(rest) else 23) - 16
    return (widen(leading, rest) << others) | (rest & ((1 << others) - 1))


@inline
def _outweighed(size: Any, leading: Any, rest: Any) -> Any:
    own_registers()
    return size < noise_from(extended(leading, rest))
