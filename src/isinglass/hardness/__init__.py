"""The reductions from MaxCut that make sampling hard past width 1, and benchmarks built on them.

They are from Galanis, Kalavasis and Kandiros, "On Sampling from Ising Models with Spectral
Constraints" (arXiv:2407.07645). docs/paper.md describes them, with corrections.
"""

from isinglass.certificate import thresholds
from isinglass.hardness.benchmarks import Benchmark, Score, benchmark, score
from isinglass.hardness.bounds import CutInterval
from isinglass.hardness.clique import CliqueGadget, least_n
from isinglass.hardness.clique_instance import CliqueInstance
from isinglass.hardness.graphs import halin
from isinglass.hardness.reduction import reduce, reduce_regular
from isinglass.hardness.schemes import Scheme, scheme
from isinglass.hardness.sparse_gadget import SparseGadget, Tree
from isinglass.hardness.sparse_instance import SparseInstance

__all__ = [
    "Benchmark",
    "CliqueGadget",
    "CliqueInstance",
    "CutInterval",
    "Scheme",
    "Score",
    "SparseGadget",
    "SparseInstance",
    "Tree",
    "benchmark",
    "halin",
    "least_n",
    "reduce",
    "reduce_regular",
    "scheme",
    "score",
    "thresholds",
]
