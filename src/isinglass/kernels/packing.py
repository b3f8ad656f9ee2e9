"""Between rows of spins and words that hold one site of 64 chains."""

import numpy as np

from isinglass.core.jit import tight_kernel
from isinglass.core.types import Array, Spins
from isinglass.kernels.bits import LANES, blocks_for

_SITES_IN_CACHE = 2048


def pack(spins: Spins) -> Array:
    """(chains, n) spins to (blocks, n) words. Bit c % 64 of block c // 64 is set if c is up."""
    words = np.zeros((blocks_for(len(spins)), spins.shape[1]), np.uint64)
    rows = np.ascontiguousarray(spins, np.int8).view()
    rows.flags.writeable = False  # so that the kernel has one type to compile for
    _pack(rows, words)
    return words


def unpack(words: Array, chains: int | Array) -> Spins:
    """The inverse of `pack`, for the first ``chains`` chains or for those with these numbers."""
    numbers = chains.astype(np.int64) if isinstance(chains, np.ndarray) else np.arange(chains)
    spins = np.empty((len(numbers), words.shape[1]), np.int8)
    _unpack(np.ascontiguousarray(words), numbers, spins)
    return spins


@tight_kernel
def _pack(spins: Spins, words: Array) -> None:
    for block in range(len(words)):
        for left in range(0, words.shape[1], _SITES_IN_CACHE):
            target = words[block, left : left + _SITES_IN_CACHE]
            for lane in range(min(LANES, len(spins) - block * LANES)):
                source = spins[block * LANES + lane, left:]
                for i in range(len(target)):
                    target[i] |= np.uint64(source[i] > 0) << np.uint64(lane)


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
