import warnings
from array import array

import numpy as np
import pytest

import gpurt
from tests.support import STORED, assert_identical, assert_rounded, random_bits

HOST_LAYOUTS = {
    "dense": lambda x: x,
    "fortran": np.asfortranarray,
    "stepped_backwards": lambda x: x[::-1, ::-2],
    "broadcast": lambda x: np.broadcast_to(x[0], (3, 7)),
    "swapped_bytes": lambda x: x.byteswap().view(x.dtype.newbyteorder()),
    "unaligned": lambda x: np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1),
    "read_only": lambda x: np.frombuffer(x.tobytes(), x.dtype),
    "zero_axes": lambda x: x[1, 1, ...],
    "scalar": lambda x: x[1, 1],
    "empty": lambda x: x[:0],
}


@pytest.mark.parametrize("dtype", STORED)
def test_any_array_makes_the_round_trip(device, rng, dtype):
    for layout in HOST_LAYOUTS.values():
        host = layout(random_bits(rng, (5, 7), dtype))
        x = gpurt.asarray(host)
        assert (x.shape, x.ndim, x.size, x.nbytes) == (
            host.shape,
            host.ndim,
            host.size,
            host.nbytes,
        )
        assert (x.dtype, x.device) == (dtype, device)
        assert_identical(np.asarray(x), host.astype(dtype))


def test_the_host_and_the_device_share_nothing(device):
    host = np.ones(5, "float32")
    x = gpurt.asarray(host)
    host[:] = 2
    x.numpy()[:] = 3
    assert x.tolist() == [1] * 5


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (1.5, "float32"),
        ([[1, 2.5]], "float32"),
        ([], "float32"),
        ([2**53 + 1], "int64"),
        (True, "bool"),
    ],
    ids=repr,
)
def test_python_values_choose_their_dtype(device, value, dtype):
    assert_identical(gpurt.asarray(value).numpy(), np.array(value, dtype))


@pytest.mark.parametrize(
    "call",
    [gpurt.asarray, gpurt.constant, gpurt.square, lambda host: gpurt.ones(3) * host],
)
def test_float64_becomes_float32_with_one_warning_at_the_caller(device, call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        x = call(np.ones(3, ">f8"))
    assert [(w.filename, "float64" in str(w.message)) for w in caught] == [(__file__, True)]
    assert_identical(x.numpy(), np.ones(3, "float32"))


def test_a_named_dtype_converts_in_one_rounding_and_quietly(device):
    host = np.array([1 + 2**-11 + 2**-40])  # By way of float32 this would be a tie.
    assert_identical(gpurt.asarray(host, gpurt.float16).numpy(), host.astype("float16"))
    assert gpurt.asarray(host, float).dtype == gpurt.float32


@pytest.mark.parametrize("dtype", STORED)
def test_filled_tensors(device, dtype):
    for shape in [(), 7, np.array(7), (3, 0), [3, 5]]:
        like = gpurt.empty(shape, dtype)
        assert (like.shape, like.dtype) == (np.empty(shape).shape, dtype)
        for name, fill in [("zeros", ()), ("ones", ()), ("full", (101,))]:
            want = getattr(np, name)(shape, *fill, dtype)
            assert_identical(getattr(gpurt, name)(shape, *fill, dtype).numpy(), want)
            assert_identical(getattr(gpurt, f"{name}_like")(like, *fill).numpy(), want)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (0.0, "float32"),
        (-0.0, "float32"),
        (-(2**53) - 3, "int64"),
        (True, "bool"),
        (np.int8(-3), "int8"),
    ],
    ids=repr,
)
def test_full_takes_its_dtype_and_bits_from_the_value(device, value, dtype):
    assert_identical(gpurt.full(3, value).numpy(), np.full(3, value, dtype))


def test_writing_to_one_filled_tensor_leaves_the_next_alone(device):
    first = gpurt.ones(())
    first += 1
    assert (float(first), float(gpurt.ones(()))) == (2, 1)


def test_a_constant_is_a_snapshot(device):
    x = gpurt.ones(3)
    frozen = gpurt.constant(x)
    x += 1
    assert (frozen.tolist(), x.tolist()) == ([1] * 3, [2] * 3)


def test_asarray_copies_when_asked_or_when_it_must(device):
    x = gpurt.ones(3)
    assert gpurt.asarray(x) is gpurt.asarray(x, x.dtype, device, copy=False) is x
    gpurt.asarray(x, copy=True)[...] = 2
    assert x.tolist() == [1] * 3
    for obj, dtype in [(x, "int8"), (np.ones(3, "float32"), None), ([x], None)]:
        with pytest.raises(gpurt.ArgumentError, match="needs a copy"):
            gpurt.asarray(obj, dtype, copy=False)


@pytest.mark.parametrize(
    "buffer",
    [b"abc", bytearray(b"abc"), array("h", [1, -2]), memoryview(b"abcdef")[::-2]],
    ids=type,
)
def test_buffers(device, buffer):
    assert_identical(gpurt.asarray(buffer).numpy(), np.asarray(memoryview(buffer)))


