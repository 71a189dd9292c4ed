"""Seeded random graphs against onnxruntime."""

import numpy as np
import pytest

import gpurt
from tests.onnx.random_graphs import random_feeds, random_model
from tests.onnx.support import assert_alike, oracle


@pytest.mark.sampled(every=5)
@pytest.mark.parametrize("precision", ["float32", "float16"])
@pytest.mark.parametrize("seed", range(10))
def test_matches_onnxruntime_as_the_feeds_change(device, seed, precision):
    rng = np.random.default_rng(seed)
    made = random_model(rng, 8)
    session, reference = gpurt.InferenceSession(made, precision=precision), oracle(made)
    for feeds in [random_feeds(rng) for _ in range(3)] * 2:
        assert_alike(session.run(None, feeds), reference.run(None, feeds), 0)
