"""What products and convolutions take in after their sums."""

import math
from collections import defaultdict

import numpy as np
import pytest

import gpurt
from gpurt import nn
from gpurt._compiler.library import can_compile, shipped_shader, shipped_variants
from gpurt._core.dtypes import float16
from gpurt._graph import fusion
from gpurt._ops.formula import Call, Load, as_activation
from gpurt._runtime.profiling import profiling
from tests.graph.support import replayed
from tests.support import require_bindings

RTOL = 1e-5  # A driver may contract a kernel's sums otherwise once it has an epilogue.
ACTIVATIONS = {
    "gelu": nn.gelu,
    "tanh gelu": lambda y: nn.gelu(y, "tanh"),
    "silu": nn.silu,
    "hardswish": nn.hardswish,
    "a step": gpurt.floor,
    "a parameter": lambda y: nn.leaky_relu(y, 0.1),
    "bounds": lambda y: gpurt.minimum(gpurt.maximum(y, 0), 6),
    "written out": lambda y: y * nn.sigmoid(1.702 * y),
    "overflow": lambda y: abs(y * 3e4 + 1) * 0,
}


def constant(rng, *shape, dtype="float32"):
    return gpurt.constant(rng.normal(size=shape), dtype)


@pytest.mark.parametrize(
    ("name", "dtype"), [*((name, "float16") for name in ACTIVATIONS), ("gelu", "float32")]
)
def test_an_activation_in_a_product_gives_the_bits_of_its_own_dispatch(
    vulkan_device, rng, name, dtype
):
    x, w, b = (constant(rng, *shape, dtype=dtype) for shape in ((9, 8), (13, 8), (13,)))
    (event,) = replayed(vulkan_device, lambda x: [ACTIVATIONS[name](nn.linear(x, w, b).T)], x)
    assert event.kernel.startswith("gemm/")


def test_a_new_scale_needs_no_new_kernel(device, spy, rng):
    x, calls = constant(rng, 8, 8), spy(device)
    fast = gpurt.compile(lambda x, temperature: x @ x / temperature)
    for temperature in 0.5, 0.7:
        calls.clear()
        np.testing.assert_array_equal(fast(x, temperature).numpy(), (x @ x / temperature).numpy())
    assert calls["create_pipeline"] == []


def test_a_number_that_keeps_changing_stops_making_kernels(vulkan_device, spy, monkeypatch, rng):
    monkeypatch.setattr(fusion, "_MOST_ALIKE", 1)
    monkeypatch.setattr(fusion, "_activations", defaultdict(set))
    x, calls = constant(rng, 8, 8), spy(vulkan_device)

    def dispatches(temperature):
        calls.clear()
        return len(
            replayed(vulkan_device, lambda x: [gpurt.tanh(x @ x / temperature)], x, rtol=RTOL)
        )

    assert [*map(dispatches, (0.5, 0.6, 0.5, 0.7))] == [1, 2, 1, 2]
    assert calls["create_pipeline"] == []


