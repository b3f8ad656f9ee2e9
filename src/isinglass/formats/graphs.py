"""Graph files: rudy, DIMACS, graph6 and sparse6. J is the weight, and a loop is on its diagonal."""

import re
from typing import IO

from scipy import sparse

from isinglass.core.errors import ModelError
from isinglass.core.limits import require_memory, require_size
from isinglass.core.model import Model
from isinglass.formats.entries import Entries, counts, write_entries
from isinglass.formats.table import Table


def read_rudy(table: Table) -> Model:
    """A line ``n m``, then m lines ``i j weight`` with vertices from 1."""
    header = table.head[0]
    n, m, *_ = counts(header, header[1][:3], "vertices edges")
    require_size(n)
    body = table.below(header[0])
    weighted = body.width != 2
    entries = Entries.read(body, (0, 1), 2 if weighted else None, 2 + weighted)
    entries.require_count(m)
    entries = entries.among(range(1, n + 1))
    return Model(entries.couplings(), labels=entries.labels)


def write_rudy(model: Model, stream: IO[bytes]) -> None:
    upper = sparse.triu(model.J.tocsr(), format="coo")
    stream.write(f"{model.n} {upper.nnz}\n".encode())
    write_entries(stream, "{} {} {}\n", upper.row + 1, upper.col + 1, upper.data)


def read_dimacs(text: str) -> Model:
    """A line ``p edge n m``, then lines ``e i j`` with an optional weight."""
    table = Table(text, comment=r"c|#|s\s")  # "s" gives a known solution
    if not table.head or table.head[0][1][0] != "p":
        raise ModelError("a DIMACS file starts with 'p edge vertices edges'")
    header = table.head[0]
    n, m, *_ = counts(header, header[1][2:], "p edge vertices edges")
    require_size(n)
    body = table.below(header[0])
    if other := re.compile(r"(?m)^[ \t]*(?![es]\s|c|#)(\S+)").search(text, body.start):
        line = text.count("\n", 0, other.start()) + 1
        raise ModelError(f"line {line}: expected an edge 'e i j', and found {other[1][:40]!r}")
    weighted = body.width > 3
    entries = Entries.read(body, (1, 2), 3 if weighted else None, 3 + weighted)
    entries = entries.among(range(1, n + 1))
    J = entries.couplings()
    if not len(entries) == 2 * m == 2 * J.pair_count:  # each edge listed twice and counted once
        entries.require_count(m)
    return Model(J, labels=entries.labels)


def write_dimacs(model: Model, stream: IO[bytes]) -> None:
    upper = sparse.triu(model.J.tocsr(), format="coo")
    stream.write(f"p edge {model.n} {upper.nnz}\n".encode())
    form = "e {} {}\n" if (upper.data == 1).all() else "e {} {} {}\n"
    write_entries(stream, form, upper.row + 1, upper.col + 1, upper.data)


def graph6_lines(text: str) -> list[tuple[int, str]]:
    """The graphs of a graph6 or sparse6 file, still encoded, with their line numbers."""
    codes = map(str.strip, re.sub(">>(?:graph6|sparse6)<<", "", text).split("\n"))
    if not (lines := [(line, code) for line, code in enumerate(codes, 1) if code]):
        raise ModelError("the file holds no graph")
    return lines


def read_graph6(line: int, code: str) -> Model:
    """One graph in either code. Sparse6 starts with a colon, whatever the file is called."""
    import networkx as nx
    from networkx.readwrite.graph6 import data_to_n

    if not re.fullmatch(":?[?-~]+", code):
        raise ModelError(f"line {line} is neither graph6 nor sparse6")
    try:
        n, _ = data_to_n([ord(letter) - 63 for letter in code.removeprefix(":")[:8]])
        require_size(n)
        require_memory(500 * (n + len(code)), f"decoding a graph of {n:,} vertices")
        graph = (nx.from_sparse6_bytes if code[0] == ":" else nx.from_graph6_bytes)(code.encode())
    except (nx.NetworkXError, IndexError) as error:
        raise ModelError(f"line {line} is cut short or damaged: {error}") from error
    if graph.is_multigraph():
        raise ModelError(f"line {line}: the graph repeats an edge")
    return Model(Model.from_graph(graph).J)


def write_graph6(model: Model, stream: IO[bytes], *, sparse6: bool = False) -> None:
    import networkx as nx

    size = 1000 * model.J.expanded_count + (0 if sparse6 else model.n**2)
    require_memory(size, f"encoding a graph of {model.n:,} vertices")
    graph = nx.from_scipy_sparse_array(model.J.tocsr())
    stream.write((nx.to_sparse6_bytes if sparse6 else nx.to_graph6_bytes)(graph, header=False))
