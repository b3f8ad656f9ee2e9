"""Files with one number per spin: fields, and states."""

import re
from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from isinglass.core.arguments import whole
from isinglass.core.display import label_names
from isinglass.core.errors import ModelError
from isinglass.core.matrices import as_labels as distinct
from isinglass.core.matrices import as_vector, positions
from isinglass.core.results import Result
from isinglass.core.types import Array, Floats, Labels, PathLike, Spins
from isinglass.core.words import counted
from isinglass.formats import archive
from isinglass.formats.arrays import Members, open_zip
from isinglass.formats.cells import (
    as_labels,
    integer,
    is_counter,
    is_missing,
    is_number,
    normalised,
)
from isinglass.formats.detect import container, table_in
from isinglass.formats.files import Source, reading
from isinglass.formats.foreign import read_npy
from isinglass.formats.table import Table

BLOCK_ENTRIES = 2**23
_NOTES = re.compile(r"(?i)(?:note|comment|remark)s?")
_ONE_STATE = ("state", "side")
"""What a ground state and a cut call their values. As tables, they have a row per variable."""


def _matched(names: list[str], labels: Labels) -> Array:
    """For each label, where it stands among the names. Names that only count go by position."""
    given, wanted = (
        distinct(map(str, as_labels(names)), len(names)),
        list(map(normalised, label_names(labels))),
    )
    if len(names) == len(wanted) and set(given) != set(wanted) and is_counter(names):
        return np.arange(len(names))
    places = positions(wanted, given, "the file")
    if len(places) < len(wanted):
        missing = min(set(range(len(wanted))) - set(places))
        raise ModelError(f"there is no value for {labels[missing]!r}")
    return np.argsort(places)


def read_fields(path: PathLike, labels: Labels, ordered: bool = True) -> Floats:
    """One field per label, from a row or a column of numbers.

    They need names, unless the labels are ``ordered`` in a way that the file's author can know.
    """
    with reading(path) as source:
        if container(source) in ("npy", "npz"):
            names, values = None, _only_array(source).squeeze()
        else:
            names, values = _named_numbers(table_in(source), set(label_names(labels)))
        if not ordered and (names is None or is_counter(names)):
            raise ModelError(
                "an edge list gives its names no order, so put each name beside its field"
            )
        if names is None:
            return as_vector(values, labels, "fields")
        return values[_matched(names, labels)]


def _named_numbers(table: Table, known: set[str]) -> tuple[list[str] | None, Floats]:
    """The names, if there are any, and numbers of a table about the ``known`` names."""
    rows, n = list(table.rows()), len(known)
    header = table.header[1] if table.header else None
    if len(rows) == 2 and header is None and table.width == n > 2:
        header = rows.pop(0)[1]
    if len(rows) == 1 and n > 1:
        skip = int(len(rows[0][1]) == n + 1 and header is not None)
        numbers = table.numbers_in(rows[0], skip)
        return header and header[-len(numbers) :], numbers
    if not rows[0][1][0] and len(rows) == n + 1:  # pandas heads a nameless Series with ",0"
        del rows[0]
    kept = _columns([row for _, row in rows], header or [], known)
    lines, cells = [], []
    for line, row in rows:
        picked = ["".join(row[k : k + 1]) for k in kept]
        if len(picked) > 3 or not all(picked[-2:]):
            raise ModelError(f"line {line}: expected a name and a number, and found {row[:4]}")
        lines.append(line)
        cells.append(picked)
    names = [row[-2] for row in cells] if len(kept) > 1 else None
    return names, table.numbers([row[-1] for row in cells], lambda k: f"line {lines[k]}")


def _columns(rows: list[list[str]], header: list[str], known: set[str]) -> list[int]:
    """The columns without those of notes. The last two hold the names and the numbers."""
    columns = list(zip_longest(*rows, fillvalue=""))
    heads = [""] * (len(columns) - len(header)) + header  # R leaves out the corner
    texts = [
        k
        for k, column in enumerate(columns)
        if _NOTES.fullmatch(heads[k])
        or not (any(map(is_number, column)) or all(map(is_missing, column)))
    ]
    others = [k for k in range(len(columns)) if k not in texts]
    beside_first = sorted(texts, key=lambda k: k + 1 not in others)  # it wins a tie
    names = max(beside_first, key=lambda k: len(known.intersection(columns[k])), default=None)
    if names is not None and others and 2 * len(known.intersection(columns[names])) > len(rows):
        if others[0] == 0 and len(others) > 1 and (names == 1 or is_counter(list(columns[0]))):
            del others[0]  # row numbers
        if len(others) > 1:
            raise ModelError(
                f"columns {others[0] + 1} and {others[1] + 1} both hold numbers. Keep one, or head "
                "the other 'notes'"
            )
        return [names, others[0]]
    return list(range(min(len(columns), max(2, 1 + max(others, default=0)))))


