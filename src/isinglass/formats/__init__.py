"""Read and write models and results."""

from typing import Any

import numpy as np

from isinglass.core.couplings import Couplings
from isinglass.core.model import Model
from isinglass.core.results import Result
from isinglass.formats import archive, uai
from isinglass.formats.arrays import Members, open_zip
from isinglass.formats.files import PathLike, atomic, reading


def load(path: PathLike, *, evidence: Any = None) -> Model | Result:
    """Read a rudy, UAI or .npz file."""
    given = {}
    if evidence is not None:
        with reading(evidence) as source:
            given = uai.read_evidence(source.text)
    with reading(path) as source:
        if source.suffix == ".npz":
            with open_zip(source) as opened:
                return archive.read(Members(source, opened))
        if source.suffix == ".uai":
            return uai.read(source.text, given)
        header, *lines = [line for line in source.text.splitlines() if not line.startswith("#")]
        n, (i, j, weights) = int(header.split()[0]), np.loadtxt(lines, ndmin=2).T
        return Model(Couplings.from_edges(n, i - 1, j - 1, weights), labels=range(1, n + 1))


def save(thing: Model | Result, path: PathLike) -> None:
    """Write an .npz file."""
    with atomic(path) as stream:
        archive.write(thing, stream)
