from functools import partial

import numpy as np
import pytest

from gpurt import nn
from gpurt._ops.tiling import ALGORITHMS
from gpurt._ops.window import MOST_TAPS
from tests import references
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
    "no_images": ((0, 8, 5, 7), (8, 8, 3, 3), {"padding": 1}),
    "no_channels": ((2, 0, 5, 7), (8, 0, 3, 3), {"padding": 1}),
}


def check(execute, rng, case, dtype, layout="dense", algorithm=None):
    *shapes, options = CASES[case]
    hosts = [normal(rng, shape, dtype) for shape in (*shapes, shapes[1][0])]
    got = execute(partial(nn.conv2d, **options, algorithm=algorithm), *hosts, layout=layout)
    assert_sums(got, partial(references.conv2d, **options), *hosts)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("case", CASES)
def test_geometry(execute, rng, case, dtype):
    check(execute, rng, case, dtype)


@pytest.mark.parametrize("case", ["pointwise", "three_by_three", "depthwise"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(device, rng, case, layout):
    check(run, rng, case, "float32", layout)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("case", ["pointwise_groups", "groups", "depthwise", "no_channels"])
def test_each_family(require_algorithm, rng, case, algorithm):
    require_algorithm(algorithm)
    check(run, rng, case, "float16", "channels_last", algorithm)


@pytest.mark.parametrize("case", ["three_by_three", "groups", "depthwise_multiplier"])
def test_nan_and_infinity_stay_in_their_windows(device, rng, case):
    *shapes, options = CASES[case]
    x, weight, bias = (normal(rng, shape) for shape in (*shapes, shapes[1][0]))
    x[0, 0, 1, -1], x[0, -1, -1, 0], x[1, 1, 0, 0] = np.nan, np.inf, -np.inf
    got = run(partial(nn.conv2d, **options), x, weight, bias)
    assert_sums(got, partial(references.conv2d, **options), x, weight, bias)


def test_an_image_without_a_batch_axis(execute, rng):
    x, weight = normal(rng, (8, 5, 7)), normal(rng, (12, 8, 1, 1))
    assert_sums(
        execute(nn.conv2d, x, weight), lambda x, w: references.conv2d(x[None], w)[0], x, weight
    )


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
