"""Between rows of spins and words that hold one site of 64 chains."""

import numpy as np

from isinglass.core.jit import tight_kernel
from isinglass.core.types import Array, Spins

LANES = 64
_SHIFTS = np.arange(8, dtype=np.uint8)[:, None]
_SITES_IN_CACHE = 2048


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


def unpack(words: Array, chains: int | Array) -> Spins:
    """The inverse of `pack`, for the first ``chains`` chains or for those with these numbers."""
    numbers = chains.astype(np.int64) if isinstance(chains, np.ndarray) else np.arange(chains)
    spins = np.empty((len(numbers), words.shape[1]), np.int8)
    _unpack(np.ascontiguousarray(words), numbers, spins)
    return spins


@tight_kernel
def _unpack(words: Array, chains: Array, spins: Spins) -> None:
    for top in range(0, len(chains), LANES):
        for left in range(0, words.shape[1], _SITES_IN_CACHE):
            for row in range(top, min(top + LANES, len(chains))):
                bit = np.uint64(1) << np.uint64(chains[row] % LANES)
                source = words[chains[row] // LANES, left : left + _SITES_IN_CACHE]
                target = spins[row, left:]
                for i in range(len(source)):
                    target[i] = 1 if source[i] & bit else -1
