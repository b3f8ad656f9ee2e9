"""Matrix Market files. Spins are numbered from 0, as in any other matrix, unless marked."""

import re
from typing import IO

import numpy as np
from scipy import sparse

from isinglass.core.errors import ModelError
from isinglass.core.limits import require_size
from isinglass.core.model import Model
from isinglass.core.words import counted
from isinglass.formats.entries import Entries, counts, write_entries
from isinglass.formats.table import Table

_FROM_ONE = "% spins are numbered from 1\n"


def read(text: str) -> Model:
    """Read with our own tables, as SciPy's reader adds repeats and takes 0,5 for 0."""
    banner = re.match(
        r"(?i)\s*%%?MatrixMarket\s+matrix\s+(coordinate|array)\s+(real|double|integer|pattern)"
        r"\s+(general|symmetric)\s",
        text,
    )
    table = Table(text, comment="%")
    if not banner or not table.head:
        raise ModelError(
            "line 1: expected '%%MatrixMarket matrix' for a real matrix that is general or "
            "symmetric, and then its size"
        )
    layout, kind, symmetry = (word.lower() for word in banner.groups())
    header = table.head[0]
    n, columns, *listed = counts(header, header[1], "rows columns entries")
    if n != columns:
        raise ModelError(f"line {header[0]}: J must be square, but its shape is {n, columns}")
    require_size(n)
    body = table.below(header[0])
    labels = range(1, n + 1) if _FROM_ONE in text[: body.start] else None
    if layout == "array":
        return Model(_dense(body, n, symmetry == "symmetric"), labels=labels)
    weighted = kind != "pattern"
    entries = Entries.read(body, (0, 1), 2 if weighted else None, 2 + weighted)
    entries.require_count(sum(listed))
    entries = entries.among(range(1, n + 1))
    J = entries.couplings() if symmetry == "symmetric" else entries.directed()
    return Model(J, labels=labels)


def _dense(body: Table, n: int, symmetric: bool) -> np.ndarray:
    """The entries come column by column, and from the diagonal down if symmetric."""
    cells = (cell for row in body.rows() for cell in body.numbers_in(row))
    values = np.fromiter(cells, np.float64)
    if len(values) != (count := n * (n + 1) // 2 if symmetric else n * n):
        announced = counted(count, "entry", "entries")
        raise ModelError(f"the header announces {announced}, but the file has {len(values):,}")
    if not symmetric:
        return values.reshape(n, n).T
    matrix = np.zeros((n, n))
    matrix[np.triu_indices(n)] = values
    return matrix


def write(model: Model, stream: IO[bytes]) -> None:
    lower = sparse.tril(model.J.tocsr(), format="coo")
    note = _FROM_ONE if model.n and model.labels[0] == 1 else ""
    size = f"{model.n} {model.n} {lower.nnz}\n"
    stream.write(f"%%MatrixMarket matrix coordinate real symmetric\n{note}{size}".encode())
    write_entries(stream, "{} {} {}\n", lower.row + 1, lower.col + 1, lower.data)
