"""Lines of the form ``i j value``, on which most formats are built."""

import io
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count, islice
from operator import itemgetter
from typing import IO, Any

import numpy as np
from scipy import sparse

from isinglass.core.couplings import Couplings
from isinglass.core.errors import ModelError
from isinglass.core.limits import require_size
from isinglass.core.matrices import mirrored
from isinglass.core.types import Array, Floats, Labels, Sparse
from isinglass.core.words import counted
from isinglass.formats.cells import as_labels, digits, integer, is_missing, is_number
from isinglass.formats.table import Table

PANDAS_FROM = 2_000_000
"""From this many characters, pandas reads a table in less time than its import takes.

Once it is imported, it pays from a fiftieth of that."""

_ROWS_AT_ONCE = 2**14


@dataclass(frozen=True)
class Entries:
    """The rows of a table, as positions among ``labels`` with a value each.

    As first read, ``labels`` is None if the ends are whole numbers, and ``ends`` holds those.
    """

    table: Table
    ends: Array
    values: Floats
    labels: Labels | None

    @classmethod
    def read(cls, table: Table, ends: tuple[int, int], value: int | None, width: int) -> "Entries":
        """Take these columns from rows of at most ``width`` cells. The default value is 1."""
        least = PANDAS_FROM // 50 if "pandas" in sys.modules else PANDAS_FROM
        if len(table.text) >= least and not table.margin:
            with suppress(ValueError, OverflowError):  # what is irregular is read row by row
                return cls(table, *_by_pandas(table, ends, value, width))
        return cls(table, *_by_rows(table, ends, value, width))

    def __len__(self) -> int:
        return len(self.values)

    def error(self, row: int, message: str) -> ModelError:
        return ModelError(f"line {self.table.line(int(row))}: {message}")

    def require_count(self, claimed: int) -> None:
        announced = counted(claimed, "entry", "entries")
        if len(self) < claimed:
            last = self.table.line(len(self) - 1) if len(self) else self.table.after
            raise ModelError(
                f"the header announces {announced}, but the file ends on line {last} "
                f"after {len(self):,}: it is cut short"
            )
        if len(self) > claimed:
            raise self.error(claimed, f"the header announces only {announced}")

    def require_numbers(self) -> None:
        """Refuse ends that are names."""
        if self.labels is not None:
            names = np.array([integer(str(label)) is None for label in self.labels])
            row, side = np.argwhere(names[self.ends.T])[0]
            name = self.labels[self.ends[side, row]]
            raise self.error(row, f"{name!r} is not the number of a vertex")

    def among(self, labels: range) -> "Entries":
        """The entries of a file whose header says which vertices there are."""
        self.require_numbers()
        require_size(labels.stop - labels.start, len(self))
        if (outside := (self.ends < labels.start) | (self.ends >= labels.stop)).any():
            row, side = np.argwhere(outside.T)[0]
            known = f"{labels.start} to {labels.stop - 1}"
            raise self.error(row, f"vertex {self.ends[side, row]} is not among {known}")
        return replace(self, ends=(self.ends - labels.start).astype(np.int32), labels=labels)

    def as_listed(self) -> "Entries":
        """The entries of a file whose vertices are those it lists. Numbers go in order."""
        if self.labels is not None:
            return self
        if not len(self):
            return self.among(range(0))
        low, high = int(self.ends.min()), int(self.ends.max())
        if high - low > 8 * len(self):
            numbers, ends = np.unique(self.ends, return_inverse=True)
            return replace(self, ends=ends.astype(np.int32), labels=numbers.tolist())
        ends = self.ends - low if low else self.ends
        used = np.zeros(high - low + 1, bool)
        used[ends] = True
        if used.all():
            return replace(self, ends=ends.astype(np.int32), labels=range(low, high + 1))
        ranks = np.cumsum(used, dtype=np.int32) - 1
        return replace(self, ends=ranks[ends], labels=(np.flatnonzero(used) + low).tolist())

    def directed(self) -> Sparse:
        """The matrix with each value at (i, j)."""
        return self._filled(self._rows())

    def couplings(self) -> Couplings:
        """The symmetric matrix. A pair listed both ways with one value is one coupling."""
        n = len(self.labels or ())
        require_size(n, len(self))
        upper = sparse.csr_array(
            (self.values, (np.minimum(*self.ends), np.maximum(*self.ends))), (n, n)
        )
        if upper.nnz == len(self):  # the usual file lists no pair twice
            return Couplings.of(mirrored(upper))
        rows = self._rows()
        mirror = rows.T.tocsr()
        later = rows.maximum(mirror)
        if later.nnz < 2 * rows.nnz - np.count_nonzero(rows.diagonal()):
            earlier = rows.minimum(mirror)
            pairs = earlier.data - 1, later.multiply(earlier > 0).data - 1
            if (differ := self.values[pairs[0]] != self.values[pairs[1]]).any():
                k = pairs[1][differ].argmin()
                raise self._repeat(pairs[0][differ][k], pairs[1][differ][k])
        return Couplings.of(self._filled(later))

    def _rows(self) -> Sparse:
        """The matrix that holds at (i, j) the row, from 1, that lists it. None may repeat."""
        n = len(self.labels or ())
        require_size(n, len(self))
        numbers = np.arange(1, len(self) + 1, dtype=np.int32)
        rows = sparse.csr_array((numbers, tuple(self.ends)), (n, n))
        if rows.nnz < len(self):
            keys = self.ends[0].astype(np.int64) * n + self.ends[1]
            _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
            again = int(np.argmax(firsts[which] != numbers - 1))
            raise self._repeat(firsts[which[again]], again)
        return rows

    def _filled(self, rows: Sparse) -> Sparse:
        values = np.concatenate([[0.0], self.values])[rows.data]
        return sparse.csr_array((values, rows.indices, rows.indptr), rows.shape)

    def _repeat(self, first: int, again: int) -> ModelError:
        pair = tuple((self.labels or ())[end] for end in self.ends[:, again])
        return self.error(
            again,
            f"the pair {pair} has the value {self.values[again]:.10g} here, and was listed with "
            f"{self.values[first]:.10g} on line {self.table.line(int(first))}. Give each pair once",
        )


