"""Every verb on families that nothing was tuned to, at three sizes: time, memory and growth."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
from harness import Row, duration, fresh, measured
from scipy import sparse

import isinglass as ig
from isinglass.dimod import AnnealingSampler, BoltzmannSampler

SIZES = (20, 2000, 20_000)
make = ig.models


def power_law(n: int) -> ig.Model:
    graph = ig.Model.from_graph(nx.barabasi_albert_graph(n, 3, seed=0))
    return graph.scaled(0.5 / np.sqrt(graph.J.row_sums.max()))


def star(n: int) -> ig.Model:
    return ig.Model(ig.Model.from_graph(nx.star_graph(n - 1)).J, 0.01)


def small_components(n: int) -> ig.Model:
    blocks = np.triu(np.random.default_rng(0).normal(size=(n // 10, 10, 10)), 1)
    return ig.Model(sparse.block_diag(list(blocks)), 0.1)


def bipartite_machine(n: int) -> ig.Model:
    """The number of couplings, not of spins, grows with n."""
    side, rng = int(np.sqrt(10 * n)), np.random.default_rng(0)
    W = rng.normal(size=(side, side)) * 0.6 / np.sqrt(side)
    return make.boltzmann_machine(W, rng.normal(size=side), rng.normal(size=side))


def wide_weights(n: int) -> ig.Model:
    J = sparse.triu(make.random_regular(n, 4, couplings="signs", rng=0).J.tocsr()).tocsr()
    J.data *= 0.3 * 10.0 ** np.random.default_rng(0).uniform(-8, 0, J.nnz)
    return ig.Model(J)


def strong_fields(n: int) -> ig.Model:
    h = 8 * np.random.default_rng(0).normal(size=n)
    return make.random_regular(n, 4, 0.6, h, couplings="signs", rng=0)


def round_trip(model: ig.Model, name: str) -> object:
    with tempfile.TemporaryDirectory() as folder:
        ig.save(model, Path(folder, name))
        return ig.load(Path(folder, name))


ONE = {"threads": 1, "rng": 0, "time_limit": 15}
JOBS: dict[str, Callable[[ig.Model], object]] = {
    "certify": ig.certify,
    "glauber, 100 sweeps": partial(ig.glauber, sweeps=100, **ONE),
    "sample, 1,000 draws": partial(ig.sample, draws=1000, **ONE),
    "log_z to 0.5": partial(ig.log_z, tol=0.5, **ONE),
    "marginals": partial(ig.marginals, draws=1000, **ONE),
    "scan, 3 betas": partial(ig.scan, betas=[0.25, 0.5, 1], **ONE),
    "ground_state, 200 sweeps": partial(ig.ground_state, sweeps=200, threads=1, rng=0),
    "maxcut, 200 sweeps": lambda m: ig.maxcut(ig.Model(m.J), sweeps=200, threads=1, rng=0),
    "dimod annealing, 64 reads": lambda m: AnnealingSampler().sample(
        m.to_bqm(), num_reads=64, num_sweeps=100, seed=0
    ),
    "dimod sampling, 64 reads": lambda m: BoltzmannSampler().sample(
        m.to_bqm(), num_reads=64, seed=0
    ),
    "save and load .npz": partial(round_trip, name="model.npz"),
    "save and load .json": partial(round_trip, name="model.json"),
}
FAMILIES = (power_law, star, small_components, bipartite_machine, wide_weights, strong_fields)


def measure(job: Callable[[ig.Model], object], model: ig.Model) -> tuple[float, float] | None:
    """The better of two runs, since the first may compile; None if the call refuses."""
    try:
        first = measured(partial(job, fresh(model)))
        return first if first[0] > 8 else min(first, measured(partial(job, fresh(model))))
    except ig.NotConverged:
        return None


def run() -> Iterator[Row]:
    for family in FAMILIES:
        models = [family(n) for n in SIZES]
        for name, job in JOBS.items():
            found = [measure(job, model) for model in models]
            times = " / ".join(duration(each[0]) if each else "refused" for each in found)
            usual, large = found[1:]
            memory = f"; {large[1] / 1e6:.0f} MB" if large else ""
            growth = f"grows {large[0] / usual[0]:.2g}x" if usual and large else ""
            yield Row(f"{family.__name__.replace('_', ' ')}: {name}", times + memory, ratio=growth)
