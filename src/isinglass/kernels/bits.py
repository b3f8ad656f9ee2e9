"""Chains come in blocks of 64, and a site of a block is the bits of one word."""

LANES = 64


def blocks_for(chains: int) -> int:
    """The number of blocks that hold this many chains."""
    return -(-chains // LANES)
