"""Float16 attention, which runs on matrix units where there are any."""

from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt import nn
from gpurt._ops.attention_tiles import Tile
from tests.references.attention import attention, weight_rounding
from tests.support import assert_rounded, normal, run

sdpa = nn.scaled_dot_product_attention


@pytest.fixture
def check(vulkan_device, dispatches):
    if not vulkan_device.capabilities.matrix_shapes:
        pytest.skip("no CooperativeMatrixKHR here")

    def check(*hosts, layout="dense", **options):
        layouts = [layout] * 3 + ["dense"] * (len(hosts) - 3)
        got = run(partial(sdpa, **options), *hosts, layout=layouts)
        error = weight_rounding(*hosts, **options) + 1e-6
        assert_rounded(got, attention(*hosts, **options), "float16", error=error)
        assert any("attention/cooperative" in each.shader.name for each in dispatches)
        return got

    return check


def operands(rng, batch=(2, 3), queries=37, keys=141, depth=7, columns=5):
    shapes = (queries, depth), (keys, depth), (keys, columns)
    return [normal(rng, (*batch, *shape), "float16") for shape in shapes]


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize(
    "sizes",
    [
        {"queries": 131},
        {"queries": 1, "keys": 1},
        {"keys": 0},
        {"depth": 0},
        {"batch": (1,), "queries": 2, "keys": 70_001},
        {"batch": (1,), "depth": 40, "columns": 136},
    ],
    ids=str,
)
def test_any_sizes(check, rng, sizes):
    check(*operands(rng, **sizes))


@pytest.mark.parametrize(("queries", "keys"), [(70, 70), (37, 131), (131, 37)])
def test_causal_masks(check, rng, queries, keys):
    q, k, v = operands(rng, queries=queries, keys=keys)
    q[0, 0, 2, 1] = k[1, 1, 30, 0] = np.nan
    got = check(q, k, v, is_causal=True, scale=-0.7)
    assert np.isnan(got).any(-1).sum() == 1 + queries - 30


def test_scores_that_keep_rising_or_pass_the_range_of_float16(check, rng):
    q, k, v = operands(rng)
    rising = np.linspace(0, 40, k.shape[-2], dtype="float16")[:, None]
    check(abs(q), k + rising, v)
    check(256 * q.round(), 256 * k.round(), v, scale=1)


def test_many_small_weights_add_up(vulkan_device):
    """Each is below the smallest float16 beside the first key's."""
    q, k, v = np.ones((2, 7), "float16"), np.zeros((30_000, 7), "float16"), np.ones((30_000, 5))
    k[0, 0], v[0] = 17.5, 0
    got = run(partial(sdpa, scale=1), q, k, v.astype("float16"))
    np.testing.assert_allclose(got, attention(q, k, v, scale=1), rtol=0.02)


def test_weights_may_pass_through_memory(check, monkeypatch, rng):
    """As they do where a device deals sums and left operands out differently."""
    constants = Tile.constants
    monkeypatch.setattr(Tile, "constants", lambda *a: constants(*a) | {"MAY_BE_ALIKE": False})
    check(*operands(rng))


def test_masks(check, rng):
    seen = rng.random((37, 141)) < 0.5
    seen[3], seen[5, :-1], seen[7, 1:] = False, False, False
    assert not check(*operands(rng), seen)[..., 3, :].any()
    check(*operands(rng), seen[:2, None, None])
    check(*operands(rng), np.where(seen, normal(rng, seen.shape), np.finfo("float32").min))


@pytest.mark.parametrize("queries", [1, 37])
def test_grouped_heads(check, rng, queries):
    shapes = (2, 12, queries, 7), (2, 2, 41, 7), (1, 3, 41, 5)
    hosts = [normal(rng, shape, "float16") for shape in shapes]
    check(*hosts, rng.random((12, 1, 41)) < 0.7, enable_gqa=True)


@pytest.mark.parametrize("layout", ["aligned_slice", "odd_slice", "reversed_rows"])
def test_views(check, rng, layout):
    check(*operands(rng, depth=8, columns=8), layout=layout)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_heads_split_and_join_without_a_copy(device, dispatches, rng, dtype):
    host = normal(rng, (2, 37, 3, 5, 8), dtype)

    def by_head(xp, x):
        return [xp.permute_dims(x[:, :, at], (0, 2, 1, 3)) for at in range(3)]

    got = gpurt.permute_dims(sdpa(*by_head(gpurt, gpurt.asarray(host))), (0, 2, 1, 3))
    got = got.reshape(2, 37, 40).numpy().reshape(2, 37, 5, 8).transpose(0, 2, 1, 3)
    assert len(dispatches) == 1
    hosts = [host[:, :, at].transpose(0, 2, 1, 3) for at in range(3)]
    error = weight_rounding(*hosts) if dtype == "float16" else 2e-6
    assert_rounded(got, attention(*hosts), dtype, error=error)