def _by_rows(
    table: Table, ends: tuple[int, int], value: int | None, width: int
) -> tuple[Array, Floats, Labels | None]:
    index: defaultdict[str, int] = defaultdict(count().__next__)
    codes, values = [np.zeros(0, np.int32)], [np.zeros(0)]
    columns = ends if value is None else (*ends, value)
    needed, wanted, rows = max(columns) + 1, itemgetter(*columns), table.rows()
    while block := list(islice(rows, _ROWS_AT_ONCE)):
        for line, cells in block:
            if not (needed <= len(cells) <= width and all(wanted(cells))):
                raise ModelError(f"line {line}: {_fault(cells, ends, value, width)}")
        names = [cells[end] for _, cells in block for end in ends]
        codes.append(np.fromiter(map(index.__getitem__, names), np.int32, len(names)))
        if value is None:
            values.append(np.ones(len(block)))
        else:
            column = [cells[value] for _, cells in block]
            values.append(table.numbers(column, lambda k: f"line {block[k][0]}"))
    positions, labels = _named(table, np.concatenate(codes), list(index))
    return positions, np.concatenate(values), labels


def _fault(cells: list[str], ends: tuple[int, int], value: int | None, width: int) -> str:
    """What is wrong with a row that has too many cells, or lacks one."""
    found = f"expected {width} values, and found {sum(map(bool, cells))}"
    if len(cells) > width:
        return found
    first, second = ("".join(cells[end : end + 1]) for end in ends)
    if not (first and second):
        return f"an end of the pair is missing: {found}"
    return (
        f"the weight of the pair ({first[:40]!r}, {second[:40]!r}) is missing: {found}. "
        f"Put a number in column {(value or 0) + 1}, or remove the row"
    )


