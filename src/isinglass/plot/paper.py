"""The figures of docs/paper.md."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from isinglass.hardness import figures
from isinglass.plot.canvas import BLUE, GREEN, GREY, ORANGE, panels

_GUIDE: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1}


def draw(*, quick: bool = False, **controls: Any) -> Iterator[tuple[str, Figure]]:
    """Yield each figure with its name. ``quick`` shortens the simulation behind the last."""
    yield (
        "wells",
        _chart(
            figures.wells(),
            title="One phase splits into two as β passes 1",
            xlabel="share of spins up, α",  # noqa: RUF001
            ylabel="f(α), log weight per spin",  # noqa: RUF001
            ylim=(0.55, 0.83),
        ),
    )
    yield (
        "gadget-error",
        _chart(
            figures.gadget_error(),
            title="The error of Lemma 2.1 falls as t²/n (β = 1.5)",
            xlabel="core spins, n - t",
            ylabel="ε",
            xscale="log",
            yscale="log",
            ylim=(1e-8, 10),
        ),
    )
    yield (
        "relaxation",
        _chart(
            figures.relaxation(),
            across=1,
            title="Glauber dynamics on a clique stalls past width 1",
            xlabel="width",
            ylabel="exact relaxation time (sweeps)",
            yscale="log",
            ylim=(1, 1e8),
        ),
    )
    yield (
        "thresholds",
        _chart(
            figures.degree_thresholds(),
            level=(1, "fast sampling below"),
            title="Widths past which approximating Z is NP-hard",
            xlabel="couplings per spin, d",
            ylabel="width",
            xscale="log",
        ),
    )
    yield (
        "interval",
        _chart(
            figures.closing_interval(),
            level=(12, "maximum cut"),
            title="log Z closes in on the Petersen graph's cut (width < 2)",
            xlabel="terminals per gadget, t",
            ylabel="cut",
            xscale="log",
        ),
    )
    yield (
        "sampler-error",
        _chart(
            figures.sampler_error(quick=quick, **controls),
            across=1,
            title="Glauber dynamics on benchmark instances",
            xlabel="width",
            ylabel="error of mean energy / its deviation",
        ),
    )


def _chart(
    data: figures.Curves,
    across: float | None = None,
    level: tuple[float, str] | None = None,
    **settings: Any,
) -> Figure:
    """Lines and bands, with a guide at x = ``across`` or a named one at the height ``level``."""
    figure, (axes,) = panels(1, 1, 6, 3.8)
    for colour, (name, curve) in zip(
        (BLUE, ORANGE, GREEN, GREY), data.curves.items(), strict=False
    ):
        if np.ndim(curve) == 2:
            low, high = np.transpose(curve)
            axes.fill_between(data.x, low, high, color=colour, alpha=0.4, lw=0, label=name)
        else:
            axes.plot(data.x, curve, color=colour, label=name)
    if across is not None:
        axes.axvline(across, **_GUIDE)
    if level is not None:
        axes.axhline(level[0], label=level[1], **_GUIDE)
    axes.set(**settings)
    axes.margins(x=0)
    axes.legend(frameon=False)
    return figure
