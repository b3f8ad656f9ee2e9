"""log Z from samples alone: the reduction from counting to sampling behind Corollary 1.2.

With theta = ceil(2 ln(2/a)/eps) and K = ceil(R theta/eps), where R bounds the range of
H(s) = s'Js/2, take one independent draw at each t = (k + 1/2)/K. The mean of H is within eps of
log Z - log Z_0 with probability 1 - a.
"""

import math
from dataclasses import replace

import numpy as np

from isinglass.algorithms import certified
from isinglass.algorithms.paths import free_log_z
from isinglass.certificate import bounds
from isinglass.core.model import Model
from isinglass.core.pool import run_all
from isinglass.core.results import LogZ
from isinglass.core.run import Run
from isinglass.kernels.system import System, field_error

_DRAWS_SHARE = 0.1
"""The share of the failure chance that covers the draws not being exact."""


def log_z(model: Model, tol: float, confidence: float, key: int, run: Run) -> LogZ | None:
    """A certified interval of half-width ``tol``; None if no theorem covers the model."""
    failure = 1 - confidence
    if certified.sampler(model, 1, _DRAWS_SHARE * failure, run) is None:
        return None
    spectrum = bounds(model.J, run)
    spread = min(spectrum.width * model.n / 2, float(model.J.row_sums.sum()))
    chance = (1 - _DRAWS_SHARE) * failure - spectrum.failure
    eps = 0.99 * tol  # the rest covers the rounding of H
    theta = math.ceil(2 * math.log(2 / chance) / eps)
    count = max(1, math.ceil(spread * theta / eps))
    plan = certified.sampler(model, count, _DRAWS_SHARE * failure, run)
    assert plan is not None
    plan.require_feasible("samples")
    if model.n * field_error(model, plan.system.precision, count) > tol - eps:
        plan = replace(plan, system=System.of(model, "double"))
    with run.stage(f"Drawing {count:,} samples", count * plan.updates):
        sums = run_all(run, _energies, (plan, count, key), plan.groups(range(count), run))
        value = free_log_z(model) + math.fsum(x for part in sums for x in part) / count
    reason = f"One certified draw at each of {count:,} temperatures. {plan.reason}"
    return LogZ(
        value,
        value - tol,
        value + tol,
        "certified",
        "samples",
        reason,
        confidence,
        updates=round(count * plan.updates),
        diagnostics={"draws": count},
    )


def _energies(job: tuple[certified.Certified, int, int], group: range, run: Run) -> list[float]:
    plan, count, key = job
    t = (np.arange(group.start, group.stop) + 0.5) / count
    return list(plan.mixed(group, key, run, t).energies()[0].tolist())
