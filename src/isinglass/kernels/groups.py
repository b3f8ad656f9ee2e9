"""Cut a job's chains into groups that run side by side."""

import numpy as np

from isinglass.core.pool import workers
from isinglass.core.run import Run
from isinglass.kernels.bits import LANES, blocks_for

_SHORTEST, _LONGEST, _LONGEST_REMOTE = 5e-4, 0.1, 1.0
"""Predicted seconds per group. Shorter ones are not worth a thread; longer ones share badly."""
_MOST_BYTES = 2**24


def new_key(rng: np.random.Generator) -> int:
    """The number from which all the random streams of one job derive."""
    return int.from_bytes(rng.bytes(16))


def chain_groups(chains: range, n: int, block_seconds: float, run: Run) -> list[range]:
    """Split chains into runs of whole blocks, given the predicted time of one block."""
    longest = _LONGEST if run.executor is None else _LONGEST_REMOTE
    total = blocks_for(len(chains)) * block_seconds
    share = total if workers(run) == 1 else max(total / (8 * workers(run)), _SHORTEST)
    blocks = min(min(share, longest) / max(block_seconds, 1e-9), _MOST_BYTES / (LANES * (n + 8)))
    size = LANES * max(1, round(blocks))
    return [chains[first : first + size] for first in range(0, len(chains), size)]
