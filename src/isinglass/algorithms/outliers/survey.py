"""Find the wells: start chains over the whole range of x = U's, and see where they settle."""

import numpy as np

from isinglass.algorithms.outliers.mixture import spins_given
from isinglass.algorithms.outliers.walks import FEWEST_STEPS, Terrain, walk
from isinglass.core.model import Model
from isinglass.core.pool import run_all
from isinglass.core.run import Run
from isinglass.core.types import Array, Floats
from isinglass.kernels.bits import LANES
from isinglass.kernels.groups import new_key
from isinglass.kernels.noise import STREAM_WORDS, random_words
from isinglass.kernels.system import System

_RADIUS = 4.0
"""Between two points d apart, the weight of y dips by at most d^2/8 nats: here, by 2."""
_MOST_WELLS = 48
_ROUNDS = 6
_SETTLED_SHARE = 0.97


def survey(
    model: Model, U: Floats, rng: np.random.Generator, run: Run
) -> tuple[Terrain, list[Array]]:
    """The wells, and for each a block of chains that have settled near its centre."""
    rank = U.shape[1]
    free = Terrain(System.of(model), U, np.zeros((1, rank)))
    points = _scattered(U, 2**rank * LANES, rng).reshape(-1, LANES, rank)
    blocks = []
    for block in points:
        run.check()
        streams = random_words(new_key(rng), 0, 1, STREAM_WORDS)
        blocks.append(spins_given(U, model.h, block[None], streams))
    for doubling in range(_ROUNDS):
        steps = FEWEST_STEPS * 2**doubling
        walks = list(run_all(run, walk, free, [(0, each, steps, new_key(rng)) for each in blocks]))
        blocks = [each.words for each in walks]
        midway, ends = (np.vstack([each.x[k] for each in walks]) for k in (steps // 2 - 1, -1))
        near = _distances(midway, ends) <= _RADIUS
        if min(near.any(axis=0).mean(), near.any(axis=1).mean()) >= _SETTLED_SHARE:
            break
    radius = _RADIUS
    while len(groups := _cover(ends, radius)) > _MOST_WELLS:
        radius *= 1.25
    centres = np.array([ends[group].mean(axis=0) for group in groups])
    return free._replace(centres=centres), [_block_of(blocks, group, run) for group in groups]


def _scattered(U: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Points y in all directions: half within the range of x, and half out to where spins saturate.

    The far ones reach the wells that only the bulk holds open.
    """
    directions = rng.standard_normal((count // 2, U.shape[1]))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    radii = np.tan(np.pi / 2 * (np.arange(count // 2) + 0.5) / (count // 2))
    half = directions * radii[:, None] * abs(U).sum(axis=0)
    return np.vstack([half, -half])


def _distances(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.linalg.norm(first[:, None] - second, axis=-1))


def _cover(points: Floats, radius: float) -> list[Array]:
    """Greedy groups of points within the radius of a first member, the farthest last."""
    distances = _distances(points, points)
    crowding = np.exp(-((2 * distances / radius) ** 2))
    left, groups = np.ones(len(points), np.bool_), []
    while left.any():
        reach = distances[np.argmax(crowding @ left * left)]
        members = np.flatnonzero(left & (reach <= radius))
        groups.append(members[np.argsort(reach[members], kind="stable")])
        left[members] = False
    return groups


def _block_of(blocks: list[Array], members: Array, run: Run) -> Array:
    """The words of 64 chains, taken evenly from these members of the blocks."""
    chosen = members[np.linspace(0, len(members) - 1, LANES).round().astype(np.intp)]
    words = np.zeros_like(blocks[0])
    for lane, chain in enumerate(chosen.tolist()):
        words |= (blocks[chain // LANES] >> np.uint64(chain % LANES) & 1) << np.uint64(lane)
    run.check()
    return words
