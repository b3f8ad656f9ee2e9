import json

import networkx as nx
import numpy as np
import pytest
from scipy.special import logsumexp

from isinglass import exact
from isinglass.core.errors import TooLarge
from isinglass.core.model import Model
from isinglass.core.run import Run
from isinglass.formats import load

RUN = Run(threads=1)
UAI = [f"Grids_{k}" for k in (11, 12, 15, 18)] + ["DBN_11", "DBN_14"]
UAI += ["Segmentation_11", "Segmentation_12"]


def answer(data, name, key):
    return json.loads((data / "answers.json").read_text())[name][key]


def log_z(model):
    return exact.require_solver(model, "log_z", RUN).log_z(RUN)


@pytest.mark.parametrize("name", UAI)
def test_uai(data, name):
    model = load(data / f"uai/{name}.uai")
    assert log_z(model) == pytest.approx(answer(data, f"uai/{name}.uai", "ln_Z"), abs=1e-6)
    published = np.array((data / f"uai/{name}.uai.MAR").read_text().split()[2:], float)
    mean, _ = exact.require_solver(model, "marginals", RUN).marginals(RUN)
    np.testing.assert_allclose((1 + mean) / 2, published[2::3], rtol=0, atol=1e-5)


def test_uai_with_evidence_and_twins(data):
    model = load(data / "uai/relational_1.uai", evidence=data / "uai/relational_1.uai.evid")
    assert log_z(model) == pytest.approx(answer(data, "uai/relational_1.uai", "ln_Z"), abs=1e-6)


def test_toroidal_maximum_cut(data):
    model = load(data / "gset/G11.txt").scaled(-1)
    best = model.log_weight(exact.require_solver(model, "maximum", RUN).maximum(RUN))
    total = answer(data, "gset/G11.txt", "total_weight")
    assert (total + best) / 2 == answer(data, "gset/G11.txt", "max_cut")


@pytest.mark.parametrize("name", ["G1", "G22"])
def test_expanders_are_refused(data, name):
    with pytest.raises(TooLarge, match="would need"):
        log_z(load(data / f"gset/{name}.txt"))


@pytest.mark.parametrize("side", [4, 5, 8])
@pytest.mark.parametrize("beta", [0.3, 1.0])
def test_torus_matches_beale(data, side, beta):
    entropy = np.load(data / "exact/ising-entropies.npz")[str(side)]
    bonds = 2 * side**2 - 4 * np.arange(len(entropy))
    model = Model.from_graph(nx.grid_2d_graph(side, side, periodic=True)).scaled(beta)
    assert log_z(model) == pytest.approx(logsumexp(entropy + beta * bonds), abs=1e-6)
