"""Heuristic answers for any model: tempering that tunes itself, and refuses when in doubt.

docs/heuristics.md describes the method and its diagnostics.
"""

from isinglass.algorithms.tempering.draws import sampler
from isinglass.algorithms.tempering.partition import log_z

__all__ = ["log_z", "sampler"]
