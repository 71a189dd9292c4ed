"""Inputs that are hard to put in order, and references for what NumPy lacks."""

import numpy as np

from tests.support import random_bits

# Shapes, each with an axis: short and long lines, few and many, innermost and not.
LINES = [
    ((1,), 0),
    ((4096,), 0),
    ((300_007,), 0),
    ((1031, 3), 1),
    ((517, 7), 1),
    ((67, 128), 1),
    ((37, 1001), 1),
    ((3, 50_001), 1),
    ((40_003, 2), 0),
    ((9001, 37), 0),
    ((3001, 64), 0),
    ((2, 9001), 0),
    ((5, 1201, 6), 1),
]


def crowded(rng, shape, dtype):
    """Few distinct values, so that ties abound, with the dtype's extremes, both zeros and NaNs."""
    if dtype == "bool":
        return random_bits(rng, shape, dtype)
    if np.dtype(dtype).kind == "f":
        special = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, np.finfo(dtype).smallest_subnormal]
    else:
        special = [0, 1, np.iinfo(dtype).min, np.iinfo(dtype).max]
    pool = np.concatenate([np.array(special, dtype), random_bits(rng, 20, dtype)])
    return np.asarray(pool[rng.integers(pool.size, size=shape)])


def exact_factors(rng, shape, dtype):
    """Floats whose running products along axis 0 are exact, in any order, and stay near 1."""
    factors = rng.choice([-1, 1], shape) * 2.0 ** np.diff(
        rng.integers(-3, 4, shape), axis=0, prepend=0
    )
    factors[0] *= rng.uniform(1, 2, shape[1:])
    return factors.astype(dtype)


def stable_order(x, axis=-1, descending=False):
    if not descending:
        return np.argsort(x, axis, stable=True)
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, stable=True), axis)


def topk(x, k, axis=-1, largest=True):
    indices = np.take(stable_order(x, axis, largest), np.arange(k), axis)
    return np.take_along_axis(x, indices, axis), indices
