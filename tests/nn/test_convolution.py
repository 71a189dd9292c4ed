from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt import nn
from gpurt._ops.tile_choice import DEEPEST_SUM
from gpurt._ops.tiling import ALGORITHMS
from gpurt._ops.window import MOST_TAPS
from tests import references
from tests.references.convolution import conv
from tests.support import (
    FLOATS,
    LAYOUTS,
    assert_identical,
    assert_sums,
    normal,
    run,
)

# The input's shape, the weight's, and the options.
CASES = {
    "pointwise": ((2, 8, 5, 7), (12, 8, 1, 1), {}),
    "pointwise_groups": ((2, 6, 5, 7), (9, 2, 1, 1), {"groups": 3, "padding": "valid"}),
    "pointwise_strided_and_padded": ((1, 5, 7, 9), (3, 5, 1, 1), {"stride": 2, "padding": 3}),
    "stem": ((1, 3, 23, 19), (8, 3, 7, 7), {"stride": 2, "padding": 3}),
    "three_by_three": ((2, 8, 5, 7), (8, 8, 3, 3), {"padding": 1}),
    "single_pixel": ((1, 1, 1, 1), (1, 1, 3, 3), {"padding": 1}),
    "groups": ((2, 6, 5, 7), (10, 3, 3, 3), {"padding": 1, "groups": 2}),
    "uneven_axes": (
        (2, 5, 11, 13),
        (7, 5, 2, 3),
        {"stride": (3, 2), "padding": (0, 2), "dilation": (2, 3)},
    ),
    "same_with_even_window": ((1, 3, 6, 7), (5, 3, 2, 4), {"padding": "same", "dilation": (3, 1)}),
    "depthwise": ((2, 8, 5, 7), (8, 1, 3, 3), {"padding": 1, "groups": 8}),
    "depthwise_multiplier": (
        (2, 5, 11, 9),
        (15, 1, 2, 3),
        {"stride": (2, 1), "padding": (1, 2), "dilation": (1, 2), "groups": 5},
    ),
    "uneven_padding": ((1, 3, 6, 7), (5, 3, 3, 2), {"stride": 2, "padding": ((0, 3), (2, 1))}),
    "groups_of_blocks": ((1, 8, 5, 7), (16, 4, 2, 3), {"groups": 2, "padding": (1, (0, 2))}),
    "ragged_pointwise": ((2, 7, 3, 5), (9, 7, 1, 1), {}),
    "ragged_depthwise": ((2, 5, 4, 7), (10, 1, 3, 5), {"padding": (1, 2), "groups": 5}),
    "no_images": ((0, 8, 5, 7), (8, 8, 3, 3), {"padding": 1}),
    "no_channels": ((2, 0, 5, 7), (7, 0, 3, 3), {"padding": 1}),
    "line": ((2, 5, 23), (7, 5, 4), {"stride": 2, "padding": [(3, 1)], "dilation": 2}),
    "depthwise_line": ((2, 6, 13), (6, 1, 4), {"padding": "same", "groups": 6}),
    "volume": (
        (2, 6, 5, 4, 7),
        (10, 3, 3, 2, 3),
        {"stride": (2, 1, 2), "padding": ((2, 1), 0, 1), "dilation": (2, 1, 1), "groups": 2},
    ),
    "pointwise_volume": ((2, 5, 3, 2, 5), (6, 5, 1, 1, 1), {}),
    "flat_window_in_a_volume": ((2, 5, 3, 4, 5), (6, 5, 1, 3, 2), {"padding": (0, 1, 1)}),
    "depthwise_volume": ((2, 4, 3, 4, 5), (4, 1, 2, 3, 3), {"padding": "same", "groups": 4}),
}
LAYERS = {3: nn.conv1d, 4: nn.conv2d, 5: nn.conv3d}
PLANAR = [case for case, (shape, *_) in CASES.items() if len(shape) == 4]
GENERAL = ["uneven_axes", "groups", "groups_of_blocks", "no_channels", "line", "volume"]
DEPTHWISE = ["ragged_depthwise", "depthwise", "depthwise_line", "depthwise_volume"]
# The algorithms for feature maps, each with the cases that it is tried on.
FORCED = [
    (algorithm, case)
    for algorithms, cases in [
        (["direct", "im2col"], GENERAL),
        (["pointwise", "pointwise_w4", "pointwise_c8w4"], ["ragged_pointwise", "pointwise_volume"]),
        (["depthwise", "depthwise_w2"], DEPTHWISE),
    ]
    for algorithm in algorithms
    for case in cases
]


