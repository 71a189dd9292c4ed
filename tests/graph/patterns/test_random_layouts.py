"""Random programs of views, copies and layers keep their results when they are rewritten."""

import math

import numpy as np
import pytest

import gpurt
from gpurt import nn
from gpurt._graph.patterns import strides, unread_rows
from tests.graph.patterns.support import constant, rewritten
from tests.support import normal


def _random_step(rng, x, earlier):
    """A view or a copy, or an op whose layout the rewriting may choose."""
    width, axis = x.shape[-1], int(rng.integers(x.ndim))
    alike = [y for y in earlier if y.shape == x.shape]
    other = alike[rng.integers(len(alike))]
    match rng.integers(17):
        case 0:
            return x.transpose(*rng.permutation(x.ndim).tolist())
        case 1 | 2:
            return x.transpose(*rng.permutation(x.ndim - 1).tolist(), x.ndim - 1)
        case 3 if x.ndim > 2:
            at = min(axis, x.ndim - 2)
            return x.reshape(*x.shape[:at], -1, *x.shape[at + 2 :])
        case 4 if x.ndim < 6 and (part := math.gcd(x.shape[axis], int(rng.integers(1, 5)))):
            return x.reshape(*x.shape[:axis], part, -1, *x.shape[axis + 1 :])
        case 5:
            half = x.shape[axis] // 2
            cut = rng.choice([slice(half, None), slice(None, None, -1), slice(None, None, 2)])
            return x[(*[slice(None)] * axis, cut)]
        case 6:
            return x.copy()
        case 7:
            return x.astype("float16").astype("float32")
        case 8:
            return x + other
        case 9:
            return nn.relu(x) * constant(rng, width)
        case 10:
            return nn.layer_norm(x, width, eps=0.1)
        case 11:
            return nn.linear(x, constant(rng, 8, width), constant(rng, 8))
        case 12:
            return (x @ constant(rng, width, 16)) * (x @ constant(rng, width, 16) + 1)
        case 13 if x.size < 2000:
            return gpurt.concat([x, other], axis)
        case 14 if x.shape[-2] < 100:
            return nn.softmax(x @ other.mT / 8, -1) @ x
        case 15 if x.ndim == 4:
            return nn.conv2d(nn.pad(x, (1, 0)), constant(rng, 4, x.shape[1], 1, 2))
        case 16 if x.size < 2000 and x.ndim < 6:
            return gpurt.broadcast_to(x, (2, *x.shape))
    return x


@pytest.mark.parametrize("seed", range(4))
def test_random_views_and_copies_keep_their_results(seed, monkeypatch):
    if seed % 2:  # As if the tensors were large.
        monkeypatch.setattr(strides, "FEW_ELEMENTS", 0)
        monkeypatch.setattr(unread_rows, "FEW_ELEMENTS", 0)
    rng = np.random.default_rng(seed)

    def function(x):
        made = [x]
        for _ in range(rng.integers(3, 25)):
            source = made[-1] if rng.random() < 0.85 else made[rng.integers(len(made))]
            made.append(_random_step(rng, source, made))
        return [made[-1] + 1, *(made[at] for at in rng.integers(len(made), size=rng.integers(3)))]

    for _ in range(100):
        rewritten(function, normal(rng, (*rng.integers(1, 5, rng.integers(1, 4)).tolist(), 8)))
