"""Small models in each storage form, with a matrix that the oracles can use."""

import numpy as np
from oracles import random_glass
from scipy import sparse

import isinglass as ig
from isinglass.core.couplings import Couplings

STORAGES = ["sparse", "dense", "sparse + factors"]


def stored_as(storage, rng, n=7):
    """(model, J, h). The dense form is forced, since so small a matrix is stored sparse."""
    J, h = random_glass(n, rng, scale=0.4, density=0.7)
    pairs = J.copy() if "dense" in storage else sparse.csr_array(J)
    rank = 2 * ("factors" in storage)
    U = rng.normal(size=(n, rank)) * (rng.random((n, rank)) < 0.8)
    w = np.array([0.3, -0.2])[:rank]
    couplings = Couplings(np.zeros(n), pairs, sparse.csr_array(U), w)
    return ig.Model(couplings, h), J + (U * w) @ U.T, h
