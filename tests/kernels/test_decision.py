import numba
import numpy as np
import pytest
from oracles import P_VALUE
from scipy import stats

from isinglass.kernels.decision import CLOSE_CALL, goes_up, rough_product
from isinglass.kernels.noise import ROUNDINGS, open_stream, xoshiro
from isinglass.kernels.vector import load, store

STEP = np.log(2) / 4096
"""Between the fields that the rough product tells apart."""


@numba.njit
def rough_products(fields, u, out):
    for first in range(0, len(fields), 64):
        store(out, first, rough_product(load(fields, first), load(u, first))[0])


@numba.njit
def decide(state, fields):
    return goes_up(load(fields, 0), open_stream(state))[0]


@numba.njit
def next_words(state):
    stream, words = open_stream(state), np.empty(80, np.uint64)
    for row in range(10):
        word, stream = xoshiro(stream)
        store(words, 8 * row, word)
    return words


def uniforms(state, real):
    """Sixteen leading bits from two words of each generator, and the others from the next ones."""
    words, others = next_words(state), np.finfo(real).nmant - 16
    rest = words[16:] if real is np.float64 else words[16:48].view(np.uint32)
    return (words[:16].view(np.uint16) + (rest % 2**others + 0.5) / 2**others) / 2**16


def test_every_wrong_rough_decision_is_a_close_call():
    """The rough product rises with u. So it is enough to try, for each step of the field, the
    cells of u that lie just on either side of the true boundary for any field of that step."""
    steps = np.arange(2**15)
    for sign in (1, -1):
        fields = (sign * steps * STEP).astype(np.float32)
        least, most = (steps - 0.51).clip(0), np.append(steps[:-1] + 0.51, np.inf)
        below, above = (2**16 / (1 + np.exp(-2 * STEP * size)) for size in (least, most))
        cells = np.floor([below, np.minimum(above, 2**16 - 1)]).astype(np.uint16)
        found = np.empty_like(cells)
        for u, out in zip(cells, found, strict=True):
            rough_products(fields, u, out)
        gaps = found.view(np.int16)  # from 1, since the product is modulo 1
        assert gaps.min() >= -CLOSE_CALL
        assert gaps.max() < CLOSE_CALL


@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_a_spin_follows_its_field_just_where_its_uniform_is_below_that_chance(real):
    rng = np.random.default_rng(0)
    seen = []
    for gap in np.geomspace(ROUNDINGS * np.finfo(real).eps, 0.1, 2000):
        state = rng.integers(2**64, size=32, dtype=np.uint64)
        u = uniforms(state, real)
        gaps = np.where(np.arange(64) == rng.integers(64), gap, 0.1) * rng.choice([-1, 1], 64)
        chance, signs = np.clip(u + gaps, 0.501, 1 - 2**-53), rng.choice([-1, 1], 64)
        up = decide(state, (signs * np.log(chance / (1 - chance)) / 2).astype(real))
        assert [up >> lane & 1 for lane in range(64)] == ((u < chance) == (signs > 0)).tolist()
        seen.append(u)
    for uniform in (np.ravel(seen), np.ravel(seen) * 2**16 % 1 + rng.random(64 * 2000) / 128):
        assert stats.kstest(uniform % 1, "uniform").pvalue > P_VALUE


@pytest.mark.parametrize(("real", "huge"), [(np.float32, 3e38), (np.float64, 1e300)])
def test_huge_fields_always_win_and_tiny_ones_are_a_fair_coin(real, huge):
    rng = np.random.default_rng(1)
    fields, ups = np.tile([huge, -huge, 1e-30, -1e-30], 16).astype(real), np.zeros(4)
    for state in rng.integers(2**64, size=(2000, 32), dtype=np.uint64):
        up = decide(state, fields)
        ups += [(up >> kind & 0x1111111111111111).bit_count() for kind in range(4)]
    assert ups[:2].tolist() == [32_000, 0]
    assert min(stats.binomtest(int(count), 32_000).pvalue for count in ups[2:]) > P_VALUE
