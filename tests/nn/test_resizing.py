from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt import nn
from tests.nn.support import check_resize, on_images
from tests.references import sampling as references
from tests.support import (
    FLOATS,
    LAYOUTS,
    STORED,
    assert_identical,
    assert_rounded,
    normal,
    random_bits,
    run,
)

TRANSFORMS = [
    "align_corners",
    "asymmetric",
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "tf_half_pixel_for_nn",
]
CROP = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9}


@pytest.mark.parametrize("rounding", references.ROUNDINGS)
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_nearest_breaks_ties_exactly(device, transform, rounding):
    rules = {"coordinate_transformation_mode": transform, "nearest_mode": rounding}
    for old, new in [(2, 82), (4, 41), (14, 46), (6, 3), (7, 13), (9, 1), (1, 5)]:
        check_resize(run, "resize", {"sizes": [new], **rules}, np.arange(old, dtype="int32"))
    for scale in [0.6, 1.1, 2.2]:
        check_resize(run, "resize", {"scales": [scale], **rules}, np.arange(33, dtype="int32"))


@pytest.mark.parametrize("wanted", [{"sizes": (1, 13)}, {"scales": (0.6, 1.7)}], ids=str)
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_coordinate_transformations(device, rng, transform, wanted):
    options = {"mode": "linear", "coordinate_transformation_mode": transform, **wanted}
    check_resize(run, "resize", options, normal(rng, (3, 7, 9)))


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "cubic", "sizes": (11, 5), "cubic_coeff_a": -0.5, "exclude_outside": True},
        {"mode": "cubic", "scales": (0.6, 0.8), "antialias": True},
        {"mode": "linear", "sizes": (3, 13), "antialias": True},
        {"mode": "linear", "sizes": (5, 3), "axes": (-1, 1)},
        {"mode": "linear", "sizes": (3, 4, 5, 6)},
        {"mode": "nearest", "sizes": (3, 4, 5, 6)},
        {"mode": "linear", "scales": (1, 1, 1, 1.05)},
        {"mode": "linear", "scales": (1, 1)},
        {"mode": "linear", "sizes": (5, 9), "roi": (0.4, 0.6, 1.2, 1.0), **CROP},
        {"mode": "nearest", "sizes": (11, 1), "roi": (1.3, 0.2, -0.2, 0.5), **CROP},
        {"mode": "nearest", "sizes": (3, 4), "roi": (1.5, 0.5, 2.0, 0.5), **CROP},
    ],
    ids=str,
)
def test_onnx_options(execute, rng, options):
    check_resize(execute, "resize", options, normal(rng, (2, 5, 7, 9), "float16"))
    check_resize(on_images(execute), "resize", options, normal(rng, (2, 5, 7, 9)))


@pytest.mark.parametrize(("policy", "shape"), [("not_larger", (3, 5)), ("not_smaller", (5, 8))])
def test_keeping_the_aspect_ratio(device, policy, shape):
    assert nn.resize(gpurt.ones((4, 6)), (5, 5), keep_aspect_ratio_policy=policy).shape == shape


@pytest.mark.parametrize(
    ("rank", "options"),
    [
        (1, {"size": 20}),
        (1, {"size": 4, "mode": "linear", "align_corners": True}),
        (2, {"scale_factor": 2}),
        (2, {"scale_factor": (0.7, 2.3), "mode": "nearest-exact"}),
        (2, {"scale_factor": 1.7, "mode": "bilinear"}),
        (2, {"scale_factor": 1.7, "mode": "bilinear", "recompute_scale_factor": True}),
        (2, {"scale_factor": 1.7, "mode": "bicubic", "align_corners": True}),
        (2, {"size": (3, 13), "mode": "bicubic", "antialias": True}),
        (2, {"scale_factor": 0.6, "mode": "area"}),
        (3, {"size": (4, 9, 5), "mode": "trilinear"}),
        (3, {"scale_factor": 1.5}),
    ],
    ids=str,
)
def test_interpolate(execute, rng, rank, options):
    check_resize(execute, "interpolate", options, normal(rng, (2, 3, *(7, 6, 9)[:rank])))


def test_antialiasing_between_corners_as_pytorch_does(device):
    x = np.float32([[[[0, 1, 4, 9, 16, 25, 36]]]])
    options = {"mode": "bilinear", "align_corners": True, "antialias": True}
    got = run(lambda x: nn.interpolate(x, (1, 3), **options), x)
    assert_rounded(got, np.array([[[[20 / 8, 156 / 9, 97 / 3]]]]), "float32", ulps=4)


@pytest.mark.parametrize("dtype", FLOATS)
def test_wide_antialiasing_filters_take_a_pass_for_each_axis(device, dispatches, rng, dtype):
    x, options = normal(rng, (1, 3, 301, 290), dtype), {"mode": "bilinear", "antialias": True}
    check_resize(run, "interpolate", {"size": (2, 3), **options}, x)
    assert sum("resize" in dispatch.shader.name for dispatch in dispatches) == 2
    check_resize(on_images(run), "interpolate", {"size": (2, 3), **options}, x)


