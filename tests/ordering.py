"""Inputs that are hard to put in order, and references in NumPy for what it lacks."""

import numpy as np

from tests.support import random_bits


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


def stable_order(x, axis=-1, descending=False):
    if not descending:
        return np.argsort(x, axis, stable=True)
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, stable=True), axis)


def topk(x, k, axis=-1, largest=True):
    indices = np.take(stable_order(x, axis, largest), np.arange(k), axis)
    return np.take_along_axis(x, indices, axis), indices
