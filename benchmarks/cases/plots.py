"""Every figure, drawn and written as a PNG file."""

from collections.abc import Callable
from functools import cache

from growth import Call, Table
from harness import fresh
from untuned import FAMILIES

import isinglass as ig

ONE = {"rng": 0, "threads": 1}


def drawn(figure: Callable[..., object], *arguments: object) -> Call:
    return lambda: ig.plot.save(figure(*arguments), "figure.png")


@cache
def draws(model: ig.Model) -> object:
    return ig.glauber(model, 1, chains=256, **ONE)


@cache
def tempered() -> object:
    return ig.log_z(ig.models.lattice((6, 6), 0.6), tol=0.5, method="tempering", **ONE)


OF_MODELS: dict[str, Callable[[ig.Model], Call]] = {
    "spectrum": lambda m: drawn(ig.plot.spectrum, fresh(m)),
    "draws": lambda m: drawn(ig.plot.draws, draws(m), m),
    "state": lambda m: drawn(ig.plot.state, draws(m), m),
    "marginals": lambda m: drawn(ig.plot.marginals, ig.marginals(m, draws=100, **ONE)),
}
OF_RESULTS: dict[str, Callable[[int], Call]] = {
    "scan, size / 20 betas": lambda n: drawn(
        ig.plot.scan, ig.scan(ig.models.ring(4), [k / n for k in range(20, n + 1, 20)], **ONE)
    ),
    "log_z, which has no size": lambda n: drawn(ig.plot.log_z, ig.log_z(ig.models.ring(n))),
    "ladder, which has no size": lambda _: drawn(ig.plot.ladder, tempered()),
}
TABLES = [Table(OF_MODELS, FAMILIES), Table(OF_RESULTS)]
