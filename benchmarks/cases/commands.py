"""Whole commands on a small model, beside the imports that no Numba program can avoid."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Row, best_times, duration, timed

GLASS = Path(__file__).parents[2] / "examples/glass.txt"
COMMANDS = {
    "--help": 1,
    "generate sherrington-kirkpatrick 16 --output small.csv": 2.5,
    "convert small.csv small.npz": 2.5,
    "certify small.csv": 2.5,
    "sample small.csv --output draws.npz": 2.5,
    "logz small.csv": 2.5,
    "marginals small.csv": 2.5,
    "ground-state small.csv": 2.5,
    "maxcut small.csv": 2.5,
    "scan small.csv --betas 0.5,1": 2.5,
    "certify glass.txt --beta 0.14": 2.5,
    "sample glass.txt --beta 0.14 --output draws.npz": 2.5,
    "logz glass.txt --beta 0.14": 2.5,
    "marginals glass.txt --beta 0.14 --draws 1000": 2.5,
    "maxcut glass.txt --sweeps 100": 2.5,
    "reduce k4.g6 --gamma 2": 2.5,
}


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "glass.txt").write_bytes(GLASS.read_bytes())
        Path(folder, "k4.g6").write_text("C~\n")

        def python(*arguments: str, **variables: str) -> None:
            command, environment = [sys.executable, *arguments], os.environ | variables
            subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)

        imports = partial(python, "-c", "import numba, scipy.sparse")
        for line, most in COMMANDS.items():
            ours = partial(python, "-m", "isinglass", *line.split())
            ours()
            times = best_times({"ours": ours, "imports": imports})
            ratio = times["ours"] / times["imports"]
            cells = duration(times["ours"]), f"the imports {duration(times['imports'])}"
            yield Row(
                f"isinglass {line}", *cells, f"{ratio:.2g}x", f"at most {most}x", ratio <= most
            )
        for line in ("sample glass.txt --beta 0.14", "maxcut glass.txt --sweeps 100"):
            cold = partial(
                python, "-m", "isinglass", *line.split(), NUMBA_CACHE_DIR=f"{folder}/{line[0]}"
            )
            yield Row(f"First run, with compiling: isinglass {line}", duration(timed(cold)))