def test_a_filter_past_the_loop_limit_is_right_or_refused(device):
    def shrunk(length):
        x = gpurt.asarray(np.arange(length, dtype="float32") // (length // 2))
        return nn.resize(x, [1], mode="linear", antialias=True).numpy()

    np.testing.assert_allclose(shrunk(32_700), 0.5, rtol=1e-4)
    if device.capabilities.max_loop_iterations:
        with pytest.raises(gpurt.UnsupportedError, match="two steps"):
            shrunk(32_800)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(device, rng, layout):
    options = {"size": (7, 12), "mode": "bilinear"}
    check_resize(partial(run, layout=layout), "interpolate", options, normal(rng, (2, 8, 5, 8)))


@pytest.mark.parametrize("dtype", STORED)
def test_nearest_keeps_the_bits_of_every_dtype(device, rng, dtype):
    check_resize(run, "interpolate", {"size": (7, 3)}, random_bits(rng, (1, 3, 4, 5), dtype))


def test_small_integers_are_rounded_and_saturate(device, rng):
    x = rng.choice(np.uint8([0, 3, 255]), (1, 3, 5, 7))
    options = {"scale_factor": 2, "mode": "bicubic"}
    want = references.interpolate(x.astype("float64"), **options).clip(0, 255)
    got = run(partial(nn.interpolate, **options), x)
    assert got.dtype == x.dtype
    assert np.abs(got - want).max() < 0.501


def test_positions_stay_exact_on_a_long_axis(device, rng):
    old, new = 2**24 + 43, 300_007
    x, at = rng.integers(256, size=(1, 1, old), dtype="uint8"), np.arange(new)
    assert_identical(run(lambda x: nn.interpolate(x, new), x), x[..., at * old // new])
    whole, rest = np.divmod((2 * at + 1) * old - new, 2 * new)
    want = x[..., whole] * (1 - rest / (2 * new)) + x[..., whole + 1] * (rest / (2 * new))
    got = run(lambda x: nn.interpolate(x, new, mode="linear"), x.astype("float16"))
    assert_rounded(got, want, "float16", error=1e-4)


def test_a_tap_without_weight_spreads_no_nan(device):
    x = np.float32([[[1, np.nan, 3, 5, np.inf]]])
    got = run(lambda x: nn.interpolate(x, 9, mode="linear", align_corners=True), x)
    np.testing.assert_array_equal(got, [[[1, np.nan, np.nan, np.nan, 3, 4, 5, np.inf, np.inf]]])


def test_empty_tensors(execute):
    x = np.zeros((0, 3, 4, 4), "float32")
    assert execute(lambda x: nn.interpolate(x, 6, mode="bicubic"), x).shape == (0, 3, 6, 6)
    assert execute(lambda x: nn.resize(x, scales=(2, 1, 0.1, 2)), x).shape == (0, 3, 0, 8)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: nn.interpolate(x), gpurt.ArgumentError, "either size"),
        (lambda x: nn.interpolate(x, 2, 2), gpurt.ArgumentError, "either size"),
        (lambda x: nn.interpolate(x, (2, 2, 2)), gpurt.ShapeError, "one for each"),
        (lambda x: nn.interpolate(x, 2.5), gpurt.ArgumentError, "integer"),
        (lambda x: nn.interpolate(x, None, 0.1), gpurt.ShapeError, "no pixels"),
        (lambda x: nn.interpolate(x, None, np.nan), gpurt.ArgumentError, "finite"),
        (lambda x: nn.interpolate(x, 2, mode="linear"), gpurt.ShapeError, "1 axes"),
        (lambda x: nn.interpolate(x, 2, mode="box"), gpurt.ArgumentError, "one of nearest"),
        (lambda x: nn.interpolate(x, 2, align_corners=True), gpurt.ArgumentError, "neither"),
        (lambda x: nn.interpolate(x[..., :0], 2), gpurt.ShapeError, "cannot make"),
        (lambda x: nn.resize(x), gpurt.ArgumentError, "either sizes"),
        (lambda x: nn.resize(x, [2] * 5), gpurt.ShapeError, "for the axes"),
        (lambda x: nn.resize(x, scales=[-1]), gpurt.ArgumentError, "scales must"),
        (lambda x: nn.resize(x, [2], antialias=True), gpurt.ArgumentError, "antialias"),
        (lambda x: nn.resize(x, [2], **CROP), gpurt.ArgumentError, "needs a roi"),
        (lambda x: nn.resize(x > 0, [2], mode="linear"), gpurt.UnsupportedError, "bool"),
    ],
)
def test_errors(device, call, error, message):
    with pytest.raises(error, match=message):
        call(gpurt.ones((1, 2, 4, 4)))
