"""What the certificate costs beside the sampling that it prescribes."""

from collections.abc import Iterator

from harness import Row, best_times, duration

import isinglass as ig
from isinglass.certificate import MIXING_SHARE, prescribe
from isinglass.core.run import Run

DRAWS = 64


def run() -> Iterator[Row]:
    yield cost("lattice 64 x 64", ig.models.lattice((64, 64), 0.2, couplings="signs", rng=0))
    yield cost("degree 6, 100,000 spins", ig.models.random_regular(100_000, 6, 0.08, rng=0))
    yield cost("SK, 1,000 spins", ig.models.sherrington_kirkpatrick(1000, 0.2, rng=0))
    yield cost("Curie-Weiss, 100,000 spins", ig.models.curie_weiss(100_000, 0.8))


def cost(name: str, model: ig.Model) -> Row:
    def fresh() -> ig.Model:
        """The same model, with nothing remembered about it."""
        return ig.Model(model.J.scaled(1.0), model.h)

    def certificate() -> None:
        with Run(threads=1, progress=False) as controls:
            prescribe(fresh(), DRAWS, MIXING_SHARE * 1e-3, controls)

    def sample() -> None:
        ig.sample(fresh(), DRAWS, method="glauber", rng=0, threads=1, progress=False)

    sample()
    times = best_times({"certificate": certificate, "sample": sample})
    return Row(
        f"certificate for {DRAWS} draws, {name}",
        duration(times["certificate"]),
        f"whole call {duration(times['sample'])}",
        f"{times['certificate'] / times['sample']:.0%}",
    )
