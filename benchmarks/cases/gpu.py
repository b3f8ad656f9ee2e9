"""A GPU beside block Gibbs in JAX on the same GPU, and beside one core of its host."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from harness import Row, best_times, race, versus

import isinglass as ig

SIDE, SPARSE_CHAINS, SPARSE_SWEEPS = 32, 4096, 4000
DENSE_SPINS, DENSE_CHAINS, DENSE_SWEEPS = 4096, 16_384, 100


def run() -> Iterator[Row]:
    if not has_gpu():
        return
    yield from sparse_sweeps()
    dense = ig.models.sherrington_kirkpatrick(DENSE_SPINS, 0.2, rng=0)
    yield per_update(f"dense n = {DENSE_SPINS:,}", dense, DENSE_SWEEPS, DENSE_CHAINS, 100)
    yield per_update(f"dense n = {DENSE_SPINS:,}", dense, 10, 64)
    yield per_update("Curie-Weiss n = 10,000", ig.models.curie_weiss(10_000, 0.5), 30, DENSE_CHAINS)
    for side, sweeps in ((16, 5000), (100, 100)):
        yield per_update(f"{side}^3 glass", glass(side, 0.8), sweeps, 64)
    warm = glass(16, 0.12)
    yield beside_one_core(
        "50,000 certified draws of a 16^3 glass", partial(ig.sample, warm, 50_000)
    )
    yield beside_one_core("its certified log Z to 0.05", partial(ig.log_z, warm, method="anneal"))
    yield beside_one_core("scan of a 32^3 glass", partial(ig.scan, glass(32, 0.02), [0.5, 1]))
    cold = glass(64, 1.0)
    yield beside_one_core(
        "ground_state of a 64^3 glass", partial(ig.ground_state, cold, sweeps=500)
    )


def has_gpu() -> bool:
    try:
        ig.glauber(ig.Model([[0.0]]), 1, device="cuda")
    except (ig.ModelError, ImportError):
        return False
    return True


def glass(side: int, beta: float) -> ig.Model:
    return ig.models.lattice((side,) * 3, beta, couplings="gaussian", rng=0)


def beside_one_core(job: str, verb: Callable[..., object]) -> Row:
    call = partial(verb, rng=0, progress=False)
    return race(job, partial(call, device="cuda"), {"one core": partial(call, threads=1)})


def per_update(
    job: str, model: ig.Model, sweeps: int, chains: int, target: float | None = None
) -> Row:
    """One core takes the same time per update however many blocks it has, so it gets one."""
    call = partial(ig.glauber, model, sweeps, rng=0, progress=False)
    calls = {"gpu": partial(call, chains=chains, device="cuda"), "cpu": partial(call, threads=1)}
    times, updates = best_times(calls), sweeps * model.n
    ours, core = times["gpu"] / (updates * chains), times["cpu"] / (updates * 64)
    return versus(f"{job}, {chains:,} chains, per update", ours, "one core", core, target)


def sparse_sweeps() -> Iterator[Row]:
    model, job = glass(SIDE, 0.8), f"{SIDE}^3 Gaussian glass, {SPARSE_CHAINS:,} chains"
    options = {"chains": SPARSE_CHAINS, "rng": 0, "progress": False, "device": "cuda"}
    calls = {"ours": partial(ig.glauber, model, SPARSE_SWEEPS, **options)}
    if find_spec("jax"):
        import jax

        for generator in ("threefry2x32", "rbg") if jax.default_backend() == "gpu" else ():
            calls[generator] = block_gibbs(model, SPARSE_SWEEPS, SPARSE_CHAINS, generator)
    for call in calls.values():
        call()
    times = best_times(calls)
    ours = times.pop("ours")
    rate = SPARSE_SWEEPS * SPARSE_CHAINS * model.n / ours / 1e9
    yield Row(job, f"{rate:.3g} updates/ns", target="200 updates/ns", met=rate >= 200)
    if times:
        yield versus(job, ours, "JAX block Gibbs", min(times.values()), 2)


def block_gibbs(model: ig.Model, sweeps: int, chains: int, generator: str) -> Callable[[], Any]:
    """Heat bath on each half of a cubic torus in turn, as one compiled JAX loop."""
    import jax
    import jax.numpy as jnp

    J = model.J.tocsr()
    neighbours, couplings = J.indices.reshape(-1, 6), J.data.reshape(-1, 6).astype(np.float32)
    odd = np.indices((SIDE,) * 3).sum(axis=0).ravel() % 2 == 1
    halves = np.flatnonzero(~odd), np.flatnonzero(odd)
    place = np.empty(model.n, np.int32)
    for half in halves:
        place[half] = np.arange(len(half))

    def update(key: Any, half: Any, others: Any) -> Any:
        field = sum(couplings[half, k, None] * others[place[neighbours[half, k]]] for k in range(6))
        up = jax.random.uniform(key, field.shape) < jax.nn.sigmoid(2 * field)
        return jnp.where(up, 1, -1).astype(jnp.int8)

    def sweep(spins: Any, keys: Any) -> Any:
        even = update(keys[0], halves[0], spins[1])
        return (even, update(keys[1], halves[1], even)), None

    @jax.jit
    def last_states(key: Any) -> Any:
        start = jnp.ones((model.n // 2, chains), jnp.int8)
        return jax.lax.scan(sweep, (start, start), jax.random.split(key, (sweeps, 2)))[0]

    return lambda: jax.device_get(last_states(jax.random.key(0, impl=generator)))
