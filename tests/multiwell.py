"""Models with several wells, and their exact answers."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import gammaln, logsumexp

import isinglass as ig


class Case(NamedTuple):
    """A model of groups of like spins. The law of the groups' sums is known exactly."""

    model: ig.Model
    log_z: float
    members: np.ndarray
    """(n, groups): the gauge sign of each spin, in the column of its group."""
    wells: np.ndarray
    """The probability of each pattern of signs of the groups' sums."""

    def p_value(self, states, effective_size):
        """The least two-sided binomial p-value of any well's share, times the number of wells."""
        patterns = (states @ self.members > 0) @ (1 << np.arange(self.members.shape[1]))
        shares = np.bincount(patterns, minlength=len(self.wells)) / len(states)
        law = stats.binom(round(effective_size), np.minimum(self.wells, 1))
        seen = np.round(shares * round(effective_size))
        return 2 * len(self.wells) * np.minimum(law.cdf(seen), law.sf(seen - 1)).min()


def groups(sizes, couplings, fields, rng=None):
    """Spins of groups a and b are coupled by couplings[a, b]. ``rng`` gauges and permutes them."""
    sizes, couplings, fields = map(np.asarray, (sizes, couplings, fields))
    ups = np.indices(sizes + 1).reshape(len(sizes), -1).T
    sums = 2 * ups - sizes
    logs = (gammaln(sizes + 1) - gammaln(ups + 1) - gammaln(sizes - ups + 1)).sum(axis=1)
    logs += ((sums @ couplings * sums).sum(axis=1) - sizes @ np.diag(couplings)) / 2 + sums @ fields
    log_z = logsumexp(logs)
    wells = np.bincount((sums > 0) @ (1 << np.arange(len(sizes))), np.exp(logs - log_z))
    members = np.repeat(np.eye(len(sizes)), sizes, axis=0)
    if rng is not None:
        members = rng.permutation(members) * rng.choice([-1, 1], (len(members), 1))
    J = members @ couplings @ members.T
    np.fill_diagonal(J, 0)
    return Case(ig.Model(J, members @ fields), float(log_z), members, wells)


def ambush(size, strength, lead, rng):
    """A clique that orders early along its field, and a crowd of spins that later pulls it back.

    The well that cooling passes by is the heavier by about ``lead`` nats.
    """
    pull = 0.8
    field = (size * np.log(np.cosh(2 * pull)) - lead / 2) / size
    tie = -pull / size
    return groups([size, 2 * size], [[strength / size, tie], [tie, 0]], [field, pull], rng)


def member(seed):
    """Two to four ordered cliques, tied and tilted at random, or, every tenth time, an `ambush`.

    Every third has a pinned spin that cancels strong fields, and so misleads annealing.
    """
    rng = np.random.default_rng([5, seed])
    if seed % 10 == 9:
        return ambush(rng.integers(6, 40), rng.uniform(3, 8), rng.uniform(-2, 6), rng)
    count = rng.integers(2, 5)
    sizes = rng.integers(6, {2: 60, 3: 30, 4: 18}[count], count)
    ties = np.triu(rng.normal(size=(count, count)), 1) * rng.choice([0.3, 1, 4])
    couplings = (ties + ties.T) / np.outer(sizes, sizes) + np.diag(
        rng.uniform(1.3, 5, count) / sizes
    )
    fields = rng.normal(size=count) * rng.choice([0, 0.5, 2]) / sizes
    if seed % 3 == 0:
        pull = rng.uniform(-0.6, 0.6, count)
        couplings = np.block([[couplings, pull[:, None]], [pull, 0]])
        fields = np.append(fields + pull, -rng.uniform(0.5, 2) * abs(pull) @ sizes)
        sizes = np.append(sizes, 1)
    return groups(sizes, couplings, fields, rng)


def outcome(case, seed, draws=2000, tol=0.1, confidence=0.99, time_limit=None, method="tempering"):
    """For draws and for log Z: "right", "wrong" or "refused"."""
    verdicts = []
    options = {"method": method, "rng": seed, "threads": 1, "time_limit": time_limit}
    try:
        found = ig.sample(case.model, draws, **options)
        verdicts.append(case.p_value(found.states, found.effective_size) > 1 - confidence)
    except ig.NotConverged:
        verdicts.append(None)
    try:
        found = ig.log_z(case.model, tol=tol, confidence=confidence, **options)
        verdicts.append(found.low <= case.log_z <= found.high)
    except ig.NotConverged:
        verdicts.append(None)
    return tuple("refused" if v is None else "right" if v else "wrong" for v in verdicts)