def _by_pandas(
    table: Table, ends: tuple[int, int], value: int | None, width: int
) -> tuple[Array, Floats, Labels | None]:
    """The same as `_by_rows` for a table with no irregularity, and a ValueError otherwise."""
    import pandas as pd

    numbered = all(
        integer(cell) is not None
        for _, cells in table.head
        for k, cell in enumerate(cells)
        if k in ends
    )
    texts = [k for k in range(width) if k != value and not (numbered and k in ends)]
    pairs, values = [], []
    for piece in filter(str.strip, table.pieces(2**21)):
        frame = pd.read_csv(
            io.BytesIO(piece.encode()),
            sep=r"\s+" if table.separator == " " else table.separator,
            header=None,
            dtype=dict.fromkeys(texts, "object"),
            decimal=table.mark,
            na_filter=False,
            low_memory=False,
        )
        if frame.shape[1] != width or (value is not None and frame[value].dtype.kind not in "if"):
            raise ValueError
        pair = frame[list(ends)].to_numpy().T
        pairs.append(_whole(pair, piece) if numbered else pair)
        values.append(np.ones(len(frame)) if value is None else frame[value].to_numpy(np.float64))
    listed, numbers = np.concatenate(pairs, axis=1), np.concatenate(values)
    if not np.isfinite(numbers).all():
        raise ValueError
    if numbered:
        return listed, numbers, None
    codes, names = pd.factorize(listed.T.ravel())
    if not all(name and name == name.strip() for name in names):
        raise ValueError
    positions, labels = _named(table, codes.astype(np.int32), names.tolist())
    return positions, numbers, labels


def _whole(numbers: Array, text: str) -> Array:
    """Numbers from a text as integers, and a ValueError if `integer` may not take them all."""
    if numbers.dtype == np.int64:
        plain = numbers.min() > -(2**53) and numbers.max() < 10**18
    else:
        exact = numbers.dtype == np.float64 and abs(numbers).max() < 2**53
        thousands = re.search(r"[.,]000(?![\deE])", text)
        plain = exact and not thousands and not (numbers % 1).any()
    if not plain:
        raise ValueError
    return numbers.astype(np.int64, copy=False)


def _named(table: Table, codes: Array, names: list[str]) -> tuple[Array, Labels | None]:
    """The ends and labels, from a position among ``names`` for each end in turn."""
    ends, labels = codes.reshape(-1, 2).T, as_labels(names)
    if not labels or isinstance(labels[0], int):
        return np.array(labels, np.int64)[ends], None
    numeric = np.array(list(map(is_number, names)))
    if all(is_missing(names[k]) for k in np.flatnonzero(~numeric).tolist()) and numeric.any():
        numeric[:] = True  # numbers with gaps are still numbers
    for side in ends:  # a column of fractions holds values, and the table is something else
        if numeric[side].all():
            for row, k in enumerate(side.tolist()):
                if integer(names[k]) is None:
                    message = f"{names[k]!r} cannot be a vertex in a column of numbers"
                    raise ModelError(f"line {table.line(row)}: {message}")
    return ends, labels


def counts(row: tuple[int, list[str]], cells: list[str], form: str) -> list[int]:
    """The sizes that a header gives in these cells. ``form`` shows how it should look."""
    sizes = [size for size in map(integer, cells) if size is not None and size >= 0]
    if len(sizes) != len(cells) or len(cells) < 2:
        found = " ".join(row[1])[:60]
        raise ModelError(f"line {row[0]}: expected the header '{form}', and found {found!r}")
    return sizes


def in_blocks(*columns: Array) -> Iterator[Iterator[tuple[Any, ...]]]:
    """The rows of some columns as Python objects, a block at a time."""
    for first in range(0, len(columns[0]), _ROWS_AT_ONCE):
        yield zip(*(c[first : first + _ROWS_AT_ONCE].tolist() for c in columns), strict=True)


def write_entries(stream: IO[bytes], form: str, i: Array, j: Array, values: Array) -> None:
    """Write one line ``form.format(i, j, value)`` per entry, at full precision."""
    for block in in_blocks(i, j, values):
        stream.write("".join(form.format(a, b, digits(v)) for a, b, v in block).encode())
