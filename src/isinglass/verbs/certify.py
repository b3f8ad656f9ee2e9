"""Say whether a theorem covers a model."""

from isinglass.certificate import Certificate, examine
from isinglass.core.arguments import probability, whole
from isinglass.core.model import Model, require_model
from isinglass.core.run import Run


def certify(
    model: Model,
    *,
    draws: int = 1,
    delta: float = 1e-3,
    time_limit: float | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Certificate:
    """Bound lambda_max - lambda_min of J, and find the theorem that asks for the least work.

    The answer is deterministic and does not depend on the fields.

    Parameters
    ----------
    draws, delta
        The job that ``.sweeps`` is quoted for: this many draws, jointly within total variation
        ``delta`` of independent exact ones.
    time_limit, threads, progress
        As for every call that can run long.

    Returns
    -------
    Certificate
        With ``.certified``, ``.theorem``, ``.width``, ``.max_beta``, ``.sweeps`` and ``.reason``.
    """
    model = require_model(model)
    draws, delta = whole(draws, "draws"), probability(delta, "delta")
    with Run(time_limit, threads, progress) as run, run.stage("Bounding the spectrum"):
        return examine(model, draws, delta, run)
