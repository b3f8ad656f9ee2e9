"""Draw states from a model's law."""

from concurrent.futures import Executor

import numpy as np

from isinglass.algorithms.batches import gather
from isinglass.core.arguments import generator, one_of, probability, whole
from isinglass.core.errors import ModelError
from isinglass.core.limits import require_memory
from isinglass.core.model import Model, require_model
from isinglass.core.results import Draws
from isinglass.core.run import Run
from isinglass.core.types import PathLike, Seed
from isinglass.kernels.groups import new_key
from isinglass.verbs import planner
from isinglass.verbs.drawing import Drawing

METHODS = ("auto", "exact", "glauber", "cftp", "tempering")


def sample(
    model: Model,
    draws: int,
    *,
    delta: float = 1e-3,
    method: str = "auto",
    rng: Seed = None,
    output: PathLike | None = None,
    resume: bool = False,
    time_limit: float | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    device: str = "cpu",
    executor: Executor | None = None,
) -> Draws:
    """Draw states with probability weight(s)/Z, and say how far they can be trusted.

    Parameters
    ----------
    delta
        Certified draws are jointly within this total variation distance of independent exact ones.
    method
        ``"auto"`` picks the cheapest method with the strongest promise. ``"exact"``, ``"glauber"``
        (certified), ``"cftp"`` (exact) and ``"tempering"`` (heuristic) force one.
    output
        Stream the draws to this file, so that they need not fit in memory.
    resume
        Go on from the last checkpoint of ``output``. The result is that of an unbroken run.

    Raises
    ------
    NotConverged
        If the diagnostics fail or the time limit passes. Like `Interrupted` after Ctrl-C, it holds
        the finished draws in ``.result``.
    TooLarge
        If the draws, or a forced method, cannot fit.
    """
    model = require_model(model)
    draws, delta = whole(draws, "draws"), probability(delta, "delta")
    method = one_of(method, "method", METHODS)
    if resume and output is None:
        raise ModelError("resume needs the output file of the run to resume")
    if output is None:
        require_memory(
            draws * model.n, f"{draws:,} draws of {model.n:,} spins without an output file"
        )

    with Run(time_limit, threads, progress, device, executor) as run:

        def plan(key: int) -> Drawing:
            parts = [planner.Part(np.arange(model.n), model)]
            if method == "auto":
                parts = planner.parts(model, "draws", run, draws=draws)
            return Drawing(model, parts, draws, delta, method, np.random.default_rng(key), run)

        if output is not None:
            from isinglass.verbs.streaming import stream

            return stream(plan, model, draws, (delta, method, device), rng, output, resume)
        drawing = plan(new_key(generator(rng)))
        with drawing.stage():
            return gather(drawing.batches(), draws, model.n, drawing.result)
