"""Time isinglass beside its peers, interleaved in one process."""

import ctypes
import gc
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import isinglass as ig

DATA = Path(os.environ["ISINGLASS_DATA"]) if os.environ.get("ISINGLASS_DATA") else None
"""The folder of public instances. Cases that need it yield nothing without it."""
_STATUS = Path("/proc/self/status")


@dataclass(frozen=True)
class Row:
    """One line of the table. ``met`` is None where there is no target."""

    job: str
    ours: str
    peer: str = ""
    ratio: str = ""
    target: str = ""
    met: bool | None = None


def timed(call: Callable[[], object]) -> float:
    """The seconds that one call takes."""
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def best_times(calls: dict[str, Callable[[], object]], repeats: int = 3) -> dict[str, float]:
    """The best seconds of each call over interleaved rounds. A call past 5 s runs only once."""
    best: dict[str, float] = {}
    for _ in range(repeats):
        for name, call in calls.items():
            if best.get(name, 0) < 5:
                best[name] = min(best.get(name, float("inf")), timed(call))
    return best


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("us", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def versus(job: str, ours: float, peer_name: str, peer: float, target: float | None = None) -> Row:
    """The row for two timings of one job; ``target`` is the least ratio of the peer's to ours."""
    ratio = peer / ours
    wanted, met = ("", None) if target is None else (f"{target:.3g}x", ratio >= target)
    shown = f"{ratio:.3g}x" if ratio < 999 else f"{round(ratio, -1):,.0f}x"
    return Row(job, duration(ours), f"{peer_name} {duration(peer)}", shown, wanted, met)


def race(
    job: str,
    ours: Callable[[], object],
    peers: dict[str, Callable[[], object]],
    target: float | None = None,
) -> Row:
    """Time one job against the fastest of the peers, after a first call that compiles."""
    ours()
    times = best_times({"isinglass": ours, **peers})
    fastest = min(peers, key=times.__getitem__)
    return versus(job, times["isinglass"], fastest, times[fastest], target)


def measured(call: Callable[[], object]) -> tuple[float, float]:
    """The seconds of one call, and the bytes by which it raises this process's peak (on Linux)."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or the call could hide in memory that was freed earlier
    Path("/proc/self/clear_refs").write_text("5")
    before = peak_in(_STATUS)
    return timed(call), peak_in(_STATUS) - before


def peak_in(status: Path) -> float:
    """The peak resident bytes in a process's status file."""
    return 1024 * float(status.read_text().partition("VmHWM:")[2].split()[0])


def fresh(model: ig.Model) -> ig.Model:
    """The same model, with nothing remembered about it."""
    return ig.Model(model.J.scaled(1.0), model.h, labels=model.labels).as_binary(model.binary)
