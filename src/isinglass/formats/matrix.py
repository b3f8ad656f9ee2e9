"""A square table of couplings, with or without names above and beside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from isinglass.core.errors import ModelError
from isinglass.core.limits import require_memory
from isinglass.core.matrices import as_labels as distinct
from isinglass.core.model import Model
from isinglass.core.types import Array, Floats
from isinglass.core.words import counted
from isinglass.formats.cells import as_labels, integer, is_counter, is_text
from isinglass.formats.table import Table


@dataclass(frozen=True)
class Layout:
    """Where the numbers of a matrix are: in ``body``, after ``stub`` columns of row names."""

    body: Table
    names: list[str] | None
    stub: int

    @classmethod
    def of(cls, table: Table) -> "Layout":
        """Names that are numbers are told from data by an empty corner, or by a row too many."""
        line, first = table.head[0]
        stubs = [cells[0] for _, cells in table.head]
        names = table.header[1] if table.header else None
        if names is None and len(stubs) > 1:
            whole = all(integer(name) is not None for name in first[1:])
            if whole and not first[0] and all(stubs[1:]) and set(stubs[1:]) <= set(first[1:]):
                return cls(table.below(line), first[1:], 1)
            if len(first) > 1 and is_counter(first):
                if len(table.head[1][1]) == len(first) + 1:
                    return cls(table.below(line), first, 1)
                if sum(1 for _ in islice(table.rows(), len(first) + 2)) == len(first) + 1:
                    return cls(table.below(line), first, 0)
        if names is None:
            return cls(table, None, int(len(stubs) > 1 and all(map(is_text, stubs))))
        if table.width > len(names):  # R leaves out the corner
            return cls(table, names, 1)
        if not names[0] or all(map(is_text, stubs)) or set(stubs) <= set(names[1:]):
            return cls(table, names[1:], 1)
        return cls(table, names, 0)


def read(table: Table) -> Model:
    layout = Layout.of(table)
    body, stub = layout.body, layout.stub
    lines, stubs = [], []
    rows: list[Floats] = []
    for line, cells in body.rows():
        if len(rows) % 256 == 0:
            require_memory(40 * 256 * len(cells) + 32 * len(rows) * len(cells), "the matrix")
        lines.append(line)
        stubs.append(cells[0])
        row = body.numbers_in((line, [cell or "0" for cell in cells]), stub)
        if "" in cells:
            row[[not cell for cell in cells[stub:]]] = np.nan
        rows.append(row)

    n = max(map(len, rows), default=0) if layout.names is None else len(layout.names)
    n = max(n, len(rows)) if stub and layout.names is None else n
    for line, row in zip(lines, rows, strict=True):
        if len(row) > n:
            raise ModelError(f"line {line} has {len(row)} values, for {counted(n, 'name')}")
    if len(rows) != n:
        raise ModelError(
            f"the matrix is not square: it has {counted(n, 'column')}, and "
            f"{counted(len(rows), 'row')} up to line {lines[-1] if lines else body.after}"
        )
    require_memory(40 * n * n, f"a matrix of {n:,} spins")
    matrix = np.full((n, n), np.nan)
    for i, row in enumerate(rows):
        matrix[i, : len(row)] = row
    del rows

    names = layout.names if layout.names is not None or not stub else stubs
    if names is not None and not all(names):
        raise ModelError(f"column {names.index('') + stub + 1} has no name")
    labels = None if names is None else distinct(as_labels(names), n)
    if names is not None and stub and stubs != names:
        order = _order(stubs, names, lines)
        matrix, lines = matrix[order], [lines[k] for k in order]
    _fill_blanks(matrix, lines, stub, named=layout.names is not None)
    return Model(matrix, labels=labels)


def _order(stubs: list[str], names: list[str], lines: list[int]) -> list[int]:
    """For each column, the row of the same name. Rows that are only counted stay in place."""
    rows = {name: k for k, name in enumerate(stubs)}
    if rows.keys() == set(names):
        return [rows[name] for name in names]
    if is_counter(stubs):
        return list(range(len(stubs)))
    for k, name in enumerate(stubs):
        if name not in names:
            raise ModelError(f"line {lines[k]}: there is a row {name!r} and no column of that name")
    k = next(k for k, name in enumerate(stubs) if rows[name] != k)
    raise ModelError(f"line {lines[k]}: two rows are named {stubs[k]!r}")


def _fill_blanks(matrix: Floats, lines: list[int], stub: int, named: bool) -> None:
    """A whole triangle or the whole diagonal may be left blank. Any other blank is a gap."""
    blank: Array = np.isnan(matrix)
    if not blank.any():
        return
    matrix[blank] = 0
    below = np.tri(len(matrix), k=-1, dtype=bool)
    triangle = below if blank[below].all() else below.T
    if not named and blank[triangle].all() and np.ptp(matrix.diagonal()):
        raise ModelError(
            "this triangle could be with or without its diagonal. Name the columns, or fill the "
            "blanks with zeros"
        )
    for part in (triangle, np.eye(len(matrix), dtype=bool)):
        if blank[part].all():
            blank[part] = False
    if blank.any():
        i, j = np.argwhere(blank)[0]
        raise ModelError(f"line {lines[i]}, column {j + stub + 1}: a number is missing")


def rows_of(model: Model) -> Iterator[list[Any]]:
    """The table of J, with the labels above and beside it."""
    matrix = model.J.toarray()
    yield [None, *model.labels]
    for label, row in zip(model.labels, matrix, strict=True):
        yield [label, *row.tolist()]
