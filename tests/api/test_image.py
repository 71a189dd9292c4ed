import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpurt
from gpurt import ArgumentError, Image, IndexingError, ShapeError, UnsupportedError, nn
from tests import references
from tests.recipes.images import assert_holds, texels_of, values
from tests.support import LAYOUTS, assert_identical, assert_rounded, in_float64, normal, run, seeded

dtypes = pytest.mark.parametrize("dtype", ["float32", "float16", "int32"])
shapes = st.tuples(st.integers(1, 3), st.integers(1, 13), st.integers(1, 5), st.integers(1, 6))


def blocked(host, order):
    batch, _, height, width = host.shape
    return texels_of(host).reshape(batch, height, -1, width, 4).transpose(order)


ORDERS = {
    "NCHW": lambda host: host,
    "nhwc": lambda host: host.transpose(0, 2, 3, 1),
    "NC4HW4": lambda host: blocked(host, (0, 2, 1, 3, 4)),
    "nChw4c": lambda host: blocked(host, (0, 2, 1, 3, 4)),
    "Cnhw4c": lambda host: blocked(host, (2, 0, 1, 3, 4)),
}


@dtypes
@pytest.mark.parametrize("channels", [1, 7, 8])
def test_every_layout_converts_both_ways(device, rng, dtype, channels):
    host = values(rng, (2, channels, 3, 5), dtype)
    for layout, arrange in ORDERS.items():
        want = np.ascontiguousarray(arrange(host))
        assert_identical(Image.from_tensor(host).to_tensor(layout).numpy(), want)
        spoilt = np.where(want == 0, want.dtype.type(7), want)  # Padding is not read.
        unaligned = gpurt.asarray(np.append(spoilt.dtype.type(0), spoilt))[1:]
        for x in (gpurt.asarray(spoilt), unaligned):
            assert_holds(Image.from_tensor(x, layout, shape=host.shape), host)
        if channels == 8:
            assert_holds(Image.from_tensor(want, layout), host)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_view_converts(execute, rng, layout):
    host = values(rng, (2, 8, 3, 4), "float16")
    assert_identical(execute(Image.from_tensor, host, layout=layout), host)


def test_it_describes_itself(device, rng):
    host = values(rng, (2, 7, 3, 5), "float16")
    image = Image.from_tensor(gpurt.asarray(host))
    assert repr(image) == "Image(shape=(2, 7, 3, 5), dtype=float16, extent=(10, 6))"
    assert (image.ndim, image.size, image.nbytes, image.device) == (4, 210, 480, device)
    assert (image._storage.region.buffer.extent is not None) == (device.driver == "vulkan")
    assert_identical(np.asarray(image), host)
    twins = [image.copy(), +image, copy.copy(image), copy.deepcopy(image)]
    twins.append(pickle.loads(pickle.dumps(image)))
    image.fill(0)
    for twin in twins:
        assert_holds(twin, host)


@pytest.mark.parametrize("shape", [(), (5,), (3, 5), (7, 3, 5), (0, 3, 2, 2), (2, 0, 2, 2), (2, 0)])
def test_few_axes_and_no_elements(execute, rng, shape):
    host = values(rng, shape, "float32")
    got = execute(lambda x: Image.from_tensor(x).copy(), host)
    assert_identical(got, host.reshape((1,) * (4 - host.ndim) + shape))


@dtypes
def test_filling(device, dtype):
    shape = (2, 5, 3, 3)
    assert_holds(Image.zeros(shape, dtype), np.zeros(shape, dtype))
    image = Image.full(shape, -3, dtype)
    assert_holds(image, np.full(shape, -3, dtype))
    image.fill(np.arange(5).reshape(5, 1, 1))
    assert_holds(image, np.broadcast_to(np.arange(5, dtype=dtype).reshape(5, 1, 1), shape))


def test_default_dtypes(device):
    made = Image.zeros((1, 1)), Image.full((1, 1), 2), Image.full((1, 1), 2.0)
    assert [image.dtype for image in made] == ["float32", "int32", "float32"]


