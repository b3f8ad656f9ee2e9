"""Models in the .npy and .npz files that NumPy and SciPy write."""

from typing import Any

import numpy as np
from scipy import sparse

from isinglass.core.errors import ModelError
from isinglass.core.limits import require_memory, require_size
from isinglass.core.matrices import as_floats, as_vector
from isinglass.core.model import Model
from isinglass.core.types import Array
from isinglass.formats.arrays import Members, read_array
from isinglass.formats.files import Source


def read_npy(source: Source) -> Array:
    with source.open() as stream:
        return read_array(stream, source.size)


def from_matrix(J: Array, **parts: Any) -> Model:
    require_memory(40 * J.size, f"a matrix of shape {J.shape}")
    return Model(J, **parts)


def is_rbm(members: Members) -> bool:
    return set(members.names) == {"W", "a", "b"}


def read_rbm(members: Members) -> Model:
    """weight = exp(a'v + b'h + v'Wh) on {0,1}, for visible units v and hidden units h."""
    W = as_floats(members["W"], "W")
    if W.ndim != 2:
        raise ModelError(f"W must be a matrix, but its shape is {W.shape}")
    labels = [
        [f"{layer}{k}" for k in range(size)] for layer, size in zip("vh", W.shape, strict=True)
    ]
    a, b = as_vector(members["a"], labels[0], "a"), as_vector(members["b"], labels[1], "b")
    require_size(sum(W.shape), W.size)
    weights = sparse.block_array([[None, sparse.coo_array(W)], [sparse.coo_array(W.T), None]])
    return Model.from_binary(weights, np.concatenate([a, b]), labels=labels[0] + labels[1])


def read_npz(members: Members) -> Model:
    """One matrix, dense or as ``scipy.sparse.save_npz`` writes it, or ``J`` with its fields."""
    names = set(members.names)
    if {"format", "shape", "data"} <= names:
        return Model(_sparse(members))
    if len(names) == 1:
        return from_matrix(members[members.names[0]])
    if "J" in names and names <= {"J", "h", "offset", "labels"}:
        return from_matrix(**{name: members[name][()] for name in names})
    raise ModelError(
        f"it is not clear what model the arrays {members.names[:10]} form. Expected one matrix; "
        "or J with any of h, offset and labels; or W, a and b of a Boltzmann machine"
    )


def _sparse(members: Members) -> object:
    require_size(int(as_floats(members["shape"], "shape").max(initial=0)))
    for name in members.names:  # checks each header before SciPy trusts it
        members[name]
    try:
        with members.source.open() as stream:
            matrix = sparse.load_npz(stream)
        if hasattr(matrix, "check_format"):
            matrix.check_format()
    except (ValueError, TypeError, KeyError, NotImplementedError) as error:
        raise ModelError(f"the sparse matrix is damaged: {error}") from error
    return matrix
