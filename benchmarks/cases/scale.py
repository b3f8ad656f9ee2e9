"""A Dask cluster beside threads, and a GPU beside block Gibbs in JAX and beside one core."""

from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from harness import Row, best_times, duration, measured, timed, versus

import isinglass as ig
from isinglass.formats import read_blocks

JOB_SECONDS = 60
SIDE, DENSE_SPINS, GPU_CHAINS = 32, 4096, 16_384
SPARSE_SWEEPS, DENSE_SWEEPS = 4000, 100


def run() -> Iterator[Row]:
    yield streamed(100_000, 100_000)
    if find_spec("distributed"):
        yield dask_beside_threads()
    if has_gpu():
        yield from glass_on_gpu()
        yield dense_on_gpu()


def sweeping(model: ig.Model, sweeps: int, chains: int, **options: Any) -> Callable[[], object]:
    return lambda: ig.glauber(model, sweeps, chains=chains, rng=0, progress=False, **options)


def streamed(n: int, draws: int) -> Row:
    """Write the draws to a temporary folder, and read them back block by block."""
    model = ig.models.ring(n, 0.01)
    with TemporaryDirectory() as folder:
        path = Path(folder, "draws.npz")

        def call() -> None:
            ig.sample(model, draws, method="glauber", output=path)
            assert sum(map(len, read_blocks(path))) == draws

        seconds, peak = measured(call)
    job = f"{n * draws / 1e9:g} GB of draws, written and read back: added memory"
    return Row(
        job, f"{peak / 1e6:.0f} MB, in {duration(seconds)}", target="under 1 GB", met=peak < 1e9
    )


def dask_beside_threads() -> Row:
    from distributed import LocalCluster

    model = ig.models.lattice((16, 16, 16), 0.8, couplings="gaussian", rng=0)
    sweeping(model, 1, 64)()
    sweeps = max(1, round(100 * JOB_SECONDS / timed(sweeping(model, 100, 8192, threads=2))))
    here = "127.0.0.1:0"
    addresses = {"host": "127.0.0.1", "dashboard_address": here, "worker_dashboard_address": here}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **addresses) as cluster,
        cluster.get_client() as client,
    ):
        executor = client.get_executor()
        sweeping(model, 100, 8192, executor=executor)()  # the workers load the kernel
        ours = timed(sweeping(model, sweeps, 8192, executor=executor))
    threads = timed(sweeping(model, sweeps, 8192, threads=2))
    return versus(
        "sweeps of a 16^3 glass, two Dask workers", ours, "two threads", threads, 1 / 1.15
    )


def has_gpu() -> bool:
    try:
        ig.glauber(ig.Model([[0.0]]), 1, device="cuda")
    except (ig.ModelError, ImportError):
        return False
    return True


def glass_on_gpu() -> Iterator[Row]:
    model = ig.models.lattice((SIDE,) * 3, 0.8, couplings="gaussian", rng=0)
    job, chains = f"{SIDE}^3 Gaussian glass on a GPU", GPU_CHAINS // 4
    calls = {"ours": sweeping(model, SPARSE_SWEEPS, chains, device="cuda")}
    if find_spec("jax"):
        import jax

        if jax.default_backend() == "gpu":
            calls["jax"] = block_gibbs(model, SPARSE_SWEEPS, chains)
    for call in calls.values():
        call()
    times = best_times(calls)
    rate = SPARSE_SWEEPS * chains * model.n / times["ours"] / 1e9
    yield Row(job, f"{rate:.3g} updates/ns", target="200 updates/ns", met=rate >= 200)
    if "jax" in times:
        yield versus(job, times["ours"], "JAX block Gibbs", times["jax"], 2)


def block_gibbs(model: ig.Model, sweeps: int, chains: int) -> Callable[[], Any]:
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

    return lambda: jax.device_get(last_states(jax.random.key(0)))


def dense_on_gpu() -> Row:
    model = ig.models.sherrington_kirkpatrick(DENSE_SPINS, 0.2, rng=0)
    calls = {
        "gpu": sweeping(model, DENSE_SWEEPS, GPU_CHAINS, device="cuda"),
        "cpu": sweeping(model, DENSE_SWEEPS, 64, threads=1),
    }
    for call in calls.values():
        call()
    times = best_times(calls)
    job = f"dense n = {DENSE_SPINS:,} on a GPU, per update"
    updates = DENSE_SWEEPS * model.n
    ours, core = times["gpu"] / (updates * GPU_CHAINS), times["cpu"] / (updates * 64)
    return versus(job, ours, "one core", core, 100)
