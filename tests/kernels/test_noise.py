import mpmath
import numba
import numpy as np
import pytest

from isinglass.kernels.noise import (
    ROUNDINGS,
    close_stream,
    noise_from,
    open_stream,
    xoshiro,
)
from isinglass.kernels.packing import pack, unpack
from isinglass.kernels.vector import load, store


@numba.njit
def noise_of(bits, out):
    for first in range(0, len(bits), 64):
        store(out, first, noise_from(load(bits, first)))


@numba.njit
def words_of(state, out):
    stream = open_stream(state)
    for row in range(len(out)):
        word, stream = xoshiro(stream)
        store(out, 8 * row, word)
    close_stream(state, stream)


def test_generator_gives_the_published_xoshiro256_plus_plus_sequence():
    state = np.repeat(np.array([1, 2, 3, 4], np.uint64), 8)
    out = np.empty((4, 8), np.uint64)
    words_of(state, out[:2])
    words_of(state, out[2:])
    assert (out.T == [41943041, 58720359, 3588806011781223, 3591011842654386]).all()


def test_every_single_precision_noise_is_within_its_stated_error():
    bits = np.arange(2**23, dtype=np.int32)
    noise = np.empty(len(bits), np.float32)
    noise_of(bits, noise)
    reached = 1 / (1 + np.exp(-2 * noise.astype(float)))
    # Half a cell of the grid of u is one unit roundoff.
    assert abs(reached - (bits + 0.5) / 2**23).max() <= (ROUNDINGS - 1) * 2.0**-24


def test_double_precision_noise_is_within_its_stated_error():
    rng = np.random.default_rng(0)
    tail = rng.integers(2**52, size=640) >> rng.integers(53, size=640)
    bits = np.concatenate([rng.integers(2**52, size=6400), tail, 2**52 - 1 - tail])
    noise = np.empty(len(bits))
    noise_of(bits, noise)
    with mpmath.workdps(40):
        errors = [
            abs(1 / (1 + mpmath.exp(-2 * mpmath.mpf(x))) - (mpmath.mpf(k) + 0.5) / 2**52)
            for k, x in zip(bits.tolist(), noise.tolist(), strict=True)
        ]
    assert max(errors) <= (ROUNDINGS - 1) * 2.0**-53


@pytest.mark.parametrize("chains", [0, 1, 9, 64, 65, 200])
def test_packing_puts_chain_c_in_bit_c(chains):
    spins = np.random.default_rng(chains).choice(np.array([-1, 1], np.int8), (chains, 5))
    words = pack(spins)
    for c in range(chains):
        assert [int(w) >> c % 64 & 1 for w in words[c // 64]] == list(spins[c] > 0)
    assert np.array_equal(unpack(words, chains), spins)
