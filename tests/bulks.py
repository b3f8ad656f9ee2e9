"""Curie-Weiss and Hopfield models over a ring, whose answers a transfer matrix gives."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

import isinglass as ig


class Ringed(NamedTuple):
    """J = UU' + a ring with these bonds, where bond i joins spins i and i + 1."""

    U: np.ndarray
    bonds: np.ndarray
    h: np.ndarray

    def model(self, dense=False):
        n = len(self.h)
        half = sparse.csr_array((self.bonds, (np.arange(n), np.roll(np.arange(n), -1))), (n, n))
        model = ig.Model.from_factors(self.U, 1.0, self.h, rest=half + half.T)
        return ig.Model(model.J.toarray(), self.h) if dense else model

    def solve(self):
        """log Z, and the integer points y with their probabilities. Given s, y has the mean U's."""
        reach = np.ceil(abs(self.U).sum(axis=0)).astype(int) + 7
        y = np.indices(2 * reach + 1).reshape(len(reach), -1).T - reach
        product, logs = np.tile(np.eye(2), (len(y), 1, 1)), -(y**2).sum(axis=1) / 2
        s = np.array([1, -1])
        for row, bond, field in zip(self.U, self.bonds, self.h, strict=True):
            fields = field + y @ row
            product *= np.exp(np.outer(fields, s) - abs(fields)[:, None])[:, None]
            product = (product.reshape(-1, 2) @ np.exp(bond * np.outer(s, s))).reshape(-1, 2, 2)
            size = product[:, 0, 0] + product[:, 1, 1]
            product /= size[:, None, None]
            logs += np.log(size) + abs(fields)
        total = logsumexp(logs)
        return total - len(reach) * np.log(2 * np.pi) / 2, y, np.exp(logs - total)


def ringed(n, betas, bond, h, seed=0, signs=False):
    """The first pattern is all up, and the others are random. So, with ``signs``, are the bonds."""
    rng = np.random.default_rng(seed)
    patterns = rng.choice([-1.0, 1.0], (n, len(betas)))
    patterns[:, 0] = 1
    bonds = bond * (rng.choice([-1, 1], n) if signs else np.ones(n))
    return Ringed(patterns * np.sqrt(np.array(betas) / n), bonds, h + np.zeros(n))


def stairs(steps, hub, lead, rng):
    """One factor with steps + 1 wells in a row, of which an inner one leads by ``lead`` nats.

    Each step turns over 10 more spins. A last spin, pinned by its field, has the factor ``hub``.
    """
    size, u = 10, 0.7
    thresholds = u * size * (2 * np.arange(steps) + 1 - steps)
    tilts = np.where(np.arange(steps) < rng.integers(1, steps), 1, -1) * lead / (2 * size)
    h = np.append(np.repeat(tilts - u * (thresholds + hub), size), hub * u * size * steps + 50)
    return Ringed(np.append(np.full(size * steps, u), hub)[:, None], np.zeros(len(h)), h)


def side_by_side(cases, rng):
    """The model of these rank-one cases without their rings, in turned axes, and its log Z."""
    U = sparse.block_diag([case.U for case in cases]).toarray()
    U = U @ np.linalg.qr(rng.normal(size=(len(cases), len(cases))))[0]
    model = ig.Model.from_factors(U, 1.0, np.concatenate([case.h for case in cases]))
    return model, sum(case.solve()[0] for case in cases)
