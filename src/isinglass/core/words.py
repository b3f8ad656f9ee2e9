"""Numbers in sentences."""


def counted(count: int, noun: str, plural: str = "") -> str:
    """Write ``1 spin`` or ``1,000 spins``. Give the ``plural`` where it is not the noun and s."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
