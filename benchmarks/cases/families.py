"""Every verb and both dimod samplers, on the untuned families."""

from collections.abc import Callable
from functools import partial

from growth import Call, Table
from harness import fresh
from untuned import FAMILIES

import isinglass as ig
from isinglass.dimod import AnnealingSampler, BoltzmannSampler


def verb(function: Callable[..., object], **options: object) -> Callable[[ig.Model], Call]:
    return lambda model: partial(function, fresh(model), threads=1, rng=0, **options)


def sampler(kind: type, **options: object) -> Callable[[ig.Model], Call]:
    return lambda model: partial(
        kind().sample, model.to_bqm(), num_reads=64, seed=0, threads=1, **options
    )


JOBS = {
    "certify": lambda model: partial(ig.certify, fresh(model)),
    "glauber, 100 sweeps": verb(ig.glauber, sweeps=100),
    "sample, 1,000 draws": verb(ig.sample, draws=1000),
    "log_z to 0.5": verb(ig.log_z, tol=0.5),
    "marginals": verb(ig.marginals, draws=1000),
    "marginals with pairs": verb(ig.marginals, draws=1000, pairs=True),
    "scan, 3 betas": verb(ig.scan, betas=[0.25, 0.5, 1]),
    "ground_state, 200 sweeps": verb(ig.ground_state, sweeps=200),
    "maxcut, 200 sweeps": lambda model: verb(ig.maxcut, sweeps=200)(ig.Model(model.J)),
    "dimod annealing, 64 reads": sampler(AnnealingSampler, num_sweeps=100),
    "dimod sampling, 64 reads": sampler(BoltzmannSampler),
}
TABLES = [Table(JOBS, FAMILIES)]
