from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt._onnx.operators.detection import max_roi_pool, non_max_suppression
from tests.onnx.support import assert_alike, assert_matches, one_node, outputs_of
from tests.support import LAYOUTS, normal, run

pytestmark = pytest.mark.usefixtures("device")

IMAGES = (3, 5, 13, 17)
BINS = {"output_height": 3, "output_width": 7}


def regions(rng, count=37):
    """Boxes and their images. Some lie outside, and half are whole numbers."""
    corners = np.sort(rng.uniform(-6, 30, (count, 2, 2)), axis=1)
    corners[::2] = corners[::2].round()
    return corners.reshape(count, 4).astype("float32"), rng.integers(IMAGES[0], size=count)


def rois(rng):
    boxes, images = regions(rng)
    boxes[:5] = boxes[:5, ::-1]
    return np.c_[images, boxes].astype("float32")


def detections(rng, images, classes, count):
    """Whole coordinates and coarse scores, so that overlaps meet thresholds and scores tie."""
    corners = rng.integers(0, 2 + count**0.5, (images, count, 2))
    boxes = np.concatenate([corners, corners + rng.integers(-2, 9, corners.shape)], axis=2)
    return boxes.astype("float32"), normal(rng, (images, classes, count)).round(1)


@pytest.mark.parametrize(
    "options",
    [
        {"opset": 10},
        {"opset": 16},
        {"opset": 16, "sampling_ratio": 2, "spatial_scale": 0.5},
        {"opset": 16, "coordinate_transformation_mode": "output_half_pixel", "spatial_scale": 0.3},
        {"opset": 16, "mode": "max"},
        {"opset": 10, "mode": "max", "sampling_ratio": 1},
    ],
    ids=str,
)
def test_roi_align(rng, options):
    assert_matches(*one_node("RoiAlign", [normal(rng, IMAGES), *regions(rng)], **BINS, **options))


@pytest.mark.parametrize("scale", [1.0, 0.5])
def test_max_roi_pool(rng, scale):
    inputs = [normal(rng, IMAGES), rois(rng)]
    assert_matches(*one_node("MaxRoiPool", inputs, pooled_shape=[7, 3], spatial_scale=scale), 0)


def test_the_edges_of_bins_are_rounded_as_on_a_cpu():
    """Seven times a seventh of a width is sometimes more than the width."""
    x = np.arange(300, dtype="float32").reshape(1, 1, 1, -1)
    boxes = np.array([[0, 0, 0, right, 0] for right in range(290)], "float32")
    assert_matches(*one_node("MaxRoiPool", [x, boxes], pooled_shape=[1, 7]), 0)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_regions_of_views(rng, layout):
    inputs = [normal(rng, (3, 4, 13, 17)), rois(rng)]
    got = run(partial(max_roi_pool, pooled_shape=(2, 3)), *inputs, layout=layout)
    assert_alike([got], outputs_of("MaxRoiPool", inputs, pooled_shape=[2, 3]), 0)


@pytest.mark.parametrize("mode", ["avg", "max"])
def test_boxes_that_are_inside_out(rng, mode):
    boxes, images = regions(rng)
    inputs = [normal(rng, IMAGES), boxes[:, [2, 3, 0, 1]], images]
    assert_matches(*one_node("RoiAlign", inputs, mode=mode, opset=10))
    assert_matches(*one_node("RoiAlign", inputs, mode=mode, sampling_ratio=2))
    assert not outputs_of("RoiAlign", inputs, mode=mode)[0].any()  # They have no samples.


def test_no_regions(rng):
    (y,) = outputs_of("RoiAlign", [normal(rng, IMAGES), *regions(rng, 0)], **BINS)
    assert y.shape == (0, 5, 3, 7)


def test_wild_boxes_end_promptly():
    x = np.ones((1, 1, 10, 10), "float32")
    boxes = [[-995, -995, 1005, 1005], [-np.inf, -1e30, np.inf, 1e30], [np.nan] * 4]
    (y,) = outputs_of("RoiAlign", [x, np.array(boxes, "float32"), [0, 0, 0]])
    np.testing.assert_allclose(y.ravel(), [12 * 12 / 2000**2, 0, 0], atol=1e-9)