@pytest.fixture
def little_scratch(dispatches, monkeypatch):
    """The dispatches of ops that may use almost no scratch memory."""
    monkeypatch.setattr("gpurt._ops.convolution.layer.SCRATCH_BYTES", 1000)
    return dispatches


def check(execute, rng, case, dtype, layout="dense", algorithm=None, image=False, spoiled=False):
    *shapes, options = CASES[case]
    x, weight, bias = (normal(rng, shape, dtype) for shape in (*shapes, shapes[1][0]))
    if spoiled and x.size:
        x[0, 0].flat[-1], x[0, -1].flat[x.shape[-1] % x[0, 0].size] = np.nan, np.inf
        x[-1, x.shape[1] // 2].flat[0] = -np.inf

    def layer(x, *parameters):
        x = gpurt.Image.from_tensor(x) if image else x
        y = LAYERS[x.ndim](x, *parameters, **options, algorithm=algorithm)
        assert type(y) is type(x)
        return y

    got = execute(layer, x, weight, bias, layout=layout)
    assert_sums(got, partial(conv, **options), x, weight, bias)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("case", CASES)
def test_geometry(execute, rng, case, dtype):
    check(execute, rng, case, dtype)


@pytest.mark.parametrize("case", ["pointwise", "three_by_three", "depthwise", "volume"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(device, rng, case, layout):
    check(run, rng, case, "float32", layout)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    "case", ["pointwise_groups", "groups", "depthwise", "no_channels", "volume"]
)
def test_each_family(require_algorithm, rng, case, algorithm):
    require_algorithm(algorithm)
    check(run, rng, case, "float16", "channels_last", algorithm)


@pytest.mark.parametrize("case", ["three_by_three", "groups", "depthwise_multiplier", "volume"])
def test_nan_and_infinity_stay_in_their_windows(device, rng, case):
    check(run, rng, case, "float32", spoiled=True)


@pytest.mark.parametrize(("algorithm", "case"), FORCED)
def test_forced_algorithms(device, rng, algorithm, case):
    check(run, rng, case, "float16", "odd_slice", algorithm, spoiled=True)
    if case in PLANAR and case != "no_channels":
        check(run, rng, case, "float32", "reversed", algorithm, image=True, spoiled=True)


@pytest.mark.parametrize("case", [case for case in PLANAR if not case.startswith("no_")])
def test_an_image_gives_an_image(execute, dispatches, rng, case):
    check(execute, rng, case, "float32", image=True)
    assert sum("image/convert" in dispatch.shader.name for dispatch in dispatches) == 2


@pytest.mark.parametrize("dtypes", [FLOATS, FLOATS[::-1]], ids=str)
def test_an_image_and_its_weight_are_promoted(device, rng, dtypes):
    x, weight = normal(rng, (1, 5, 3, 4), dtypes[0]), normal(rng, (6, 5, 1, 1), dtypes[1])
    got = nn.conv2d(gpurt.Image.from_tensor(gpurt.asarray(x)), gpurt.asarray(weight))
    assert_sums(got.numpy(), conv, x, weight)


@pytest.mark.parametrize(
    ("case", "algorithm", "image"),
    [("uneven_axes", "im2col", True), ("volume", "im2col", False), ("volume", None, False)],
)
def test_scratch_memory_is_used_in_parts(execute, little_scratch, rng, case, algorithm, image):
    check(execute, rng, case, "float16", algorithm=algorithm, image=image)
    assert sum("im2col" in dispatch.shader.name for dispatch in little_scratch) > 1


@pytest.mark.parametrize(
    ("algorithm", "case", "message"),
    [
        ("pointwise_w4", "groups", r"one pixel.* \(3, 3\).* groups=2\. .*'im2col', 'direct'"),
        ("depthwise", "groups", "one input channel in each group, but got 3"),
        ("depthwise_w2", "depthwise_multiplier", "got 1 and 2.* 'direct', 'depthwise'\\."),
        ("winograd_f2_3", "stem", "needs a kernel of 3 x 3"),
    ],
)
def test_an_algorithm_that_does_not_apply_names_the_others(execute, rng, algorithm, case, message):
    with pytest.raises(gpurt.UnsupportedError, match=f"conv2d: algorithm '{algorithm}'.*{message}"):
        check(execute, rng, case, "float32", algorithm=algorithm)


def test_only_the_input_of_conv2d_may_be_an_image(device):
    image = gpurt.Image.from_tensor(gpurt.ones((1, 1, 1, 1)))
    with pytest.raises(gpurt.UnsupportedError, match="conv2d: weight and bias must be tensors"):
        nn.conv2d(image, image)
    with pytest.raises(gpurt.UnsupportedError, match="conv3d: takes tensors, not images"):
        nn.conv3d(image, gpurt.ones((1, 1, 1, 1, 1)))


def test_the_implicit_gemm_refuses_an_image(device, rng):
    with pytest.raises(gpurt.UnsupportedError, match=r"not images.* or use 'im2col', 'direct'"):
        check(run, rng, "stem", "float32", algorithm="tiled", image=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "channels", "taps"),
    [
        ("direct", 1, DEEPEST_SUM),
        ("direct", DEEPEST_SUM, 1),
        ("pointwise_c8w4", DEEPEST_SUM, 1),
        ("depthwise_w2", 1, MOST_TAPS),
    ],
)
def test_sums_are_whole_up_to_the_length_that_is_refused(device, rng, algorithm, channels, taps):
    def check_sums(taps, channels, algorithm):
        x, weight = (
            rng.choice(np.float32([-1, 1]), shape)
            for shape in ((1, channels, taps, 3), (2, channels, taps, 1))
        )
        got = run(partial(nn.conv2d, algorithm=algorithm), x, weight)
        assert_identical(got, references.conv2d(x, weight))

    check_sums(taps, channels, algorithm)
    longer = (9 * taps, 1) if taps > 1 else (1, 9 * channels)
    with pytest.raises(gpurt.UnsupportedError, match="sums at most"):
        check_sums(*longer, algorithm)
    check_sums(*longer, "im2col")


@pytest.mark.parametrize(
    "padding", [((1, 2),), ((1, 2), (1, 2, 3)), ((1, 2), (0, -1)), ((1, 2), "")]
)
def test_bad_uneven_padding_is_refused(device, padding):
    with pytest.raises(gpurt.ArgumentError, match=r"conv2d: .*padding must be"):
        nn.conv2d(gpurt.ones((1, 1, 3, 3)), gpurt.ones((1, 1, 1, 1)), padding=padding)


def test_an_image_without_a_batch_axis(execute, rng):
    x, weight = normal(rng, (8, 5, 7)), normal(rng, (12, 8, 1, 1))
    assert_sums(
        execute(nn.conv2d, x, weight), lambda x, w: references.conv2d(x[None], w)[0], x, weight
    )


@pytest.mark.slow
@pytest.mark.parametrize("taps", [MOST_TAPS, 70_001])
def test_long_depthwise_windows_take_every_tap(device, rng, taps):
    x, weight = rng.choice([-1.0, 1], (1, 2, 1, taps + 2)), rng.choice([-1.0, 1], (2, 1, 1, taps))
    got = run(partial(nn.conv2d, groups=2), x.astype("float32"), weight.astype("float32"))
    assert_identical(got, references.conv2d(x, weight, groups=2).astype("float32"))


@pytest.mark.parametrize("dtype", FLOATS)
def test_chained_layers_pass_on_their_layout(execute, rng, dtype):
    def network(library, x, dense, depthwise, pointwise):
        y = library.relu(library.conv2d(x, dense, padding=1))
        y = library.conv2d(y[:, :, ::-1], depthwise, padding=1, groups=8) + x
        y = library.conv2d(library.max_pool2d(y, 2)[:, 1:6], pointwise)
        return y.reshape(2, -1)

    # Small whole numbers, so that float16 holds every step exactly.
    shapes = (2, 8, 5, 7), (8, 8, 3, 3), (8, 1, 3, 3), (3, 5, 1, 1)
    hosts = [rng.integers(-1, 2, shape).astype(dtype) for shape in shapes]
    want = network(references, *(host.astype("float64") for host in hosts))
    np.testing.assert_array_equal(
        execute(partial(network, nn), *hosts), want.astype(dtype), strict=True
    )


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("layout", "reader"), [("dense", "copy/transpose"), ("channels_last", "conv/depthwise")]
)
def test_depthwise_reads_many_channels_side_by_side(device, dispatches, rng, layout, reader, dtype):
    x, weight = normal(rng, (2, 20, 7, 9), dtype), normal(rng, (20, 1, 3, 3), dtype)
    got = run(partial(nn.conv2d, groups=20), x, weight, layout=layout)
    assert_sums(got, partial(references.conv2d, groups=20), x, weight)
    readers = [dispatch.shader.name for dispatch in dispatches if dispatch.slots[1] == 1]
    assert readers[0].startswith(reader)
