"""Checks of the scalar arguments that users pass."""

import math
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np

from isinglass.core.errors import ModelError
from isinglass.core.types import Seed


def finite(value: Any, name: str) -> float:
    """Return a finite real number."""
    if not isinstance(value, Real) or not math.isfinite(value):
        raise ModelError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def whole(value: Any, name: str, least: int = 0) -> int:
    """Return a whole number of at least ``least``. ``1e4`` counts as one."""
    if isinstance(value, bool) or finite(value, name) % 1 or value < least:
        raise ModelError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def positive(value: Any, name: str) -> float:
    """Return a finite number above 0."""
    if finite(value, name) <= 0:
        raise ModelError(f"{name} must be above 0, not {value!r}")
    return float(value)


def not_negative(value: Any, name: str) -> float:
    """Return a finite number of at least 0."""
    if finite(value, name) < 0:
        raise ModelError(f"{name} must be at least 0, not {value!r}")
    return float(value)


def probability(value: Any, name: str) -> float:
    """Return a number strictly between 0 and 1."""
    if not 0 < finite(value, name) < 1:
        raise ModelError(f"{name} must lie strictly between 0 and 1, not {value!r}")
    return float(value)


def one_of(value: Any, name: str, choices: Collection[str]) -> str:
    """Return one of the named choices."""
    if not isinstance(value, str) or value not in choices:
        raise ModelError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def generator(rng: Seed) -> np.random.Generator:
    """Return ``numpy.random.default_rng(rng)``."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise ModelError(f"{rng!r} is no seed: give a whole number of at least 0") from error
