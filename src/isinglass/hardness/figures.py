"""The numbers behind the figures of docs/paper.md. `isinglass.plot.paper` draws them."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr, gammaln, log_expit

from isinglass.certificate import thresholds
from isinglass.core.types import Array, Floats
from isinglass.hardness.benchmarks import benchmark
from isinglass.hardness.clique import CliqueGadget
from isinglass.hardness.graphs import petersen
from isinglass.hardness.reduction import reduce
from isinglass.verbs.glauber import glauber


class Curves(NamedTuple):
    """Named curves over one x axis. A curve with two columns is a band."""

    x: Array
    curves: dict[str, Any]


def free_energy(alpha: Floats, beta: float) -> Floats:
    """f(alpha) = H(alpha) + (beta/2)(2 alpha - 1)^2: log weight per spin with a share alpha up."""
    return np.asarray(entr(alpha) + entr(1 - alpha) + beta / 2 * (2 * alpha - 1) ** 2)


def relaxation_time(n: int, beta: float) -> float:
    """1/gap, in sweeps, of random-scan Glauber dynamics on J = (beta/n) 11' for an even n.

    The slowest mode is odd in the magnetisation, so it is that of the birth-and-death chain killed
    at zero. The top eigenvalue of its Green's function keeps its digits however small the gap.
    """
    ups = np.arange(n // 2, n + 1)
    total = 2 * ups - n
    log_p = beta * total**2 / (2 * n) - gammaln(ups + 1) - gammaln(n - ups + 1)
    log_fall = np.log(ups / n) + log_expit(-2 * beta * (total - 1) / n)
    log_resistance = np.logaddexp.accumulate(-(log_p + log_fall)[1:])
    green = np.minimum.outer(log_resistance, log_resistance) + np.add.outer(*[log_p[1:] / 2] * 2)
    return float(np.linalg.eigvalsh(np.exp(green))[-1] / n)


def wells() -> Curves:
    alpha = np.linspace(0, 1, 401)
    return Curves(alpha, {f"β = {beta}": free_energy(alpha, beta) for beta in (0.8, 1, 1.25, 1.5)})


def gadget_error() -> Curves:
    cores = np.geomspace(1e3, 1e9, 25).astype(np.int64) | 1
    sizes = (3, 30, 300)
    return Curves(
        cores, {f"t = {t}": [CliqueGadget(r + t, t, 1.5).error for r in cores] for t in sizes}
    )


def relaxation() -> Curves:
    widths = np.linspace(0.5, 1.3, 33)
    sizes = (50, 200, 800)
    return Curves(widths, {f"n = {n}": [relaxation_time(n, x) for x in widths] for n in sizes})


def degree_thresholds() -> Curves:
    degrees = np.unique(np.geomspace(4, 1000, 60).round().astype(int))
    formulas = {
        "earlier bound": thresholds.older,
        "Theorem 1.3": thresholds.theorem_1_3,
        "Remark 3.6 (expected)": thresholds.remark_3_6,
    }
    return Curves(degrees, {name: [f(d) for d in degrees] for name, f in formulas.items()})


def closing_interval() -> Curves:
    """On the Petersen graph at gamma = 2, with the paper's weights and n = 2 t^2 + t + 1."""
    terminals, graph = 3 * np.unique(np.geomspace(5, 600, 24).astype(int)), petersen()
    instances = [reduce(graph, 2, n=2 * t * t + t + 1, t=t) for t in terminals]
    ratios = [instance.log_z().diagnostics["log_ratio"] for instance in instances]
    lemma = [one.bands[-1].cuts(ratio, 0) for one, ratio in zip(instances, ratios, strict=True)]
    reported = [instance.maxcut_interval() for instance in instances]
    return Curves(terminals, {"Lemma 3.3, corrected": lemma, "maxcut_interval": reported})


def sampler_error(*, quick: bool = False, **controls: Any) -> Curves:
    """|Glauber's mean energy - the true one|, in standard deviations of the energy."""
    spins, chains, count = (240, 64, 3) if quick else (9600, 256, 13)
    widths, errors = np.linspace(0.5, 2, count), dict[str, Any]()
    for width in widths:
        truth, state, done = benchmark(spins, width, rng=0), None, 0
        for sweeps in (10, 100, 1000):
            state = glauber(
                truth.model, sweeps - done, chains=chains, start=state, rng=sweeps, **controls
            )
            gap = -truth.model.log_weight(state).mean() - truth.mean_energy
            errors.setdefault(f"{sweeps:,} sweeps", []).append(abs(gap) / truth.energy_deviation)
            done = sweeps
    return Curves(
        widths, errors | {"sampling noise": np.outer(np.ones(count), [0, 2]) / chains**0.5}
    )
