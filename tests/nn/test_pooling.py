from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt import nn
from gpurt._api.pooling import averages, maxima
from gpurt._ops.pooling import Pooling
from gpurt._ops.window import Window
from tests.nn.support import check_pool, on_images
from tests.references import sampling as references
from tests.support import (
    FLOATS,
    LAYOUTS,
    assert_identical,
    assert_rounded,
    assert_sums,
    in_float64,
    normal,
    random_bits,
    run,
)

MAX, AVG, ADAPTIVE = "max_pool2d", "avg_pool2d", "adaptive_avg_pool2d"
RAGGED = {"kernel_size": (3, 4), "stride": (2, 3), "padding": (1, 2), "ceil_mode": True}
INDICES = {"return_indices": True}
CASES = [
    (MAX, {"kernel_size": 3}),
    (MAX, {"kernel_size": 3, "stride": 2, "padding": 1}),
    (MAX, RAGGED | {"dilation": (2, 1)}),
    (MAX, {"kernel_size": 2, "stride": 3, "padding": 1, "ceil_mode": True}),
    (MAX, {"kernel_size": 2, "padding": 1, "dilation": (9, 1)}),  # Only padding is in reach.
    (MAX, {"kernel_size": (8, 11)}),
    (AVG, {"kernel_size": 3}),
    (AVG, {"kernel_size": 3, "stride": ()}),
    (AVG, {"kernel_size": (8, 11)}),
    (AVG, {"kernel_size": (9, 12), "ceil_mode": True}),
    (AVG, RAGGED),
    (AVG, RAGGED | {"count_include_pad": False}),
    (AVG, RAGGED | {"divisor_override": -7}),
    *((ADAPTIVE, {"output_size": size}) for size in [1, 3, (5, None), (13, 2), (0, 3)]),
    ("adaptive_max_pool2d", {"output_size": (13, 2)}),
]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
def test_geometry(execute, rng, name, options, dtype):
    check_pool(execute, name, options, normal(rng, (2, 5, 8, 11), dtype) - 2)


@pytest.mark.parametrize(("name", "options"), [CASES[at] for at in (4, 8, 11, 16)], ids=str)
def test_images(execute, rng, name, options):
    check_pool(on_images(execute), name, options, normal(rng, (2, 5, 8, 11)))


@pytest.mark.parametrize("rank", [1, 3])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("max", {"kernel_size": 3, "stride": 2, "padding": 1, "dilation": 2, "ceil_mode": True}),
        ("max", {"kernel_size": 2} | INDICES),
        ("avg", {"kernel_size": 3, "stride": 2, "padding": 1, "count_include_pad": False}),
        ("adaptive_max", {"output_size": 4} | INDICES),
        ("adaptive_avg", {"output_size": 4}),
    ],
    ids=str,
)
def test_one_and_three_axes(device, rng, kind, options, rank):
    check_pool(run, f"{kind}_pool{rank}d", options, normal(rng, (2, 3, *(7, 6, 9)[:rank])))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("name", "options"), [(MAX, RAGGED), (ADAPTIVE, {"output_size": 3})], ids=str
)
def test_layouts(device, rng, name, options, layout):
    check_pool(partial(run, layout=layout), name, options, normal(rng, (2, 8, 8, 11)))


@pytest.mark.parametrize("shape", [(5, 8, 11), (0, 5, 8, 11), (2, 0, 8, 11), (1, 1, 1, 1)], ids=str)
def test_single_and_empty_batches(execute, rng, shape):
    check_pool(execute, AVG, RAGGED, normal(rng, shape))
    check_pool(execute, MAX, RAGGED | INDICES, normal(rng, shape))


@pytest.mark.parametrize("name", [MAX, AVG])
def test_nan_and_infinity_stay_in_their_windows(device, rng, name):
    x = normal(rng, (2, 5, 8, 11))
    x[0, 0, 0, 0], x[0, 4, 3, -1], x[1, 2, 4, 4], x[1, 3] = np.nan, np.nan, np.inf, -np.inf
    check_pool(run, name, RAGGED, x)


def test_indices_name_the_first_maximum_or_the_last_nan(execute, rng):
    x = rng.choice(np.float32([-np.inf, -0.0, 0, 1, np.nan]), (2, 5, 8, 11), p=[0.6] + [0.1] * 4)
    check_pool(execute, MAX, RAGGED | INDICES, x)


def test_an_images_indices_are_a_tensor(device, rng):
    x = normal(rng, (2, 5, 8, 11))
    values, indices = nn.max_pool2d(gpurt.Image.from_tensor(gpurt.asarray(x)), 2, **INDICES)
    assert (type(values), type(indices)) == (gpurt.Image, gpurt.Tensor)
    assert_identical(
        indices.numpy(), references.indices_of_maxima(x, references.sliding((8, 11), 2))
    )


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "uint64", "int64"])
def test_integer_maxima(device, rng, dtype):
    check_pool(run, MAX, RAGGED | INDICES, random_bits(rng, (2, 3, 8, 11), dtype))


