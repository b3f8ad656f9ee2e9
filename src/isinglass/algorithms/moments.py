"""Means and standard errors from draws.

Each spin is replaced by its conditional mean tanh(f_i) given the others. That has the same
expectation and less variance, and it sees a value that is too rare to have been drawn.
"""

from contextlib import closing

import numpy as np

from isinglass.algorithms.batches import Batches, rebatched
from isinglass.core.model import Model
from isinglass.core.run import Run
from isinglass.core.types import Array, Floats, Spins

_ENTRIES_AT_ONCE = 2**18
_FEWEST_ROWS = 16
_PAIRS_PER_ENTRY = 64


class Moments:
    """Running sums for E[v_i], followed by E[v_i v_j] for the pairs, in the model's values v."""

    def __init__(self, model: Model, pairs: Array | None) -> None:
        self._model, self._J = model, model.J.without_diagonal()
        self._pairs = np.empty((0, 2), np.int64) if pairs is None else np.array(pairs, order="C")
        self._sums = np.zeros((2, model.n + len(self._pairs)))
        self.count = 0

    def add_all(self, batches: Batches, run: Run) -> None:
        entries = max(self._model.n, len(self._pairs) // _PAIRS_PER_ENTRY, 1)
        rows = max(_FEWEST_ROWS, _ENTRIES_AT_ONCE // entries)
        # Equal batches keep the rounding of the sums free of how the draws were grouped.
        with closing(rebatched(batches, rows)) as even:
            for batch in even:
                self._add(batch)
                run.check()

    def estimate(self, effective_size: float | None) -> tuple[Floats, Floats]:
        """The means, and standard errors for draws that are worth this many independent ones."""
        size = max(2.0, min(effective_size or self.count, self.count))
        mean, squares = self._sums / self.count
        # N draws cannot see a state of probability 1/N, which moves a mean by up to 2/N.
        unseen = (0.5 if self._model.binary else 1.0) / size
        return mean, np.sqrt(np.maximum(squares - mean**2, 0) / (size - 1) + unseen**2)

    def _add(self, spins: Spins) -> None:
        values = np.ascontiguousarray(spins.T, dtype=np.float64)
        means = np.tanh(self._J @ values + self._model.h[:, None])
        if self._model.binary:
            values, means = (1 + values) / 2, (1 + means) / 2
        n = len(means)
        self._sums[:, :n] += means.sum(axis=1), np.einsum("ij,ij->i", means, means)
        if len(self._pairs):
            from isinglass.kernels.products import add_products

            add_products(means, values, self._pairs, self._sums[0, n:], self._sums[1, n:])
        self.count += len(spins)