def test_nested_lists_of_tensors_stay_on_the_device(execute):
    def nest(x):
        return [[x[0], (7, x[1, 1])], [np.int8([5, 6]), x[1]]]

    host = np.int8([[1, 2], [3, 4]])
    assert_identical(execute(lambda x: gpurt.asarray(nest(x)), host), np.asarray(nest(host)))
    assert_identical(execute(lambda x: gpurt.full(3, x[1, 0]), host), np.full(3, host[1, 0]))


def test_an_image_becomes_a_tensor_on_the_device(execute, rng):
    host = random_bits(rng, (1, 3, 2, 2), "int32")
    assert_identical(execute(lambda x: gpurt.asarray(gpurt.Image.from_tensor(x)), host), host)


@pytest.mark.parametrize(
    "call",
    [
        lambda xp: xp.arange(5),
        lambda xp: xp.arange(3, 3),
        lambda xp: xp.arange(3, 0),
        lambda xp: xp.arange(10, -7, -3),
        lambda xp: xp.arange(2**53 + 1, 2**53 + 9, 3),
        lambda xp: xp.arange(-(2**63), 2**63 - 1, 2**62 + 1)[:3],
        lambda xp: xp.arange(2**64 - 5, 2**64 - 1, dtype="uint64"),
        lambda xp: xp.arange(300, dtype="int8"),
        lambda xp: xp.arange(-2.5, 4, 1.5, dtype="int32"),
        lambda xp: xp.arange(np.int8(2), np.array(7)),
        lambda xp: xp.linspace(-7, 20, 10, dtype="int16"),
        lambda xp: xp.linspace(0, 10, 4, dtype="uint8"),
        lambda xp: xp.linspace(5, -5, 8, False, dtype="int64"),
        lambda xp: xp.eye(3, dtype="bool"),
        lambda xp: xp.eye(3, 5, k=-1, dtype="int64"),
        lambda xp: xp.eye(2, k=2**40, dtype="int8"),
        lambda xp: xp.eye(0, 3, dtype="float16"),
        lambda xp: xp.stack(xp.meshgrid(xp.arange(2), xp.arange(3), xp.arange(4))),
        lambda xp: xp.stack(xp.meshgrid(xp.arange(2), xp.arange(3), indexing="ij")),
        lambda xp: xp.stack(xp.meshgrid(xp.arange(2))),
    ],
)
def test_exact_ranges_and_grids(execute, call):
    assert_identical(execute(lambda: call(gpurt)), call(np))


@pytest.mark.parametrize(
    "call",
    [
        lambda xp: xp.arange(0, 1, 0.1),
        lambda xp: xp.arange(1, 1.3, 0.1),
        lambda xp: xp.arange(-1, 1, 0.1),
        lambda xp: xp.arange(5.5, -1000, -0.003),
        lambda xp: xp.arange(2.0**24, 2**24 + 9),
        lambda xp: xp.arange(1, 2, 1e30),
        lambda xp: xp.arange(0, 1e-30, 3e-32),
        lambda xp: xp.linspace(-1, 1, 11),
        lambda xp: xp.linspace(1e-20, 1),
        lambda xp: xp.linspace(1, 1e-20),
        lambda xp: xp.linspace(-3e38, 3e38, 7),
        lambda xp: xp.linspace(0, np.pi, 100_003, endpoint=False),
        lambda xp: xp.linspace(2, 2, 3),
        lambda xp: xp.linspace(2, 3, 1),
        lambda xp: xp.linspace(2, 3, 0),
    ],
)
def test_float_ranges_are_rounded_from_numpys_float64(device, call):
    want = call(np)
    assert_rounded(call(gpurt).numpy(), want, "float32", error=2**-30 * np.abs(want))


def test_a_range_of_float32_numbers_is_as_long_as_numpys(device):
    stop, step = np.float32([0.3, 0.1])
    assert (
        gpurt.arange(0, stop, gpurt.asarray(step)).shape == np.arange(0, stop, step).shape == (3,)
    )


def test_each_range_is_new_under_compile(execute):
    def shifted(x):
        counted = gpurt.arange(3)
        counted[1:] += x
        return counted

    assert execute(shifted, np.int64(5)).tolist() == [0, 6, 7]


def test_dlpack_goes_through_the_host(device, rng):
    host = random_bits(rng, (3, 5), "int16").T[::-1]
    x = gpurt.from_dlpack(host)
    assert_identical(np.from_dlpack(x.T), host.T)
    assert gpurt.from_dlpack(x) is x
    assert x.__dlpack_device__() == (7, device.index)
    assert "dltensor" in repr(x.__dlpack__(dl_device=(1, 0), copy=True))
    for refused in (
        lambda: gpurt.from_dlpack(host, copy=False),
        lambda: x.__dlpack__(copy=False),
        lambda: x.__dlpack__(dl_device=(2, 0)),
    ):
        with pytest.raises(BufferError) as caught:
            refused()
        assert isinstance(caught.value, gpurt.Error)
