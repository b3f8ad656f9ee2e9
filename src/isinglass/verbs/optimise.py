"""Ground states and maximum cuts."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from os import PathLike
from typing import Any, TypeVar

import numpy as np

from isinglass.algorithms.optimise.bound import cut_ceilings
from isinglass.algorithms.optimise.search import Search
from isinglass.core.arguments import finite, generator, whole
from isinglass.core.errors import Interrupted, ModelError, OutOfTime
from isinglass.core.model import Model, require_model
from isinglass.core.results import Cut, GroundState
from isinglass.core.run import Run
from isinglass.core.types import Seed, Spins

Out = TypeVar("Out")


def ground_state(
    model: Model,
    *,
    time_limit: float | None = None,
    target: float | None = None,
    start: Any = None,
    sweeps: int | None = None,
    rng: Seed = None,
    threads: int | None = None,
    progress: bool | None = None,
    device: str = "cpu",
    executor: Executor | None = None,
) -> GroundState:
    """Maximise s'Js/2 + h's + offset, which is to minimise the energy.

    The answer is exact, and marked optimal, where that is cheap. Otherwise it is the best state
    that annealing finds. Ctrl-C raises `Interrupted`, with the best state so far in ``result``.

    Parameters
    ----------
    time_limit
        Search for this many seconds, and return the best state. Without it the effort is fixed
        by the size of the model, and one seed gives one result.
    target
        Stop as soon as the log weight is at least this.
    start
        A state or an earlier result, in the model's own values. The answer is no worse.
    sweeps
        The length of the longest anneals, in place of the default or of the whole time limit.
    """
    model = require_model(model)
    sweeps = None if sweeps is None else whole(sweeps, "sweeps")
    with Run(time_limit, threads, progress, device, executor) as run:
        search = Search(model, _start(model, start), _target(target), generator(rng), run)

        def work() -> None:
            search.solve()
            search.anneal(sweeps)

        def wrap(spins: Spins) -> GroundState:
            state = model.from_spins(spins)
            found = state, model.log_weight(state), search.optimal
            return GroundState(*found, model.labels, model.binary, search.method, search.reason)

        return _best_so_far(search, work, wrap)


def maxcut(
    graph: Any,
    *,
    time_limit: float | None = None,
    target: float | None = None,
    start: Any = None,
    sweeps: int | None = None,
    rng: Seed = None,
    threads: int | None = None,
    progress: bool | None = None,
    device: str = "cpu",
    executor: Executor | None = None,
) -> Cut:
    """Maximise sum_{i<j} W_ij [side_i != side_j], and bound the maximum from above.

    The options are those of `ground_state`.

    Parameters
    ----------
    graph
        A NetworkX graph, an adjacency matrix, or a graph file that `load` has read. Weights may
        be negative, and are 1 where absent. Loops are in no cut.
    target
        Stop as soon as the cut weighs at least this.
    start
        A side, 0 or 1, for each vertex, or an earlier result.
    """
    graph = _as_graph(graph)
    W = graph.J.without_diagonal()
    total = float((W @ np.ones(W.n)).sum()) / 2
    # The log weight of this model is the weight of the cut.
    model = Model(W.scaled(-1 / 2), offset=total / 2, labels=graph.labels).as_binary()
    sweeps = None if sweeps is None else whole(sweeps, "sweeps")
    with Run(time_limit, threads, progress, device, executor) as run:
        search = Search(model, _start(model, start), _target(target), generator(rng), run)

        def work() -> None:
            search.solve()
            if not search.optimal:
                for ceiling in cut_ceilings(model, search.core, search.ceiling, run):
                    search.cap(ceiling)
            search.anneal(sweeps)

        def wrap(spins: Spins) -> Cut:
            side = (spins != spins[:1]).astype(np.int8)
            value, optimal = float(side @ (W @ (1 - side))) + 0.0, search.optimal
            bound = value if optimal else search.ceiling
            return Cut(value, side, bound, optimal, model.labels, search.method, search.reason)

        return _best_so_far(search, work, wrap)


def _best_so_far(search: Search, work: Callable[[], None], wrap: Callable[[Spins], Out]) -> Out:
    """Here a time limit is an effort to spend, so reaching it is no error."""
    try:
        with suppress(OutOfTime):
            work()
        return wrap(search.finish())
    except KeyboardInterrupt:
        raise Interrupted(wrap(search.finish(hurry=True))) from None


def _target(target: float | None) -> float:
    return math.inf if target is None else finite(target, "target")


def _as_graph(graph: Any) -> Model:
    if isinstance(graph, str | PathLike):
        raise ModelError(f"expected a graph, not the path {graph!r}: read it with load(path)")
    if not isinstance(graph, Model):
        return Model.from_graph(graph) if hasattr(graph, "is_directed") else Model(graph)
    if graph.h.any():
        raise ModelError(
            "this model has fields, so it is not a graph: look for its ground state instead"
        )
    return graph


def _start(model: Model, start: Any) -> Spins | None:
    if start is None:
        return None
    states = model.to_spins(start, "start")
    if states.ndim == 1:
        return states
    if states.ndim > 2 or not len(states):
        raise ModelError(f"start has shape {states.shape}: give one state, or one per row")
    return np.asarray(states[np.argmax(model.as_binary(False).log_weight(states))])
