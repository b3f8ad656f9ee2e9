"""What a sequence of heat-bath updates does, worked out without the kernels."""

import numpy as np
from oracles import all_states


def transition_matrix(J, h, sites):
    """The exact transition matrix of heat-bath updates at these sites, in turn."""
    states = all_states(len(J))
    rows = np.arange(len(states))
    total = np.eye(len(states))
    for i in sites:
        up = 1 / (1 + np.exp(-2 * (h[i] + states @ J[i] - J[i, i] * states[:, i])))
        step = np.zeros_like(total)
        step[rows, rows | 1 << i] = up
        step[rows, rows & ~(1 << i)] = 1 - up
        total = total @ step
    return total