def _only_array(source: Source) -> Array:
    if container(source) == "npy":
        return read_npy(source)
    with open_zip(source) as opened:
        members = Members(source, opened)
        return members[members.names[0] if len(members.names) == 1 else "states"]


def read_states(path: PathLike, labels: Labels | None = None) -> Spins:
    """Read draws made by any tool, as an int8 array with a row per draw and the file's values.

    Parameters
    ----------
    path
        An .npy array, a table with or without a header, or an .npz file.
    labels
        A model's labels. Columns that the file names are put in this order.
    """
    with reading(path) as source:
        names, states = _named_states(source)
        if states.ndim != 2 or states.dtype.kind not in "biuf":
            raise ModelError(f"expected a row of numbers per draw, not the shape {states.shape}")
        states = _checked(states, "")
        if states.min(initial=0) < 0 and not states.all():
            raise ModelError("the states mix -1 and 0")
        if labels is not None and names is not None and names != label_names(labels):
            return states[:, _matched(names, labels)]
        if labels is not None and states.shape[1] != len(labels):
            size = counted(states.shape[1], "value")
            raise ModelError(f"a draw has {size}, for {counted(len(labels), 'spin')}")
        return states


def _checked(states: Array, place: str) -> Spins:
    sound = states.dtype == np.int8 and -1 <= states.min(initial=0) <= states.max(initial=0) <= 1
    if not sound and (wrong := (states != 1) & (states != 0) & (states != -1)).any():
        raise ModelError(f"{place}a state holds the value {states[wrong][0]:g}")
    return states.astype(np.int8, copy=False)


def _named_states(source: Source) -> tuple[list[str] | None, Array]:
    kind = container(source)
    if kind == "npz":
        with open_zip(source) as opened:
            if archive.is_ours(members := Members(source, opened)):
                saved = archive.read(members)
                parts = saved.to_dict() if isinstance(saved, Result) else {}
                for name in parts.keys() & {"states", *_ONE_STATE}:
                    return label_names(parts["labels"]), np.atleast_2d(parts[name])
                raise ModelError(f"the file holds a {type(saved).__name__}, and no states")
    if kind in ("npy", "npz"):
        return None, np.atleast_2d(_only_array(source))
    table = table_in(source)
    line, first = table.header or table.head[0]
    if first in (["label", name] for name in _ONE_STATE):
        named, values = _named_numbers(table, set())
        return named, values[None]
    names = first if table.header or _is_header(table) else None
    table = table.below(line) if names else table
    skip = int(names is not None and (not names[0] or table.width == len(names) + 1))
    names = names[1:] if names and not names[0] else names
    n, rows = len(names or first), []
    for row in table.rows():
        if len(row[1]) != n + skip:
            raise ModelError(f"line {row[0]} has {counted(len(row[1]) - skip, 'value')}, not {n}")
        rows.append(_checked(table.numbers_in(row, skip), f"line {row[0]}: "))
    return names, np.array(rows, np.int8).reshape(len(rows), n)


def _is_header(table: Table) -> bool:
    """Whether a first row of numbers names the columns: it alone is in quotes, or is no state."""
    first, *others = (line.startswith('"') for line, _ in zip(table.lines(), "12", strict=False))
    names = table.head[0][1]
    if first and not any(others):
        return True
    return len(set(names)) == len(names) and not set(map(integer, names)) <= {-1, 0, 1}


def read_blocks(path: PathLike, rows: int | None = None) -> Iterator[Spins]:
    """Yield the states of draws saved as .npz, ``rows`` at a time, in bounded memory.

    By default a block has about 8 MB. The file's checksum is verified with the last block.
    """
    rows = None if rows is None else whole(rows, "rows", 1)
    with reading(path) as source, open_zip(source) as opened:
        members = Members(source, opened)
        if archive.is_ours(members):
            archive.require_version(members)
        yield from members.blocks("states", rows, BLOCK_ENTRIES)
