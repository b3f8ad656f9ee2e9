"""Between rows of spins and words that hold one site of 64 chains."""

import numpy as np

from isinglass.core.types import Array, Spins

LANES = 64
_SHIFTS = np.arange(8, dtype=np.uint8)[:, None]


def blocks_for(chains: int) -> int:
    """The number of blocks that hold this many chains."""
    return -(-chains // LANES)


def pack(spins: Spins) -> Array:
    """(chains, n) spins to (blocks, n) words. Bit c % 64 of block c // 64 is set if c is up."""
    chains, n = spins.shape
    blocks = blocks_for(chains)
    up = np.zeros((blocks * LANES, n), np.uint8)
    np.greater(spins, 0, out=up[:chains].view(np.bool_))
    octets = np.bitwise_or.reduce(up.reshape(blocks, 8, 8, n) << _SHIFTS, axis=2)
    return np.ascontiguousarray(octets.transpose(0, 2, 1)).view("<u8").reshape(blocks, n)


def unpack(words: Array, chains: int) -> Spins:
    """The inverse of `pack`, for the first ``chains`` chains."""
    blocks, n = words.shape
    used = min(8, -(-chains // 8))
    octets = words.astype("<u8", copy=False).view(np.uint8).reshape(blocks, n, 8)[:, :, :used]
    up = np.ascontiguousarray(octets.transpose(0, 2, 1))[:, :, None] >> _SHIFTS
    spins = up.reshape(blocks * used * 8, n)[:chains].view(np.int8)
    spins &= 1
    spins += spins
    spins -= 1
    return spins
