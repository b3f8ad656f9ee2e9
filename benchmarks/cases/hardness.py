"""The paper's instances: a million spins solved and sampled, Glauber on them, and `paper`."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial

from harness import Row, best_times, duration, measured, timed, versus

import isinglass as ig


def instance(gadgets: int) -> ig.hardness.CliqueInstance:
    graph = ig.hardness.halin(gadgets, rng=0)
    return ig.hardness.reduce(graph, 2, n=1001, t=60, beta=1.35, w=-0.5)


def solve(gadgets: int) -> None:
    built = instance(gadgets)
    built.log_z(threads=1)
    built.model.log_weight(built.sample(10, rng=0, threads=1))


def exact(gadgets: int) -> Iterator[Row]:
    solve(4)
    times = best_times({"one": partial(solve, gadgets), "four": partial(solve, 4 * gadgets)})
    job = f"Build, exact log Z and 10 exact draws, {1001 * gadgets:,} spins"
    yield Row(job, duration(times["one"]))
    growth = times["four"] / times["one"]
    yield Row(
        "The same at four times the size",
        duration(times["four"]),
        ratio=f"{growth:.2g}x",
        target="at most 5x",
        met=growth <= 5,
    )
    _, peak = measured(partial(solve, gadgets))
    yield Row(f"{job}: peak memory", f"{peak / 1e6:.0f} MB", target="under 1 GB", met=peak < 1e9)


def sweeps(gadgets: int) -> Row:
    model = instance(gadgets).model
    cubic = ig.models.random_regular(model.n, 3, 0.5, couplings="signs", rng=0)
    calls = {
        name: partial(ig.glauber, each, 20, rng=0, threads=1)
        for name, each in (("cliques", model), ("cubic", cubic))
    }
    updates = 20 * 64 * model.n
    times = {name: seconds / updates for name, seconds in best_times(calls).items()}
    job = f"Glauber update, {model.n:,} spins in cliques"
    return versus(job, times["cliques"], "isinglass on a cubic graph", times["cubic"], 1 / 3)


def paper(*options: str) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        program = [sys.executable, "-c", "from isinglass.cli import main; main()"]
        command = [*program, "paper", "--threads", "1", "-o", folder, *options]
        seconds = timed(partial(subprocess.run, command, check=True, capture_output=True))
    return Row("isinglass paper", duration(seconds), target="about 60 s", met=seconds < 75)


def run() -> Iterator[Row]:
    yield from exact(1000)
    yield sweeps(1000)
    yield paper()
