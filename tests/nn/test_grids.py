from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt import nn
from tests.nn.support import check_grid_sample, on_images
from tests.references import sampling as references
from tests.support import EPS, FLOATS, LAYOUTS, assert_rounded, in_float64, normal, run

MODES, PADDINGS = ["nearest", "bilinear", "bicubic"], ["zeros", "border", "reflection"]


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("padding_mode", PADDINGS)
@pytest.mark.parametrize("mode", MODES)
def test_rules_at_ties_and_far_outside(execute, rng, mode, padding_mode, align_corners):
    options = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
    grid = np.round(normal(rng, (2, 9, 11, 2)) * 16) / 8
    for size in [(4, 5), (1, 2)]:
        check_grid_sample(execute, options, normal(rng, (2, 3, *size)), grid)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("rank", [1, 3])
def test_one_and_three_axes(device, rng, rank, mode):
    x, grid = normal(rng, (2, 3, *(4, 5, 6)[:rank])), normal(rng, (2, *(3, 2, 7)[:rank], rank))
    check_grid_sample(run, {"mode": mode}, x, grid)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(device, rng, layout):
    x, grid = normal(rng, (2, 8, 5, 8)), normal(rng, (2, 3, 4, 2))
    check_grid_sample(partial(run, layout=layout), {}, x, grid)


def test_an_image_and_a_float16_grid(execute, rng):
    x, grid = normal(rng, (2, 5, 4, 7), "float16"), normal(rng, (2, 3, 5, 2), "float16")
    check_grid_sample(on_images(execute), {}, x, grid)


@pytest.mark.parametrize("shape", [(0, 3, 4, 2), (2, 0, 4, 2)], ids=str)
def test_empty_grids(execute, shape):
    x, grid = np.ones((shape[0], 5, 2, 2), "float32"), np.ones(shape, "float32")
    assert execute(nn.grid_sample, x, grid).shape == (shape[0], 5, *shape[1:3])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("size", [(2, 3, 5, 7), (2, 1, 3, 1, 4)], ids=str)
def test_affine_grid(execute, rng, size, align_corners, dtype):
    theta = normal(rng, (2, len(size) - 2, len(size) - 1), dtype)
    got = execute(lambda theta: nn.affine_grid(theta, size, align_corners), theta)
    want = in_float64(lambda theta: references.affine_grid(theta, size, align_corners), theta)
    assert_rounded(got, want, dtype, error=16 * EPS)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: nn.grid_sample(x, x), gpurt.ShapeError, r"grid of \(1, H, W, 2\)"),
        (lambda x: nn.grid_sample(x[:, :, :0], x[..., :2]), gpurt.ShapeError, "with pixels"),
        (lambda x: nn.grid_sample(x, x[..., :2] > 0), gpurt.UnsupportedError, "bool"),
        (lambda x: nn.grid_sample(x, x, padding_mode="wrap"), gpurt.ArgumentError, "one of zeros"),
        (lambda x: nn.affine_grid(x[0], (2, 1, 4, 4)), gpurt.ShapeError, r"theta \(N, 2, 3\)"),
    ],
)
def test_errors(device, call, error, message):
    with pytest.raises(error, match=message):
        call(gpurt.ones((1, 2, 4, 4)))
