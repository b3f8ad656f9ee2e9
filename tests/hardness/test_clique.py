import mpmath
import numpy as np
import pytest
from oracles import all_states, brute_law, brute_log_z
from scipy.special import gammaln, logsumexp

import isinglass as ig
from isinglass.hardness import CliqueGadget, least_n


@pytest.mark.parametrize("beta", [1.0001, 1.05, 1.5, 12])
def test_q_solves_equation_2_1(beta):
    gadget = CliqueGadget(10, 3, beta)
    assert gadget.q_minus < 0.5 < gadget.q_plus
    assert gadget.q_minus + gadget.q_plus == pytest.approx(1)
    odds = np.log(gadget.q_plus / gadget.q_minus)
    assert odds == pytest.approx(2 * beta * (2 * gadget.q_plus - 1), rel=1e-12)


@pytest.mark.parametrize(("n", "t", "beta"), [(14, 3, 1.5), (13, 6, 1.1), (4, 3, 3), (12, 1, 2)])
def test_the_error_of_lemma_2_1_matches_enumeration(n, t, beta):
    gadget, J = CliqueGadget(n, t, beta), np.full((n, n), beta / (n - t))
    states, law = all_states(n), brute_law(J)
    plus = states[:, t:].sum(axis=1) > 0
    terminals = np.bincount(np.arange(2**n)[plus] % 2**t, 2 * law[plus])
    rho = terminals / np.where(all_states(t) > 0, gadget.q_plus, gadget.q_minus).prod(axis=1)
    assert gadget.log_rho == pytest.approx(np.log([rho.min(), rho.max()]), abs=1e-11)
    assert gadget.error == pytest.approx(abs(rho - 1).max())
    assert gadget.log_z == pytest.approx(brute_log_z(J), abs=1e-11)
    assert np.array_equal(gadget.phase(states), np.where(plus, 1, -1))


@pytest.mark.parametrize(("r", "t", "beta"), [(2001, 30, 1.02), (31, 900, 1.2), (2001, 2400, 1.5)])
def test_rho_matches_a_direct_sum_where_the_terminals_can_overturn_the_phase(r, t, beta):
    gadget, ups, j = CliqueGadget(r + t, t, beta), np.arange(t + 1), np.arange(r // 2 + 1, r + 1)
    core = -gammaln(j + 1) - gammaln(r - j + 1)
    F = np.array([logsumexp(core + beta * (2 * (j + u) - r - t) ** 2 / (2 * r)) for u in ups])
    F -= logsumexp(F + gammaln(t + 1) - gammaln(ups + 1) - gammaln(t - ups + 1))
    log_rho = F - ups * np.log(gadget.q_plus) - (t - ups) * np.log(gadget.q_minus)
    assert gadget.log_rho == pytest.approx((log_rho.min(), log_rho.max()), rel=1e-11)


def test_log_z_of_a_trillion_spins_matches_laplaces_method():
    n, t, beta = 10**12, 3, 1.5
    with mpmath.workdps(40):
        variance = mpmath.mpf(beta) / (n - t)
        x = mpmath.findroot(lambda x: x - n * variance * mpmath.tanh(x), 1.3)
        peak = n * mpmath.log(2 * mpmath.cosh(x)) - x**2 / (2 * variance)
        expected = peak + mpmath.log(2) - mpmath.log(1 - n * variance * mpmath.sech(x) ** 2) / 2
    assert CliqueGadget(n, t, beta).log_z == pytest.approx(float(expected), rel=1e-15)


@pytest.mark.parametrize(("t", "n"), [(3, 990), (30, 79_189), (300, 8_148_149)])
def test_least_n_is_least(t, n):
    assert least_n(t, 0.01, 1.5) == n
    assert CliqueGadget(n, t, 1.5).error <= 0.01 < CliqueGadget(n - 2, t, 1.5).error


def test_known_values(reference):
    for row in reference["q_plus"]:
        assert CliqueGadget(4, 3, row["beta"]).q_plus == pytest.approx(row["q_plus"], abs=1e-13)
    for row in reference["gadget_error"]:
        gadget = CliqueGadget(row["n"], row["t"], row["beta"])
        assert gadget.log_rho == pytest.approx((row["ln_rho_minus"], row["ln_rho_plus"]), abs=1e-11)
        assert gadget.error == pytest.approx(row["eps"], rel=1e-9)
        assert gadget.log_z == pytest.approx(row["log_z_gadget"], rel=1e-13)
    for row in reference["n_for_eps"]:
        assert least_n(row["t"], row["eps"], row["beta"]) == row["n_min"]


def test_refusals():
    with pytest.raises(ig.ModelError, match="beta above 1"):
        least_n(3, 0.1, 1.0)
    with pytest.raises(ig.ModelError, match="n = 12"):
        _ = CliqueGadget(11, 3, 1.5).error
    with pytest.raises(ig.TooLarge):
        least_n(3000, 1e-10, 1.5)
