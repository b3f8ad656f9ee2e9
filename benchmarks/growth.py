"""Tables of time, peak memory and growth: a row per job, and three sizes in each cell."""

import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from harness import duration, measured, peak_in

import isinglass as ig
from isinglass.core import clock

SIZES = {"small": 20, "usual": 2000, "large": 20_000}
_REPEAT_BELOW = 1.0
"""A quicker call runs twice, since the first may load kernels from the cache."""
_COMPILING_SECONDS = 180

Call = Callable[[], object]


class Cost(NamedTuple):
    seconds: float
    bytes: float


class Overtime(BaseException):
    """A call ran past its limit. No handler in the library may take this for its own."""


@dataclass(frozen=True)
class Choice:
    """What the command line selects. A job or a family is chosen by the start of its name."""

    job: str = ""
    family: str = ""
    sizes: tuple[str, ...] = tuple(SIZES)
    limit: float = 8.0


@contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    """Stop any call, whether or not it takes a time limit. Compiling does not count."""
    deadline = clock.now() + seconds

    def ring(*_: object) -> None:
        if clock.now() > deadline:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise Overtime

    signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, seconds, 0.1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def call_cost(prepare: Callable[[], Call], limit: float) -> Cost:
    """The cost of the call that ``prepare`` returns. Its memory is what it adds to the peak."""

    def once() -> tuple[Cost, bool]:
        with _alarm(limit):
            call = prepare()
        paused, modules = time.monotonic() - clock.now(), len(sys.modules)
        with _alarm(limit):
            cost = Cost(*measured(call))
        return cost, time.monotonic() - clock.now() > paused + 0.01 or len(sys.modules) > modules

    first, warming = once()
    if warming:  # it compiled or imported something
        return once()[0]
    return min(first, once()[0]) if first.seconds < _REPEAT_BELOW else first


# The peak that wait4 reports for a child starts from its parent's, so the child reads its own.
_COMMAND = """
import atexit, pathlib
from isinglass.cli import main
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: pathlib.Path("peak").write_text(status.read_text()))
main()
"""


def command_cost(prepare: Callable[[], str], limit: float) -> Cost:
    """The cost of the whole process, for the command line that ``prepare`` returns."""
    command = [sys.executable, "-c", _COMMAND, *prepare().split()]

    def run(seconds: float) -> tuple[int | None, str]:
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        try:
            done = subprocess.run(command, timeout=seconds, check=False, **pipes)
        except subprocess.TimeoutExpired as late:
            return None, (late.stderr or b"").decode()
        return done.returncode, done.stderr.decode()

    while True:
        began = time.perf_counter()
        status, errors = run(limit)
        seconds = time.perf_counter() - began
        if "Compiling kernels. Later runs" not in errors:
            break
        if status is None:
            run(_COMPILING_SECONDS)
    if status is None:
        raise Overtime
    if status == 3:
        raise ig.NotConverged(errors)
    if status:
        raise RuntimeError(f"isinglass {' '.join(command[3:])} failed: {errors}")
    return Cost(seconds, peak_in(Path("peak")))


@dataclass(frozen=True)
class Table:
    """Each job on each family, at each size.

    A job takes what a family builds, does what is not to be timed, and returns what ``cost``
    measures. It works in an empty folder. Without families, a job takes the size itself.
    """

    jobs: Mapping[str, Callable[[Any], Any]]
    families: Mapping[str, Callable[[int], Any]] = field(default_factory=lambda: {"cost": int})
    cost: Callable[[Callable[[], Any], float], Cost] = call_cost

    def rows(self, choice: Choice) -> Iterator[list[str]]:
        """The header and then a row per job, or nothing if the choice leaves this table out."""
        jobs = [name for name in self.jobs if name.startswith(choice.job)]
        families = [name for name in self.families if name.startswith(choice.family)]
        if not (jobs and families):
            return
        yield ["Job", *map(str.capitalize, families)]
        inputs = [{size: self.families[x](SIZES[size]) for size in choice.sizes} for x in families]
        for job in jobs:
            yield [job, *(self._cell(job, by_size, choice.limit) for by_size in inputs)]

    def _cell(self, job: str, inputs: dict[str, Any], limit: float) -> str:
        times, costs = [], {}
        for size, given in inputs.items():
            try:
                with TemporaryDirectory() as folder, chdir(folder):
                    costs[size] = self.cost(partial(self.jobs[job], given), limit)
                times.append(duration(costs[size].seconds))
            except (ig.NotConverged, ig.TooLarge):
                times.append("refused")
            except (ig.IsinglassError, RuntimeError) as error:
                print(f"{job}, {size}: {error}", file=sys.stderr)
                times.append("**failed**")
            except Overtime:
                times.append(f"over {limit:g} s")
                break
        parts = [" / ".join(times)]
        if costs:
            parts.append(f"{[*costs.values()][-1].bytes / 1e6:.0f} MB")
        if {"usual", "large"} <= costs.keys():
            parts.append(f"{round(costs['large'].seconds / costs['usual'].seconds, 1):g}x")
        return "; ".join(parts)