@pytest.mark.parametrize("counts_padding", [False, True])
def test_unequal_padding_and_dilated_averages(device, rng, counts_padding):
    x, window = normal(rng, (2, 3, 8, 11)), Window((3, 4), (2, 1), (0, 3), (2, 1), (1, 2), True)
    windows = references.sliding((8, 11), (3, 4), (2, 1), [(0, 2), (3, 1)], (1, 2), True)
    size = window.output_size("pool", gpurt.asarray(x)._spec)
    pooling = Pooling(window, size, counts_padding=counts_padding)
    assert_identical(run(lambda x: maxima(x, pooling), x), references.maxima(x, windows))
    got = run(lambda x: averages(x, pooling), x)
    assert_sums(got, lambda x: references.averages(x, windows, counts_padding), x)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("rank", "power"), [(1, 1), (2, 2), (3, 3.5), (2, np.inf), (2, -np.inf)])
def test_lp_pool(device, rng, rank, power, dtype):
    x = np.abs(normal(rng, (2, 3, *[6] * rank), dtype)) * 300  # Squares overflow float16.
    blocks = x.astype("float64").reshape(2, 3, *[3, 2] * rank)
    want = np.linalg.vector_norm(blocks, ord=power, axis=tuple(range(3, blocks.ndim, 2)))
    got = run(lambda x: getattr(nn, f"lp_pool{rank}d")(x, power, 2), x)
    assert_rounded(got, want, dtype, ulps=16)


def test_float16_windows_sum_in_float32(device):
    check_pool(run, AVG, {"kernel_size": 3}, np.full((2, 5, 8, 11), 60_000, "float16"))


HUGE = {"kernel_size": (301, 290), "stride": 150, "padding": (7, 100), "ceil_mode": True}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options", "shape", "dtype"),
    [
        (MAX, HUGE | INDICES, (1, 3, 400, 310), "float16"),
        (MAX, {"kernel_size": (1, 70_001), "dilation": 2, "stride": 3}, (2, 1, 140_009), "float32"),
        (AVG, HUGE, (2, 3, 400, 310), "float32"),
        (AVG, HUGE | {"count_include_pad": False}, (1, 4, 400, 310), "float16"),
        (AVG, {"kernel_size": (70_001, 1), "stride": 3}, (1, 70_009, 2), "float32"),
        (ADAPTIVE, {"output_size": (2, 1)}, (1, 3, 601, 290), "float32"),
        ("avg_pool3d", {"kernel_size": (30, 70, 61), "stride": 2}, (1, 33, 70, 64), "float32"),
    ],
    ids=str,
)
def test_windows_past_a_cpu_devices_loop_limit(execute, rng, name, options, shape, dtype):
    check_pool(execute, name, options, normal(rng, shape, dtype))


@pytest.mark.parametrize(
    ("name", "options"), [(AVG, HUGE), (ADAPTIVE, {"output_size": 1})], ids=str
)
def test_large_windows_of_an_image(device, rng, name, options):
    check_pool(on_images(run), name, options, normal(rng, (1, 3, 400, 310), "float16"))


def test_adaptive_windows_stay_exact_where_32_bits_overflow(device, rng):
    x, count = normal(rng, (1, 100_003)), 70_001
    at = np.arange(count)
    first, last = at * x.size // count, ((at + 1) * x.size - 1) // count
    want = np.max([x[:, first], x[:, (first + last) // 2], x[:, last]], axis=0)
    assert_identical(run(lambda x: nn.adaptive_max_pool1d(x, count), x), want)


def test_a_large_window_of_equal_values_does_not_drift(device):
    x = np.full((1, 1, 250, 500), 0.1, "float32")
    got = run(partial(nn.avg_pool2d, kernel_size=250), x)
    assert_rounded(got, in_float64(lambda x: x[..., :1, :2], x), "float32", ulps=128)


def test_a_channels_last_network_pools_whole_quads_in_one_dispatch(device, dispatches):
    x = gpurt.permute_dims(gpurt.asarray(np.ones((2, 14, 14, 64), "float16")), (0, 3, 1, 2))
    y = nn.max_pool2d(x, 3, stride=2, padding=1)
    nn.adaptive_avg_pool2d(y, 1)
    pool, _ = dispatches
    ids = {constant.name: constant.id for constant in pool.shader.reflection.spec_constants}
    assert dict(pool.constants)[ids["X_ALIGNED"]]
    assert y._spec.memory_order() == (0, 2, 3, 1)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: nn.max_pool1d(x, 2), gpurt.ShapeError, r"max_pool1d: .*\(N, C, L\)"),
        (lambda x: nn.avg_pool3d(gpurt.Image.from_tensor(x), 1), gpurt.ShapeError, "avg_pool3d"),
        (lambda x: nn.max_pool3d(x, (2, 2)), gpurt.ArgumentError, "kernel_size must be"),
        (lambda x: nn.lp_pool2d(x, 0, 2), gpurt.ArgumentError, "norm_type"),
    ],
)
def test_errors(device, call, error, message):
    with pytest.raises(error, match=message):
        call(gpurt.ones((1, 2, 4, 4)))
