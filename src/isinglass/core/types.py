"""Type aliases shared by the whole package."""

import os
from collections.abc import Hashable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Spins: TypeAlias = NDArray[np.int8]
Sparse: TypeAlias = Any
"""A ``scipy.sparse.csr_array``. SciPy ships no types."""

Labels: TypeAlias = Sequence[Hashable]
PathLike: TypeAlias = str | os.PathLike[str]
Seed: TypeAlias = "int | np.random.SeedSequence | np.random.Generator | None"
Guarantee: TypeAlias = Literal["exact", "certified", "heuristic", "none"]
