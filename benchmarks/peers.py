"""The peers' samplers, each set up to run a number of sweeps at the model's own law."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

import isinglass as ig

Calls = dict[str, Callable[[], object]]


@contextmanager
def one_core() -> Iterator[None]:
    """Hold this thread, and those it starts, to one core: JAX has no setting for that."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(before)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def dwave(model: ig.Model, sweeps: int, chains: int) -> Calls:
    """Both of dwave-samplers' rules. Only Gibbs samples correctly, but the faster one counts."""
    from dwave.samplers import SimulatedAnnealingSampler

    bqm, sampler = model.to_bqm(), SimulatedAnnealingSampler()
    return {
        f"dwave-samplers ({rule})": lambda rule=rule: sampler.sample(
            bqm,
            num_reads=chains,
            beta_schedule_type="custom",
            beta_schedule=[1.0],
            num_sweeps_per_beta=sweeps,
            proposal_acceptance_criteria=rule,
        )
        for rule in ("Metropolis", "Gibbs")
    }


def openjij(model: ig.Model, sweeps: int, chains: int) -> Calls:
    import openjij as oj

    dense = model.J.is_dense
    rows, columns, values = model.J.edges()
    pairs = dict(zip(zip(rows.tolist(), columns.tolist(), strict=True), -values, strict=True))
    bqm = oj.BinaryQuadraticModel(dict(enumerate(-model.h)), pairs, 0.0, "SPIN", sparse=not dense)
    sampler = oj.SASampler()
    return {
        "OpenJij": lambda: sampler.sample(
            bqm, schedule=[[1.0, sweeps]], num_reads=chains, sparse=not dense
        )
    }


def mcising(side: int, beta: float, sweeps: int, chains: int) -> Calls:
    """mcising runs the uniform lattice only."""
    from mcising._core import IsingSimulation

    def call() -> None:
        for seed in range(chains):
            IsingSimulation(side, 1.0, 0.0, 0.0, 0.0, seed).sweep(sweeps, temperature=1 / beta)

    return {"mcising": call}


def thrml(model: ig.Model, sweeps: int, chains: int) -> Calls:
    """Block Gibbs over a greedy colouring, compiled before it is timed."""
    import jax
    import networkx as nx
    from thrml import Block, SamplingSchedule, SpinNode, sample_states
    from thrml.models import IsingEBM, IsingSamplingProgram, hinton_init

    rows, columns, values = model.J.edges()
    nodes = [SpinNode() for _ in range(model.n)]
    edges = [(nodes[i], nodes[j]) for i, j in zip(rows, columns, strict=True)]
    colour = nx.greedy_color(
        nx.from_scipy_sparse_array(model.J.tocsr()), "connected_sequential_bfs"
    )
    blocks = [Block([nodes[i] for i in colour if colour[i] == c]) for c in set(colour.values())]
    ebm = IsingEBM(nodes, edges, *(jax.numpy.asarray(x) for x in (model.h, values, np.float32(1))))
    program = IsingSamplingProgram(ebm, blocks, clamped_blocks=[])
    schedule = SamplingSchedule(n_warmup=sweeps, n_samples=1, steps_per_sample=1)

    def chain(key: object) -> object:
        start = hinton_init(key, ebm, blocks, ())
        return sample_states(key, program, schedule, start, [], [Block(nodes)])

    compiled, keys = jax.jit(jax.vmap(chain)), jax.random.split(jax.random.key(0), chains)
    jax.block_until_ready(compiled(keys))
    return {"thrml": lambda: jax.block_until_ready(compiled(keys))}