def test_a_long_bin_is_right_or_refused(device):
    x = np.ones((1, 1, 300, 300), "float32")
    pool = partial(outputs_of, "RoiAlign", [x, np.array([[0, 0, 300, 300]], "float32"), [0]])
    assert (pool(output_height=2, output_width=2)[0] == 1).all()
    if device.capabilities.max_loop_iterations:
        with pytest.raises(gpurt.UnsupportedError, match="more than this device loops over"):
            pool()
    else:
        assert pool()[0] == 1


@pytest.mark.parametrize("image", [-1, 3])
def test_batch_indices_are_checked(rng, image):
    with pytest.raises(gpurt.IndexingError, match=f"RoiAlign: index {image} is out of range"):
        outputs_of("RoiAlign", [normal(rng, IMAGES), regions(rng, 2)[0], [0, image]])


def limits(quota, overlap=None, floor=None):
    thresholds = (None if x is None else np.array([x], "float32") for x in (overlap, floor))
    return [np.array([quota]), *thresholds]


@pytest.mark.parametrize(
    ("shape", "others", "centred"),
    [
        ((2, 3, 37), limits(5, 0.5), 0),
        ((2, 3, 301), limits(2**63 - 1, 1 / 3, 0.1), 0),
        ((1, 2, 1009), limits(130, 0.2, -1), 1),
        ((1, 1, 3001), limits(3001, 0.6), 0),
        ((1, 80, 2100), limits(100, 0.45, 1.2), 0),
        ((1, 2, 129), limits(200), 0),
        ((1, 2, 37), limits(5, 0.5, 9), 0),
        ((1, 2, 37), limits(-1, 0.5), 0),
        ((1, 2, 37), [], 0),
        ((1, 2, 0), limits(5, 0.5, 0), 0),
    ],
    ids=lambda value: str(value) if isinstance(value, tuple) else "",
)
def test_suppression(rng, shape, others, centred):
    inputs = [*detections(rng, *shape), *others]
    assert_matches(*one_node("NonMaxSuppression", inputs, center_point_box=centred))


def test_a_suppressed_box_suppresses_nothing():
    """Each box overlaps only its neighbours, so every other one wins, across rounds too."""
    left = np.arange(301, dtype="float32")
    boxes = np.stack([0 * left, left, 0 * left + 1, left + 2], axis=1)[None]
    (y,) = outputs_of("NonMaxSuppression", [boxes, -left[None, None], *limits(999, 0.3)])
    assert y.tolist() == [[0, 0, box] for box in range(0, 301, 2)]


def test_scores_of_nan_are_under_any_threshold(rng):
    boxes, scores = detections(rng, 1, 2, 37)
    scores[..., ::3] = np.nan
    assert_matches(*one_node("NonMaxSuppression", [boxes, scores, *limits(9, 0.5, -np.inf)]))


@pytest.mark.parametrize("layout", ["transposed", "odd_slice", "reversed"])
def test_suppression_of_views(rng, layout):
    inputs = detections(rng, 2, 3, 37)
    got = run(lambda *x: non_max_suppression(*x, (9,), (0.25,)), *inputs, layout=layout)
    assert_alike([got], outputs_of("NonMaxSuppression", [*inputs, *limits(9, 0.25)]))


@pytest.mark.parametrize(
    ("op_type", "shapes", "others", "message"),
    [
        ("RoiAlign", [IMAGES, (2, 5)], [[0, 0]], r"rois \(R, 4\)"),
        ("RoiAlign", [IMAGES, (2, 4)], [[0]], r"need batch_indices of \(2,\)"),
        ("NonMaxSuppression", [(1, 5, 4), (1, 2, 6)], [], r"takes boxes \(N, B, 4\)"),
        ("NonMaxSuppression", [(1, 5, 4), (1, 2, 5)], limits(1, 1.5), "from 0 to 1"),
    ],
)
def test_errors(rng, op_type, shapes, others, message):
    with pytest.raises(gpurt.Error, match=message):
        outputs_of(op_type, [*(normal(rng, shape) for shape in shapes), *others])
