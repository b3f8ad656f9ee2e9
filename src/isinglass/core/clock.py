"""The clock of time limits, which stands still while a kernel is being compiled.

Otherwise a first run would spend its whole limit compiling, and have nothing to show.
"""

import time

_paused = 0.0
_pauses: list[float] = []
"""When each pause under way began. Numba compiles one function at a time, but they nest."""


def now() -> float:
    """Seconds since some moment, without the pauses."""
    return next(iter(_pauses), time.monotonic()) - _paused


def pause() -> None:
    _pauses.append(time.monotonic())


def resume() -> None:
    global _paused
    if len(_pauses) == 1:  # before it is dropped, so that no other thread sees the clock jump ahead
        _paused += time.monotonic() - _pauses[0]
    _pauses.pop()
