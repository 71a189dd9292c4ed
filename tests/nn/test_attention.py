from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt import nn, ones
from tests.references.attention import attention
from tests.support import FLOATS, assert_rounded, normal, require_bindings, run

sdpa = nn.scaled_dot_product_attention


@pytest.fixture(params=["fused", "unfused"])
def check(request, device):
    def check(*hosts, layout="dense", compiled=False, error=3e-6, **options):
        if request.param == "fused":
            require_bindings(1 + len(hosts))
        function = partial(sdpa, algorithm=request.param, **options)
        layouts = [layout] * 3 + ["dense"] * (len(hosts) - 3)
        got = run(function, *hosts, layout=layouts, compiled=compiled)
        assert_rounded(got, attention(*hosts, **options), hosts[0].dtype, error=error)
        return got

    return check


def operands(rng, batch=(2, 3), queries=37, keys=41, depth=19, columns=23, dtype="float32"):
    shapes = (queries, depth), (keys, depth), (keys, columns)
    return [normal(rng, (*batch, *shape), dtype) for shape in shapes]


@pytest.mark.parametrize(
    "sizes",
    [
        {"batch": ()},
        {"batch": (2, 1, 2), "queries": 131, "keys": 67},
        {"queries": 1, "keys": 1, "depth": 1, "columns": 1},
        {"batch": (1,), "depth": 515, "columns": 261},
        {"batch": (1,), "queries": 1, "keys": 70_001},
        {"batch": (9,), "queries": 33, "keys": 3001, "depth": 130, "columns": 127},
        *({name: 0} for name in ("queries", "keys", "depth", "columns")),
        {"batch": (0, 2)},
    ],
    ids=str,
)
def test_any_sizes(check, rng, sizes):
    check(*operands(rng, **sizes))


@pytest.mark.parametrize(("queries", "keys"), [(70, 70), (37, 131), (131, 37), (2100, 2100)])
def test_causal_masks_start_at_the_top_left(check, rng, queries, keys):
    check(*operands(rng, (1,), queries, keys), is_causal=True)


@pytest.mark.parametrize("dtype", ["bool", *FLOATS])
def test_masks_broadcast(check, rng, dtype):
    for shape in [(41,), (37, 1), (37, 41), (2, 1, 1, 41), (3, 37, 41)]:
        mask = rng.random(shape) < 0.5 if dtype == "bool" else normal(rng, shape, dtype)
        check(*operands(rng), mask)


@pytest.mark.parametrize("keys", [41, 9001])
def test_a_query_that_attends_to_nothing_gives_zeros(check, rng, keys):
    seen = np.ones((37, keys), bool)
    seen[3], seen[5, :-1], seen[7, 1:] = False, False, False
    for mask in (seen, np.where(seen, 0, -np.inf).astype("float32")):
        assert not check(*operands(rng, (1,), keys=keys), mask)[:, 3].any()


def test_the_lowest_float_as_a_mask(check, rng):
    """It swallows the scores, so a row of nothing else attends to every key alike."""
    mask = np.where(rng.random((37, 41)) < 0.5, 0, np.finfo("float32").min).astype("float32")
    mask[3] = mask.min()
    check(*operands(rng), mask)


def test_a_mask_with_causality_and_a_scale_under_compile(check, rng):
    check(*operands(rng), rng.random((37, 41)) < 0.5, is_causal=True, scale=-0.3, compiled=True)


def test_batches_and_heads_broadcast(check, rng):
    shapes = (2, 1, 3, 37, 19), (4, 1, 41, 19), (41, 23)
    check(*(normal(rng, shape) for shape in shapes))
    check(*(normal(rng, shape) for shape in [(37, 19), (41, 19), (2, 3, 41, 23)]))


def test_grouped_heads(check, rng):
    shapes = (2, 6, 37, 19), (2, 2, 41, 19), (1, 3, 41, 23), (6, 1, 41)
    check(*(normal(rng, shape) for shape in shapes), enable_gqa=True)


@pytest.mark.parametrize("layout", ["channels_last", "aligned_slice", "odd_slice", "reversed_rows"])
def test_views(check, rng, layout):
    check(*operands(rng, depth=20, columns=24), layout=layout)


def test_float16_scores_may_pass_its_range(check, rng):
    q, k, v = operands(rng, dtype="float16")
    check(256 * q.round(), 256 * k.round(), v, scale=1)


def test_nan_spoils_only_the_queries_that_see_it(check, rng):
    q, k, v = operands(rng)
    q[0, 0, 2, 1] = k[1, 1, 30, 0] = np.nan
    got = check(q, k, v, is_causal=True)
    assert np.isnan(got).any(-1).sum() == 1 + 7


def test_the_default_never_stores_the_scores(device, dispatches, rng):
    run(sdpa, *operands(rng, depth=20, columns=24))
    assert [dispatch.shader.name for dispatch in dispatches] == ["attention/stream_FP32"]


def test_the_default_takes_a_head_of_any_size(device, rng):
    hosts = operands(rng, (), 2, 3, 300_007, 2)
    assert_rounded(run(sdpa, *hosts), attention(*hosts), "float32", error=1e-5)


@pytest.mark.parametrize(
    ("shapes", "options", "error", "message"),
    [
        ([(3,)] * 3, {}, gpurt.ShapeError, r"query must be \(..., L, E\)"),
        ([(2, 3), (4, 5), (4, 3)], {}, gpurt.ShapeError, r"\(2, 3\), \(4, 5\) and \(4, 3\)"),
        ([(2, 3), (4, 3), (5, 3)], {}, gpurt.ShapeError, r"value \(..., S, Ev\)"),
        ([(4, 2, 3), (2, 2, 3), (2, 2, 3)], {}, gpurt.ShapeError, "enable_gqa=True"),
        ([(4, 2, 3), (3, 2, 3), (3, 2, 3)], {"enable_gqa": True}, gpurt.ShapeError, "must divide"),
        ([(2, 3)] * 4, {}, gpurt.ShapeError, "mask: shapes"),
        ([(2, 3)] * 3, {"attn_mask": np.ones((2, 2), int)}, gpurt.ArgumentError, "int64"),
        ([(2, 3)] * 3, {"dropout_p": 0.1}, gpurt.UnsupportedError, "dropout_p=0"),
        ([(2, 3)] * 3, {"scale": np.nan}, gpurt.ArgumentError, "scale must be"),
        ([(2, 3)] * 3, {"algorithm": "flash"}, gpurt.ArgumentError, "no algorithm 'flash'"),
    ],
)
def test_errors(vulkan_device, shapes, options, error, message):
    with pytest.raises(error, match=message):
        sdpa(*map(ones, shapes), **options)
