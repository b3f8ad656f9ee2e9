"""Which format a file is in, from its content and then its name."""

import re
from contextlib import suppress

from isinglass.core.errors import ModelError
from isinglass.formats import edges, matrix, sheets
from isinglass.formats.arrays import open_zip
from isinglass.formats.cells import integer, is_number, is_text
from isinglass.formats.energies import VARTYPE
from isinglass.formats.entries import Entries
from isinglass.formats.files import Source
from isinglass.formats.table import HEAD, Table

SUFFIXES = {
    "csv": ".csv",
    "tsv": ".tsv .tab",
    "xlsx": ".xlsx",
    "matrix": "",
    "edges": ".edges .edgelist .el",
    "rudy": ".rudy .rud .mc",
    "dimacs": ".dimacs .col .clq",
    "graph6": ".g6",
    "sparse6": ".s6",
    "mtx": ".mtx .mm",
    "npy": ".npy",
    "npz": ".npz",
    "qubo": ".qubo",
    "coo": ".coo",
    "json": ".json",
    "uai": ".uai",
}
FORMATS = tuple(SUFFIXES)
"""The names of the formats. A csv, tsv or xlsx file holds a matrix or an edge list."""

BY_SUFFIX = {suffix: name for name, listed in SUFFIXES.items() for suffix in listed.split()}

_OPENINGS = {
    "mtx": r"(?i)\s*%%?MatrixMarket",
    "json": r"\s*(?:\{\s*\"|\[\s*[\[{\"])",
    "uai": r"(?i)(?:\s|#.*)*+(?:MARKOV|BAYES)\s+(?:#.*\s+)*\d+\s",
    "qubo": r"(?:\s|[cC#].*)*+p\s+qubo\s",
    "dimacs": r"(?:\s|[c#].*)*+p\s+(?:edges?|col)\s+\d",
    "graph6": r">>(?:graph6|sparse6)<<|(?::?[?-~]++\s*?(?:\n\s*|\Z))++\Z",
}


def container(source: Source) -> str | None:
    """``npy``, ``npz`` or ``xlsx``; None for text."""
    if source.head.startswith(b"\x93NUMPY"):
        return "npy"
    if source.head.startswith((b"PK\3\4", b"PK\5\6")):
        with open_zip(source) as archive:
            return "xlsx" if "[Content_Types].xml" in archive.namelist() else "npz"
    if source.suffix in (".npy", ".npz", ".xlsx", ".xls"):
        raise ModelError("the content is not that of an .npy, .npz or .xlsx file")
    return None


def table_in(source: Source, index: int | None = None) -> Table:
    """The table in a text file or a workbook."""
    if container(source) == "xlsx":
        return Table.of(sheets.read_xlsx(source, index), "\t")
    return Table.of(source.text)


def text_format(source: Source) -> str | None:
    """The format of a text that is not a plain table, and None for one that is."""
    opening = source.text[:100_000]
    for name, pattern in _OPENINGS.items():
        if re.match(pattern, opening):
            return name
    named = BY_SUFFIX.get(source.suffix)
    if VARTYPE.search(opening[:10_000]) or named == "qubo":
        return "coo"
    return None if named in ("csv", "tsv") else named


def table_format(table: Table) -> str:
    """``matrix``, ``edges`` or ``rudy``."""
    if _has_rudy_header(table):
        return "rudy"
    layout = matrix.Layout.of(table)
    rows = [cells[layout.stub :] for _, cells in layout.body.head]
    stubs = {cells[0] for _, cells in layout.body.head}
    cells = [cell for row in rows for cell in row]
    numeric = 2 * sum(map(is_text, cells)) < max(len(rows), 1)
    if layout.stub and layout.names and stubs <= set(layout.names) and numeric:
        return "matrix"
    square = len(rows) == max(map(len, rows), default=0) == len(layout.names or rows)
    if square and all(_is_zero(row[k : k + 1]) for k, row in enumerate(rows)):
        return "matrix"  # as an edge list, its last edge would have no weight
    if edges.has_header(table) or table.head[0][1][-1].endswith("}"):
        return "edges"
    if not 2 <= table.width <= 3:
        indexed = table.width == 4 and len(rows) > 4 and layout.stub
        return "edges" if indexed else "matrix"
    if not square or not numeric:
        return "edges"
    fits = []
    for name, read in (("matrix", matrix.read), ("edges", edges.read)):
        with suppress(ModelError):
            read(table)
            fits.append(name)
    if len(fits) == 2 and layout.names and not table.header:
        return "edges"  # its first edge, such as 0 1, only looks like numbers for the columns
    if len(fits) == 2:
        raise _ambiguous("the table could be a matrix or an edge list", "matrix", "edges")
    return fits[0] if fits else "matrix"


def _is_zero(cells: list[str]) -> bool:
    return not any(cells) or integer(cells[0]) == 0


def _has_rudy_header(table: Table) -> bool:
    """Whether the first row is ``n m``. Where it is as long as the others, it may be an edge."""
    line, first = table.head[0]
    sizes = [size for size in map(integer, first) if size is not None and size >= 0]
    if not 2 <= len(sizes) == len(first) <= 3:
        return False
    body = table.below(line)
    if len(first) == 2 and body.width == 3:
        return all(map(is_number, body.head[0][1][:2]))
    n, m, *third = sizes
    vertices = [integer(cell) for _, cells in body.head for cell in cells[:2]]
    if table.header or body.width not in (0, len(first)) or not n:
        return False
    if any(vertex is None or not 0 <= vertex <= n for vertex in vertices):
        return False
    listed = len(body.head)
    if listed == HEAD:
        entries = Entries.read(body, (0, 1), 2 if third else None, len(first))
        if entries.labels is not None or entries.ends.max() > n:
            return False
        listed = len(entries)
    # More edges than are listed is the mark of a file that was cut short.
    if m != listed and not (m > listed and (m > n + 1 or third == [0])):
        return False
    if third == [0] and listed and 0 not in vertices:
        return True
    raise _ambiguous(f"line {line} could be an edge or the header 'n m'", "edges", "rudy")


def _ambiguous(doubt: str, *names: str) -> ModelError:
    return ModelError(f"{doubt}: give the format (--format {' or --format '.join(names)})")