def test_infinities_nans_and_signed_zeros_survive(device):
    for dtype in ("float32", "float16"):
        host = np.array([np.inf, -np.inf, -0.0, np.nan, np.finfo(dtype).max], dtype)
        got = Image.from_tensor(host).permute_dims((0, 3, 1, 2)).numpy().ravel()
        np.testing.assert_array_equal(got, host, strict=True)
        assert np.signbit(got[2])


def test_casts(device, rng):
    host = values(rng, (2, 5, 3, 3), "float32")
    image = Image.from_tensor(host)
    for dtype in ("float16", "int32"):
        assert_holds(image.astype(dtype), host.astype(dtype))
    assert image.astype("float32", copy=False) is image is not image.astype("float32")


def keys(shape):
    return st.tuples(*(st.slices(size) | st.integers(-size, size - 1) for size in shape))


def keeping_axes(key):
    return tuple(item if isinstance(item, slice) else slice(item, item + 1 or None) for item in key)


@seeded(120)
@given(data=st.data(), shape=shapes)
def test_slicing_and_assignment_follow_numpy(device, rng, data, shape):
    host, key = values(rng, shape, "float16"), data.draw(keys(shape))
    image, part = Image.from_tensor(host), host[keeping_axes(key)]
    assert_holds(image[key], part)
    sizes = [data.draw(st.sampled_from([size, size, 1])) for size in part.shape]
    part[...] = new = values(rng, sizes, host.dtype)
    image[key] = data.draw(st.sampled_from([Image.from_tensor, gpurt.asarray, np.asarray]))(new)
    assert_holds(image, host)


def test_short_indices_and_assignment_to_itself(device, rng):
    host = values(rng, (2, 6, 3, 5), "int32")
    image = Image.from_tensor(host)
    assert_holds(image[1], host[1:])
    assert_holds(image[..., 1 :: 10**20], host[..., 1:2])
    image[:, ::-1, :, ::-1] = image
    image[0, 1:3] = 4
    host = host[:, ::-1, :, ::-1].copy()
    host[0, 1:3] = 4
    assert_holds(image, host)


@pytest.mark.parametrize("axes", [(0, 1, 3, 2), (1, 0, 2, 3), (0, 2, 3, 1), (3, 0, -3, 2)])
def test_permuting(device, rng, axes):
    host = values(rng, (2, 7, 3, 5), "float32")
    assert_holds(Image.from_tensor(host).permute_dims(axes), host.transpose(axes))


@pytest.mark.parametrize("axis", [0, 1, 2, -1])
def test_concatenation(execute, rng, axis):
    hosts = [np.moveaxis(values(rng, (n, 2, 3, 5), "int32"), 0, axis) for n in (3, 0, 1, 4, 2, 7)]
    got = execute(
        lambda *xs: Image.concat(map(Image.from_tensor, xs), axis).to_tensor("nhCw4c"), *hosts
    )
    assert_identical(got.ravel(), texels_of(np.concatenate(hosts, axis)).ravel())


def test_concatenation_promotes(device):
    halves, singles = Image.full((1, 1), 1, "float16"), Image.full((1, 1), 1e6)
    assert_holds(Image.concat([halves, singles], 3), np.array([[[[1, 1e6]]]], "float32"))


def test_operators(device, rng):
    host = np.abs(values(rng, (2, 5, 3, 3), "float32"))
    image = alias = Image.from_tensor(host)
    got = abs(-(((2 - image) * image + 1 / image) ** 2))
    np.testing.assert_allclose(got, ((2 - host) * host + 1 / host) ** 2, rtol=1e-4, atol=1e-5)
    assert_holds(got, got.numpy())
    image += 1
    image[:, 1] *= 2
    image @= gpurt.asarray(np.eye(3, dtype="float32")[::-1])
    host += 1
    host[:, 1] *= 2
    host = host[..., ::-1]
    assert_holds(alias, host)


