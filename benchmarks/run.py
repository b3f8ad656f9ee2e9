"""Run the benchmarks and print their tables.

Each file in cases/ is an area, and runs in a process of its own with every library held to one
thread. `make benchmark` installs the peers first. An area yields rows from ``run()``, or lists
``TABLES`` of growth, to which the options below apply.
"""

import argparse
import cProfile
import importlib
import multiprocessing
import os
import platform
import pstats
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from growth import SIZES, Choice

HERE = Path(__file__).parent
_THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "RAYON")


def print_row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(cells: Sequence[str]) -> None:
    print()
    print_row(cells)
    print("|---" * len(cells) + "|")


def print_area(area: str, choice: Choice) -> int:
    """Print one area's rows as they come, and return how many missed their target."""
    cases = importlib.import_module(f"cases.{area}")
    print(f"\n### {area}")
    if hasattr(cases, "TABLES"):
        sizes = " / ".join(f"{SIZES[size]:,}" for size in choice.sizes)
        print(
            f"\nTime at size {sizes}; peak memory of the last to finish; growth for tenfold size."
        )
        for table in cases.TABLES:
            for number, cells in enumerate(table.rows(choice)):
                (print_row if number else print_header)(cells)
        return 0
    print_header(["Job", "isinglass", "Peer", "Ratio", "Target", "Met"])
    missed = 0
    for row in cases.run():
        met = "" if row.met is None else "yes" if row.met else "**no**"
        print_row([row.job, row.ours, row.peer, row.ratio, row.target, met])
        missed += met == "**no**"
    return missed


def profile_area(area: str, choice: Choice) -> int:
    with cProfile.Profile() as profile:
        missed = print_area(area, choice)
    pstats.Stats(profile).sort_stats("cumulative").print_stats("src/isinglass", 40)
    return missed


def processor() -> str:
    from llvmlite import binding

    features = binding.get_host_cpu_features()
    vectors = (
        "AVX-512" if features.get("avx512f") else "AVX2" if features.get("avx2") else "no AVX2"
    )
    return (
        f"{binding.get_host_cpu_name()} ({platform.machine()}, {vectors}), {os.cpu_count()} cores"
    )


def main() -> None:
    known = sorted(path.stem for path in (HERE / "cases").glob("*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", help=f"by default all: {', '.join(known)}")
    parser.add_argument("--job", default="", help="only the jobs whose names start so")
    parser.add_argument("--family", default="", help="only the families whose names start so")
    parser.add_argument("--size", action="append", choices=SIZES, help="may be repeated")
    parser.add_argument("--limit", type=float, default=Choice.limit, help="seconds for each call")
    parser.add_argument("--profile", action="store_true", help="also list the dearest functions")
    given = parser.parse_args()
    if unknown := set(given.areas) - set(known):
        parser.error(f"no such area: {', '.join(unknown)}. The areas are {', '.join(known)}")
    sizes = tuple(size for size in SIZES if size in (given.size or SIZES))
    choice = Choice(given.job, given.family.replace("_", " "), sizes, given.limit)
    os.environ.update({f"{name}_NUM_THREADS": "1" for name in _THREAD_VARIABLES})
    print(f"Processor: {processor()}", flush=True)
    missed, work = 0, profile_area if given.profile else print_area
    for area in given.areas or known:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            missed += process.submit(work, area, choice).result()
    print(f"\nTargets missed: {missed}")


if __name__ == "__main__":
    main()
