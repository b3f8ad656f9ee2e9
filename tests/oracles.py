"""Answers computed without the code under test."""

import numpy as np
from scipy import stats
from scipy.special import logsumexp

# One statistical check in a million fails by chance.
P_VALUE = 1e-6
SIGMAS = 5


def all_states(n):
    """Every -1/+1 state; row k has spin i up where bit i of k is set."""
    return (2 * ((np.arange(2**n)[:, None] >> np.arange(n)) & 1) - 1).astype(np.int8)


def log_weights(J, h=None, offset=0.0):
    s = all_states(len(J)).astype(float)
    return ((s @ np.asarray(J)) * s).sum(axis=1) / 2 + (0 if h is None else s @ h) + offset


def brute_log_z(J, h=None, offset=0.0):
    return float(logsumexp(log_weights(J, h, offset)))


def brute_law(J, h=None):
    weights = log_weights(J, h)
    return np.exp(weights - logsumexp(weights))


def brute_draws(J, h, count, rng):
    law = brute_law(J, h)
    return all_states(len(J))[rng.choice(len(law), count, p=law)]


def law_p_value(states, law):
    """Pearson's test that the rows are independent draws from the law, rare states pooled."""
    index = (np.asarray(states) > 0) @ (1 << np.arange(states.shape[1]))
    order = np.argsort(law)
    seen = np.bincount(index, minlength=len(law))[order]
    expected = law[order] * len(states)
    rare = max(np.searchsorted(expected, 10), np.searchsorted(np.cumsum(expected), 10) + 1)
    seen = np.append(seen[rare:], seen[:rare].sum())
    expected = np.append(expected[rare:], expected[:rare].sum())
    return stats.chisquare(seen, expected).pvalue


def random_glass(n, rng, scale=1.0, density=1.0, field=0.5):
    """(J, h) with Gaussian entries and a zero diagonal."""
    upper = np.triu(rng.normal(size=(n, n)) * (rng.random((n, n)) < density), 1)
    return scale * (upper + upper.T), field * rng.normal(size=n)


def kaufman_log_z(side, beta):
    """log Z of the side x side torus with couplings beta (Kaufman 1949)."""
    k = np.arange(2 * side)
    gamma = np.arccosh(np.cosh(2 * beta) / np.tanh(2 * beta) - np.cos(np.pi * k / side))
    gamma[0] = 2 * beta + np.log(np.tanh(beta))
    terms, signs = [], []
    for half in (gamma[1::2] * side / 2, gamma[::2] * side / 2):
        size = abs(half)
        with np.errstate(divide="ignore"):
            terms += [(size + np.log1p(sign * np.exp(-2 * size))).sum() for sign in (1, -1)]
        signs += [1, np.prod(np.sign(half))]
    return side**2 / 2 * np.log(2 * np.sinh(2 * beta)) - np.log(2) + logsumexp(terms, b=signs)