@pytest.mark.parametrize("axis", range(4))
@pytest.mark.parametrize("length", [1, 3, 2500])
def test_softmax(execute, rng, axis, length):
    x = np.moveaxis(normal(rng, (length, 1, 1, 1)) + np.array([0, -300, 1000]), 0, axis).astype(
        "float32"
    )
    got = execute(lambda x: nn.softmax(Image.from_tensor(x), axis), x)
    assert_rounded(got, in_float64(lambda x: references.softmax(x, axis), x), x.dtype, ulps=32)


@pytest.mark.parametrize("axis", range(4))
def test_softmax_of_what_is_not_finite(device, axis):
    lines = [[0, -np.inf, 0], [-np.inf] * 3, [1, np.nan, 2], [1, np.inf, 2], [-3e38, 3e38, 0]]
    x = np.moveaxis(np.array([[lines]], "float32"), 3, axis)
    got = nn.softmax(Image.from_tensor(x), axis)
    assert_rounded(got.numpy(), in_float64(lambda x: references.softmax(x, axis), x), x.dtype)
    assert np.count_nonzero(got.to_tensor("nhCw4c").numpy()) == np.count_nonzero(got.numpy())


def test_the_size_limit(device):
    most = device.capabilities.max_image_size
    assert Image.full((1, 4, 1, most), 1).numpy().sum() == 4 * most
    with pytest.raises(UnsupportedError, match=f"{2 * most:,} texels wide.*limit is {most:,}"):
        Image.from_tensor(gpurt.zeros((1, 5, 1, most)))
    with pytest.raises(UnsupportedError, match=f"concat.*{2 * most:,} high"):
        run(
            lambda x: Image.concat([Image.from_tensor(x)] * 2),
            np.ones((most, 1), "f"),
            compiled=True,
        )


FAULTS = {
    "a dtype": (lambda _: Image.from_tensor([1, 2]), UnsupportedError, "int32, but got int64"),
    "five axes": (lambda _: Image.from_tensor(gpurt.ones((1,) * 5)), ShapeError, "four axes"),
    "a layout": (lambda x: x.to_tensor("NCWH"), ArgumentError, "NCHW, NHWC.*'NCWH'"),
    "no blocks": (lambda _: Image.from_tensor([1.0] * 4, "NC4HW4"), ShapeError, "pass shape="),
    "a size": (
        lambda _: Image.from_tensor(gpurt.ones(6), "NC4HW4", shape=(1, 3, 1, 2)),
        ShapeError,
        r"\(1, 1, 1, 2, 4\) or \(8,\), but got \(6,\)",
    ),
    "an index": (lambda x: x[:, 3], IndexingError, "3 is out of range for axis 1"),
    "five indices": (lambda x: x[0, 0, 0, 0, 0], IndexingError, "four axes"),
    "a new axis": (lambda x: x[None], ArgumentError, "integers, slices.*to_tensor"),
    "a step": (lambda x: x[::0], ArgumentError, "integers, slices"),
    "a value": (lambda x: x.fill([1.0] * 3), ShapeError, "broadcast"),
    "three axes": (lambda x: x.permute_dims((0, 1, 2)), ShapeError, "all four"),
    "nothing to join": (lambda _: Image.concat([]), ArgumentError, "one or more images"),
    "unequal parts": (lambda x: Image.concat([x, x[..., :1]]), ShapeError, "only in axis 0"),
    "a comparison": (lambda x: x == x, UnsupportedError, "to_tensor"),
    "a truth value": (bool, UnsupportedError, "to_tensor"),
    "integer softmax": (lambda x: nn.softmax(x.astype("int32"), 1), UnsupportedError, "int32"),
    "a narrowing": (lambda x: x.astype("int32").__iadd__(0.5), ArgumentError, "int32"),
    "sum": (gpurt.sum, gpurt.Error, "[iI]mage"),
    "reshape": (lambda x: gpurt.reshape(x, -1), gpurt.Error, "[iI]mage"),
}


@pytest.mark.parametrize(("call", "kind", "words"), FAULTS.values(), ids=FAULTS)
def test_faults_are_named(vulkan_device, call, kind, words):
    with pytest.raises(kind, match=words):
        call(Image.zeros((1, 3, 2, 2)))
