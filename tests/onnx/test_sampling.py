import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import gpurt
from tests.onnx.support import assert_alike, assert_matches, one_node, outputs_of
from tests.support import normal

pytestmark = pytest.mark.usefixtures("device")

IMAGE = (2, 3, 10, 7)


def floats(*values):
    return np.array(values, "float32")


def by(transform, mode="linear", **options):
    return {"coordinate_transformation_mode": transform, "mode": mode, **options}


NOTHING, SCALES, SIZES = floats(), floats(1, 1, 0.6, 1.5), np.array([2, 3, 7, 12])
# The inputs after the first, and the attributes.
CASES = {
    "upsample_7": ("Upsample", [], {"scales": [1.0, 1.0, 2.0, 1.5], "opset": 7}),
    "upsample_9": ("Upsample", [floats(1, 1, 2, 1.5)], {"mode": "linear", "opset": 9}),
    "rounds_up_as_it_shrinks": ("Resize", [SCALES], {"opset": 10}),
    "only_shrinks": ("Resize", [floats(1, 1, 0.4, 1)], {"opset": 10}),
    "linear_10": ("Resize", [SCALES], {"mode": "linear", "opset": 10}),
    "empty_roi": ("Resize", [NOTHING, SCALES], {"opset": 11}),
    "empty_scales": ("Resize", [NOTHING, NOTHING, SIZES], {"mode": "linear", "opset": 11}),
    "for_nn": ("Resize", [NOTHING, SCALES], by("tf_half_pixel_for_nn", "nearest", opset=11)),
    "length_in_float32": ("Resize", [None, floats(1, 1, 0.7, 1)], {"mode": "linear"}),
    "scale_as_meant": (
        "Resize",
        [None, floats(1, 1, 1.1, 3)],
        by("asymmetric", "nearest", nearest_mode="floor"),
    ),
    "corners_of_a_cut_length": ("Resize", [None, SCALES], by("align_corners")),
    "symmetric": ("Resize", [None, SCALES], by("half_pixel_symmetric", opset=19)),
    "cubic": (
        "Resize",
        [None, None, SIZES],
        by("pytorch_half_pixel", "cubic", cubic_coeff_a=-0.5, exclude_outside=1),
    ),
    "antialias": ("Resize", [None, None, SIZES], {"mode": "linear", "antialias": 1}),
    "aspect": (
        "Resize",
        [None, None, [5, 5]],
        {"axes": [2, 3], "keep_aspect_ratio_policy": "not_smaller", "mode": "linear"},
    ),
    "crop": (
        "Resize",
        [floats(0, 0, -0.2, 0.4, 1, 1, 0.9, 1.3), SCALES],
        by("tf_crop_and_resize", extrapolation_value=7.0),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_resizing_matches_onnxruntime(rng, case):
    op_type, others, options = CASES[case]
    assert_matches(*one_node(op_type, [normal(rng, IMAGE), *others], fed=[0], **options))


@pytest.mark.parametrize(
    ("old", "new", "transform", "rounding"),
    [(14, 32, "asymmetric", "floor"), (23, 28, "asymmetric", "round_prefer_floor")]
    + [(old, 46, "half_pixel", "ceil") for old in (14, 26, 30)],
)
def test_nearest_breaks_ties_as_onnxruntime_does(rng, old, new, transform, rounding):
    inputs = [normal(rng, (1, 3, old, old)), None, None, [1, 3, new, new]]
    options = by(transform, "nearest", nearest_mode=rounding)
    assert_matches(*one_node("Resize", inputs, fed=[0], **options))


def test_scales_may_be_fed(rng):
    made, feeds = one_node("Resize", [normal(rng, IMAGE), None, SCALES])
    session = gpurt.InferenceSession(made)
    assert session.run(None, feeds)[0].shape == (2, 3, 6, 10)
    assert session.run(None, feeds | {"x2": floats(1, 2, 1, 1)})[0].shape == (2, 6, 10, 7)


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "float16"])
def test_nearest_keeps_every_bit(rng, dtype):
    x = rng.integers(-(2**62), 2**62, (3, 5)) if dtype == "int64" else normal(rng, (3, 5)) * 9
    x = x.astype(dtype)
    assert_alike(outputs_of("Resize", [x, None, floats(1, 2)]), [x.repeat(2, 1)], 0)


