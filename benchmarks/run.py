"""Run the benchmarks and print the table: ``python benchmarks/run.py [AREA ...]``.

Each file in cases/ is an area, and runs in a process of its own with every library held to one
thread. `make benchmark` installs the peers first.
"""

import importlib
import multiprocessing
import os
import platform
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

HERE = Path(__file__).parent
_THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "RAYON")


def print_area(area: str) -> int:
    """Print one area's rows as they come, and return how many missed their target."""
    print(f"\n### {area}\n\n| Job | isinglass | Peer | Ratio | Target | Met |", flush=True)
    print("|---|---|---|---|---|---|")
    missed = 0
    for row in importlib.import_module(f"cases.{area}").run():
        met = "" if row.met is None else "yes" if row.met else "**no**"
        cells = (row.job, row.ours, row.peer, row.ratio, row.target, met)
        print(f"| {' | '.join(cells)} |", flush=True)
        missed += met == "**no**"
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
    areas = sys.argv[1:] or known
    if unknown := set(areas) - set(known):
        sys.exit(f"no such area: {', '.join(unknown)}. The areas are {', '.join(known)}")
    os.environ.update({f"{name}_NUM_THREADS": "1" for name in _THREAD_VARIABLES})
    print(f"Processor: {processor()}", flush=True)
    missed = 0
    for area in areas:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            missed += process.submit(print_area, area).result()
    print(f"\nTargets missed: {missed}")


if __name__ == "__main__":
    main()