@pytest.mark.parametrize("groups", [1, 6])
@pytest.mark.parametrize("as_image", [False, True])
def test_convolutions_take_any_activation(device, rng, groups, as_image):
    x, w = constant(rng, 2, 6, 5, 7), constant(rng, 6, 6 // groups, 3, 3)
    x = gpurt.Image.from_tensor(x) if as_image else x
    bare = replayed(device, lambda x: [nn.conv2d(x, w, groups=groups)], x)
    events = replayed(device, lambda x: [nn.sigmoid(nn.conv2d(x, w, groups=groups))], x, rtol=RTOL)
    assert len(events) == len(bare)


def test_every_template_with_an_epilogue_compiles_with_any_activation():
    label = as_activation((Load(float16), Call(float16, "GELU_ERF", float16, (0,))))
    with_relu = {v.template: v for v in shipped_variants() if "RELU" in v.labels}
    for template, variant in with_relu.items():
        if "activation" in variant.choices and all(map(can_compile, variant.requires)):
            labels = frozenset(variant.labels) - {"RELU"}
            shader = shipped_shader(template, labels | {label})
            assert shader.name.endswith("_GELU_ERF")
            assert shader.spirv != shipped_shader(template, labels).spirv


def test_gelu_of_every_half_is_within_its_bound(device):
    halves = np.arange(2**16, dtype=np.uint16).view(float16)
    halves = halves[np.isfinite(halves)]
    want = np.array([x * math.erfc(-x / math.sqrt(2)) / 2 for x in halves.tolist()])
    steps = np.spacing(np.minimum(abs(want), 65000).astype(float16))
    assert (abs(nn.gelu(gpurt.asarray(halves)).numpy() - want) / steps).max() < 0.51


# The dispatches, and a function of the product, a residual, and a constant for each column.
SUMS = {
    "through a reshape": (1, lambda y, r, c: (y + c).reshape(2, 3, 8) + r.reshape(2, 3, 8)),
    "through a transpose": (1, lambda y, r, c: nn.gelu((y.T + c[:, None]) + r.T)),
    "gaining an axis": (1, lambda y, r, c: y + r[None]),
    "a factor for each column": (1, lambda y, r, c: (y + c) * c + r),
    "a factor through a view": (1, lambda y, r, c: (y.T * c[:, None]).T + r),
    "a factor for each row": (2, lambda y, r, c: y * c[:6, None] + r),
    "a factor that may change": (2, lambda y, r, c: y * r[0] + r),
    "a factor after a residual": (2, lambda y, r, c: (y + r) * c),
    "across the rows' ends": (2, lambda y, r, c: y.reshape(8, 6) + c[:6]),
    "in reverse": (2, lambda y, r, c: y[::-1] + r),
}


@pytest.mark.parametrize("name", SUMS)
def test_sums_and_factors_see_the_product_through_views(device, rng, name):
    count, body = SUMS[name]
    w, c, x = (rng.integers(-3, 4, shape).astype("float32") for shape in ((8, 8), 8, (6, 8)))
    w, c = gpurt.constant(w), gpurt.constant(c + (c == 0))
    events = replayed(device, lambda x: [body(x @ w, x, c)], gpurt.asarray(x))
    require_bindings(5)  # For both a bias and a residual.
    assert len(events) == count


@pytest.mark.parametrize(("size", "count"), [(1, 1), (1e-6, 2)], ids=["fits", "vanishes"])
def test_a_factor_stays_out_of_weights_that_float16_cannot_hold(device, rng, size, count):
    w, x = constant(rng, 8, 8, 1, 1, dtype=float16), constant(rng, 1, 3, 5, 8, dtype=float16)
    factor = gpurt.constant(size * rng.uniform(1, 2, (8, 1, 1)), float16)

    def function(x):
        x = gpurt.permute_dims(x, (0, 3, 1, 2))
        return nn.conv2d(x, w) * factor + x

    fast = gpurt.compile(function)
    np.testing.assert_allclose(fast(x).numpy(), function(x).numpy(), 5e-3, 2e-2)
    with profiling(device._context) as profile:
        fast(x)
    assert len(profile.events) == count


# The weight's shape, and a product with six filters or columns, which come last.
PRODUCTS = {
    "linear": ((6, 1030), lambda x, w, factor: nn.linear(x, w) * factor),
    "batched": ((2, 1030, 6), lambda x, w, factor: (x @ w) * factor),
    "transposed in groups": (
        (1030, 3, 1),
        lambda x, w, factor: (nn.conv_transpose1d(x.T[None], w, groups=2) * factor[:, None]).mT,
    ),
}


@pytest.mark.parametrize("name", PRODUCTS)
@pytest.mark.parametrize(
    ("dtype", "scale", "odd_one"),
    [
        *(("float32", 1, odd_one) for odd_one in (2, 0, -math.inf)),
        ("float32", 2.0**60, 2.0**90),
        ("float32", 2.0**-60, 2.0**-100),
        ("float16", 2.0**-8, 2.0**-20),
    ],
)
def test_one_odd_factor_keeps_its_effect(vulkan_device, rng, name, dtype, scale, odd_one):
    shape, product = PRODUCTS[name]
    w = gpurt.constant(scale * rng.integers(-1, 2, shape), dtype)
    x = gpurt.asarray(rng.integers(-1, 2, (3, 1030)) / scale, dtype)
    factor = gpurt.constant(np.array([1, 2, 4, 1, odd_one, -1]), dtype)
    events = replayed(vulkan_device, lambda x: [product(x, w, factor)], x)
    assert any("map_MUL" in event.kernel for event in events) == (odd_one != 2)