@pytest.mark.parametrize("dtype", ["uint8", "int32"])
def test_blended_integers_are_rounded(dtype):
    inputs = [np.array([10, 12], dtype), None, None, [4]]
    want = np.array([10, 11, 11, 12], dtype)
    assert_alike(outputs_of("Resize", inputs, **by("align_corners")), [want])


def test_blended_integers_saturate():
    x = np.array([-(2**31), -(2**31), 2**31 - 1, 2**31 - 1], "int32")
    (y,) = outputs_of("Resize", [x, None, floats(2)], mode="cubic")
    assert (y[:3] == x[0]).all()
    assert (y[5:] >= 2**31 - 128).all()


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        (IMAGE, {"opset": 16}),
        (IMAGE, {"opset": 16, "mode": "bicubic", "padding_mode": "reflection"}),
        (IMAGE, {"opset": 20, "mode": "cubic", "align_corners": 1}),
        ((2, 3, 4, 5, 3), {"opset": 20, "mode": "linear", "padding_mode": "border"}),
        ((2, 3, 4, 5, 3), {"opset": 22, "mode": "nearest"}),
    ],
    ids=str,
)
def test_grid_sample(rng, shape, options):
    rank = len(shape) - 2
    grid = normal(rng, (2, *(3, 5, 2)[:rank], rank))
    assert_matches(*one_node("GridSample", [normal(rng, shape), grid], **options))


def test_grid_sample_truncates_integers():
    x, grid = np.array([[[[-7, 4]]]], "int32"), floats([[[-1, 0], [0, 0], [0.5, 0]]])
    (y,) = outputs_of("GridSample", [x, grid], align_corners=1, opset=20)
    assert_alike(y, np.array([[[[-7, -1, 1]]]], "int32"))


@pytest.mark.parametrize(("size", "corners"), [(IMAGE, 0), ((2, 1, 3, 5, 4), 1)])
def test_affine_grid(rng, size, corners):
    theta = normal(rng, (2, len(size) - 2, len(size) - 1))
    assert_matches(*one_node("AffineGrid", [theta, size], fed=[0], align_corners=corners, opset=20))


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
@pytest.mark.parametrize("op_type", ["DepthToSpace", "SpaceToDepth"])
def test_blocks(rng, op_type, mode):
    x = rng.integers(2**40, size=(2, 18, 6, 9))
    made, feeds = one_node(op_type, [x], blocksize=3, mode=mode, opset=28)
    want = ReferenceEvaluator(made).run(None, feeds)
    assert_alike(gpurt.InferenceSession(made).run(None, feeds), want)


@pytest.mark.parametrize(
    ("op_type", "others", "options", "message"),
    [
        ("Resize", [], {}, "either scales or sizes"),
        ("Resize", [None, SCALES, SIZES], {}, "either scales or sizes"),
        ("Resize", [None, floats(2, 2)], {}, "one for each of the axes"),
        ("Resize", [None, floats(1, 1, np.nan, 1)], {}, "scales must lie between"),
        ("Resize", [None, floats(1, 1, 3e38, 1)], {}, "scales must lie between"),
        ("Resize", [None, None, [2, 3, -1, 4]], {}, "cannot make the sizes"),
        ("DepthToSpace", [], {"blocksize": 2}, r"but got \(2, 3, 10, 7\) and 2"),
        ("SpaceToDepth", [], {"blocksize": 2}, r"takes \(N, C, H \* blocksize"),
    ],
)
def test_errors(rng, op_type, others, options, message):
    with pytest.raises(gpurt.Error, match=message):
        outputs_of(op_type, [normal(rng, IMAGE), *others], **options)
