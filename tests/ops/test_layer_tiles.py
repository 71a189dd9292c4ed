"""Each choice that attention, depthwise layers, norms and reductions offer is right."""

from functools import partial
from itertools import count

import numpy as np
import pytest

import gpurt
from gpurt import nn
from gpurt._ops.plan import Offer, Plan
from gpurt._ops.program import prepare
from tests import references
from tests.references.attention import attention, weight_rounding
from tests.support import assert_rounded, assert_sums, normal, run

pytestmark = pytest.mark.slow


@pytest.fixture
def choices(vulkan_device, fresh_programs, monkeypatch):
    """Iterating over `choices(kind, step)` makes every `step`-th choice of that kind in turn."""

    def each(kind, step):
        offered = []

        def choose(_plan, config_id, default, candidates):
            if not config_id.startswith(kind):
                return default
            offered[:] = Offer(config_id, default, candidates).choices()
            return offered[at]

        monkeypatch.setattr(Plan, "choose", choose)
        for at in count(0, step):
            prepare.cache_clear()
            yield
            assert len(offered) > step
            if at + step >= len(offered):
                return

    return each


@pytest.mark.parametrize(
    ("size", "window", "options", "step"),
    [
        ((7, 9), (3, 3), {"padding": 1}, 2),
        ((11, 23), (2, 9), {"padding": (0, 4), "stride": 2}, 3),
        ((9, 9), (3, 2), {"padding": 2, "dilation": (2, 1)}, 2),
    ],
)
def test_depthwise_tiles(choices, rng, size, window, options, step):
    hosts = [normal(rng, shape) for shape in [(2, 8, *size), (8, 1, *window), (8,)]]
    for _ in choices("depthwise", step):
        got = run(partial(nn.conv2d, groups=8, **options), *hosts, layout="channels_last")
        assert_sums(got, partial(references.conv2d, groups=8, **options), *hosts)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_attention_tiles(vulkan_device, choices, rng, dtype):
    step = 9 if dtype == "float16" and vulkan_device.capabilities.matrix_shapes else 4
    hosts = [normal(rng, (2, rows, 7), dtype) for rows in (150, 131, 131)]
    error = weight_rounding(*hosts, is_causal=True) if dtype == "float16" else 2e-6
    for _ in choices("attention", step):
        got = run(partial(nn.scaled_dot_product_attention, is_causal=True), *hosts)
        assert_rounded(got, attention(*hosts, is_causal=True), dtype, error=error)


def test_norm_teams(choices, rng):
    x, scale, shift = (normal(rng, shape) for shape in [(7, 517), 517, 517])
    want = references.layer_norm(x.astype("float64"), 517, scale, shift)
    for _ in choices("layer_norm", 2):
        got = run(lambda x, *affine: nn.layer_norm(x, (517,), *affine), x, scale, shift)
        assert_rounded(got, want, "float32", error=3e-6)


@pytest.mark.parametrize("axis", [1, 2])
def test_reduction_teams(choices, rng, axis):
    x = rng.integers(-99, 100, (2, 197, 333), "int32")
    for _ in choices("sum", 3):
        np.testing.assert_array_equal(run(partial(gpurt.sum, axis=axis), x), x.sum(axis))
