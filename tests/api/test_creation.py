import warnings

import numpy as np
import pytest

import gpurt
from tests.support import STORED, assert_identical, random_bits

HOST_LAYOUTS = {
    "dense": lambda x: x,
    "fortran": np.asfortranarray,
    "stepped_backwards": lambda x: x[::-1, ::-2],
    "broadcast": lambda x: np.broadcast_to(x[0], (3, 7)),
    "swapped_bytes": lambda x: x.byteswap().view(x.dtype.newbyteorder()),
    "unaligned": lambda x: np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1),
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


def test_numbers_and_text(device):
    x = gpurt.asarray([[1.5, 0], [-2.75, 4]])
    assert (float(x[0, 0]), int(x[1, 0]), bool(x[0, 1]), x[1:, 1].item()) == (1.5, -2, False, 4)
    assert (len(x), f"{x[1, 0]:.1f}", f"{x}") == (2, "-2.8", str(x))
    assert repr(x[0]) == "Tensor([1.5, 0. ], dtype=float32)"
    assert np.asarray(x, "float64").dtype == "float64"
