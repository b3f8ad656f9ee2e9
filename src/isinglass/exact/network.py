"""Variables with any number of states, joined in pairs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from isinglass.core.errors import ModelError
from isinglass.core.types import Array, Floats


def starts(lengths: Array) -> Array:
    """Where each of these runs starts when they are laid end to end, and where the last ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def within(lengths: Array) -> Array:
    """0, 1, ..., length - 1 for each length, end to end."""
    first = starts(lengths)
    return np.asarray(np.arange(first[-1]) - np.repeat(first[:-1], lengths))


@dataclass(frozen=True, eq=False)
class Network:
    """log weight(x) = sum_v unary_v[x_v] + sum_{e = (u, v)} table_e[x_u, x_v].

    Attributes
    ----------
    sizes
        The number of states of each variable.
    unary
        The variables' log tables, end to end.
    edges
        One pair of distinct variables per row. A pair may repeat.
    tables, table_at, table_of
        The distinct pair tables in C order and end to end, where each starts and the last ends,
        and the number of each edge's table.
    """

    sizes: Array
    unary: Floats
    edges: Array
    tables: Floats
    table_at: Array
    table_of: Array

    @classmethod
    def of(
        cls,
        sizes: Array | Sequence[int],
        unary: Array | Sequence[Array],
        edges: Array | Sequence[tuple[int, int]],
        tables: Array | Sequence[Array],
        table_of: Array | Sequence[int] | None = None,
    ) -> "Network":
        """Take a log table per variable, and one per edge unless ``table_of`` shares them out.

        Tables of one shape may come stacked in one array. An entry may be minus infinity.
        """
        pairs, table_at = _flat(tables)
        shared = np.arange(len(table_at) - 1) if table_of is None else table_of
        return cls(
            np.asarray(sizes, np.int64),
            _flat(unary)[0],
            np.asarray(edges, np.int32).reshape(-1, 2),
            pairs,
            table_at,
            np.asarray(shared, np.int64),
        )

    def __post_init__(self) -> None:
        if (self.edges[:, 0] == self.edges[:, 1]).any():
            raise ModelError("an edge joins a variable to itself")
        if len(self.unary) != self.sizes.sum() or not np.array_equal(
            np.diff(self.table_at)[self.table_of], self.edge_entries
        ):
            raise ModelError("the tables do not have the sizes of their variables")

    @property
    def edge_entries(self) -> Array:
        """The number of entries in each edge's table."""
        return np.asarray(self.sizes[self.edges[:, 0]] * self.sizes[self.edges[:, 1]])


def _flat(tables: Array | Sequence[Array]) -> tuple[Floats, Array]:
    if isinstance(tables, np.ndarray):
        lengths = np.full(len(tables), tables.size // max(len(tables), 1))
        return np.asarray(tables, np.float64).ravel(), starts(lengths)
    flat = [np.ravel(table) for table in tables]
    return np.concatenate([np.zeros(0), *flat]), starts(np.array([len(table) for table in flat]))
