"""The heat-bath decision for the eight chains of a thread, and the random bits that feed it.

The uniform u of an update is a function of the update's number and of two words of the block's
stream. The first word gives the leading 16 bits for all eight chains, and the second the rest.
"""

import math
from types import FunctionType
from typing import Any

import numba
import numpy as np

from isinglass.kernels import noise
from isinglass.kernels.cuda.device import OCTETS, device_function, instruction

CLOSE_CALL = np.float32(1e-5)
"""16 bits give u to 2^-17, or 7.7e-6, and the rough sigmoid is within 5e-7."""

_MULTIPLIERS = np.uint32(0xD2511F53), np.uint32(0xCD9E8D57)
_KEY_STEPS = np.uint64(0x9E3779B9), np.uint64(0xBB67AE85)
_BELOW_128 = np.float32(128 - 2**-17)
"""`_sixteen` less this is the middle of the cell of u that the 16 bits name."""
_SLOPE = np.float32(-2 / math.log(2))


@device_function
def coins_for(words: Any, step: int) -> Any:
    """What `goes_up` needs for one update. It does not depend on the spins."""
    return _philox(step, words[0]), words, step


@device_function
def goes_up(fields: Any, coins: Any) -> Any:
    """The mask of those of eight chains whose field exceeds its noise.

    That is where u < sigmoid(2 field). The leading 16 bits of each u and the hardware's rough
    sigmoid nearly always settle it. The full noise is computed only for a close call.
    """
    leading, words, step = coins
    up, nearest = np.uint32(0), np.float32(1)
    for lane in range(7, -1, -1):
        u = np.uint32(_sixteen(leading, lane)).view(np.float32) - _BELOW_128
        chance = _rough_inverse(np.float32(1) + _rough_exp2(np.float32(fields[lane]) * _SLOPE))
        up = np.uint32(up << 1 | np.float32(u - chance).view(np.uint32) >> 31)
        nearest = min(nearest, abs(u - chance))
    if nearest < CLOSE_CALL:
        up = np.uint32(0)
        for lane in range(8):
            rest = _philox(step, words[OCTETS] ^ np.uint64(lane))
            bits = np.int64(_sixteen(leading, lane) & 0xFFFF) << 36
            bits |= np.int64(rest[0]) << 4 | rest[1] & 15
            full = _double_noise(bits) if fields.itemsize == 8 else _single_noise(bits >> 29)
            up = np.uint32(up | (fields[lane] > full) << lane)
    return up


@device_function
def _sixteen(words: Any, lane: int) -> Any:
    """A lane's 16 bits of four words, as the last bits of a float32 of 128 + bits/2^16."""
    return _half_under_128(words[lane >> 1], 0x7632 if lane & 1 else 0x7610)


@device_function
def _philox(step: int, stream: Any) -> tuple[Any, Any, Any, Any]:
    """Philox4x32-10 (Salmon, Moraes, Dror and Shaw) of the counter (step, stream), with key 0.

    The CPU's generator has a state, which threads could only share by taking turns.
    """
    a, b = np.uint32(np.uint64(step)), np.uint32(np.uint64(step) >> 32)
    c, d = np.uint32(stream), np.uint32(stream >> 32)
    for turn in range(10):
        first, second = _wide_product(a, _MULTIPLIERS[0]), _wide_product(c, _MULTIPLIERS[1])
        a = np.uint32(second >> 32 ^ b ^ np.uint64(turn) * _KEY_STEPS[0])
        c = np.uint32(first >> 32 ^ d ^ np.uint64(turn) * _KEY_STEPS[1])
        b, d = np.uint32(second), np.uint32(first)
    return a, b, c, d


def _shared(function: Any, **replaced: Any) -> Any:
    """Compile the source of a function in `noise` for the GPU, with some of its names replaced."""
    source = function.py_func
    return device_function(FunctionType(source.__code__, source.__globals__ | replaced))


def _scalar_noise(real: Any, integer: Any) -> Any:
    double, kind = real is np.float64, numba.from_dtype(np.dtype(real))
    operations = {
        "_real": device_function(lambda constant: real(constant)),
        "is_double": device_function(lambda bits: double),
        "bits_of": device_function(lambda value: real(value).view(integer)),
        "from_bits": device_function(lambda bits: integer(bits).view(real)),
        "to_float": device_function(lambda bits: real(integer(bits))),
        "fma": instruction(
            f"fma.rn.f{kind.bitwidth} $0, $1, $2, $3;",
            kind(kind, kind, kind),
            lambda a, b, c: real(float(a) * float(real(b)) + float(real(c))),
        ),
    }
    uniform_from = _shared(noise.uniform_from, **operations)
    return _shared(noise.noise_from, uniform_from=uniform_from, **operations)


_OF_REAL, _OF_WORDS = numba.float32(numba.float32), (numba.uint32, numba.uint32)
_rough_exp2 = instruction("ex2.approx.ftz.f32 $0, $1;", _OF_REAL, lambda x: 2 ** min(x, 100))
_rough_inverse = instruction("rcp.approx.ftz.f32 $0, $1;", _OF_REAL, np.reciprocal)
_wide_product = instruction(
    "mul.wide.u32 $0, $1, $2;", numba.uint64(*_OF_WORDS), lambda a, b: np.uint64(a) * b
)
_half_under_128 = instruction(
    "prmt.b32 $0, $1, 0x43000000, $2;",
    numba.uint32(*_OF_WORDS),
    lambda word, choice: np.uint32(word >> 8 * (choice & 3) & 0xFFFF | 0x43000000),
)
_single_noise = _scalar_noise(np.float32, np.int32)
_double_noise = _scalar_noise(np.float64, np.int64)
