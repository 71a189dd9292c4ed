from functools import partial

import numpy as np
import pytest

from gpurt import nn
from tests import references
from tests.support import FLOATS, LAYOUTS, assert_rounded, assert_sums, in_float64, normal, run

MAX, AVG, ADAPTIVE = "max_pool2d", "avg_pool2d", "adaptive_avg_pool2d"
RAGGED = {"kernel_size": (3, 4), "stride": (2, 3), "padding": (1, 2), "ceil_mode": True}
CASES = [
    (MAX, {"kernel_size": 3}),
    (MAX, {"kernel_size": 3, "stride": 2, "padding": 1}),
    (MAX, RAGGED | {"dilation": (2, 1)}),
    (MAX, {"kernel_size": 2, "stride": 3, "padding": 1, "ceil_mode": True}),
    (MAX, {"kernel_size": 2, "padding": 1, "dilation": (9, 1)}),  # Only padding is in reach.
    (AVG, {"kernel_size": 3}),
    (AVG, {"kernel_size": 3, "stride": ()}),
    (AVG, {"kernel_size": (8, 11)}),
    (AVG, {"kernel_size": (9, 12), "ceil_mode": True}),
    (AVG, RAGGED),
    (AVG, RAGGED | {"count_include_pad": False}),
    (AVG, RAGGED | {"divisor_override": -7}),
    *((ADAPTIVE, {"output_size": size}) for size in [1, 3, (5, None), (13, 2), (0, 3)]),
]


def check(execute, name, options, x, layout="dense"):
    got = execute(partial(getattr(nn, name), **options), x, layout=layout)
    reference = partial(getattr(references, name), **options)
    if name == MAX:
        assert_rounded(got, in_float64(reference, x), x.dtype)
    else:
        assert_sums(got, reference, x)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
def test_geometry(execute, rng, name, options, dtype):
    check(execute, name, options, normal(rng, (2, 5, 8, 11), dtype) - 2)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("name", "options"), [(MAX, RAGGED), (ADAPTIVE, {"output_size": 3})], ids=str
)
def test_layouts(device, rng, name, options, layout):
    check(run, name, options, normal(rng, (2, 8, 8, 11)), layout)


@pytest.mark.parametrize("shape", [(5, 8, 11), (0, 5, 8, 11), (2, 0, 8, 11), (1, 1, 1, 1)], ids=str)
def test_single_and_empty_batches(execute, rng, shape):
    check(execute, AVG, RAGGED, normal(rng, shape))


@pytest.mark.parametrize("name", [MAX, AVG])
def test_nan_and_infinity_stay_in_their_windows(device, rng, name):
    x = normal(rng, (2, 5, 8, 11))
    x[0, 0, 0, 0], x[0, 4, 3, -1], x[1, 2, 4, 4], x[1, 3] = np.nan, np.nan, np.inf, -np.inf
    check(run, name, RAGGED, x)


def test_float16_windows_sum_in_float32(device):
    check(run, AVG, {"kernel_size": 3}, np.full((2, 5, 8, 11), 60_000, "float16"))


HUGE = {"kernel_size": (301, 290), "stride": 150, "padding": (7, 100), "ceil_mode": True}


@pytest.mark.parametrize(
    ("name", "options", "shape", "dtype"),
    [
        (MAX, HUGE, (1, 3, 400, 310), "float16"),
        (MAX, {"kernel_size": (1, 70_001), "dilation": 2, "stride": 3}, (2, 1, 140_009), "float32"),
        (AVG, HUGE, (2, 3, 400, 310), "float32"),
        (AVG, HUGE | {"count_include_pad": False}, (1, 4, 400, 310), "float16"),
        (AVG, {"kernel_size": (70_001, 1), "stride": 3}, (1, 70_009, 2), "float32"),
        (ADAPTIVE, {"output_size": (2, 1)}, (1, 3, 601, 290), "float32"),
    ],
    ids=str,
)
def test_windows_past_a_cpu_devices_loop_limit(execute, rng, name, options, shape, dtype):
    check(execute, name, options, normal(rng, shape, dtype))


def test_a_large_window_of_equal_values_does_not_drift(device):
    x = np.full((1, 1, 250, 500), 0.1, "float32")
    got = run(partial(nn.avg_pool2d, kernel_size=250), x)
    assert_rounded(got, x[..., :1, :2].astype("float64"), "float32", ulps=128)
