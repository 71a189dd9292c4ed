"""Which dtype a result has, and the functions that answer questions about dtypes."""

import operator
import pickle
from itertools import product

import numpy as np
import pytest

import gpurt
from gpurt import ArgumentError, UnsupportedError
from tests.support import FLOATS, INTEGERS, STORED, assert_identical, run

NAMES = """add subtract multiply divide floor_divide remainder pow maximum bitwise_and
    bitwise_left_shift less logical_or hypot negative abs sign square floor sin isnan""".split()  # noqa: SIM905


def on_device(dtype):
    return np.dtype("float32") if dtype == "float64" else dtype


def lacks_a_common_integer(*operands):
    kinds = [np.asarray(x).dtype.kind for x in operands]
    return "f" not in kinds and np.result_type(*operands) == "float64"


@pytest.mark.parametrize("name", NAMES)
def test_results_have_the_dtypes_of_numpy(vulkan_device, name):
    function, ufunc = getattr(gpurt, name), getattr(np, name)
    empties = [np.zeros(0, dtype) for dtype in STORED]
    for first, *rest in product(empties, *[[*empties, True, 2, 0.5]] * (ufunc.nin - 1)):
        operands = [gpurt.asarray(x) if np.ndim(x) else x for x in (first, *rest)]
        try:
            want = on_device(ufunc(first, *rest).dtype)
        except TypeError:
            with pytest.raises((ArgumentError, UnsupportedError), match=name):
                function(*operands)
            continue
        if want.kind != "b" and lacks_a_common_integer(first, *rest):
            with pytest.raises(UnsupportedError, match="uint64 and int"):
                function(*operands)
        elif name == "hypot" and rest[0] is not True:  # NumPy widens each operand by itself.
            assert function(*operands).dtype in (want, "float32")
        else:
            assert function(*operands).dtype == want, (first, rest)


@pytest.mark.parametrize(
    ("other", "dtype"),
    [
        (3, "float16"),
        (0.1, "float16"),
        (True, "float16"),
        (np.float16(3), "float16"),
        (np.int8(3), "float16"),
        (np.float32(0.1), "float32"),
        (np.float64(0.1), "float32"),
        (np.int32(100_000), "float32"),
        (np.array([0.1, 2, 3], "float32"), "float32"),
        ([0.1, 2, 3], "float32"),
    ],
    ids=repr,
)
def test_promotion_on_either_side(execute, other, dtype):
    x = np.array([1, 0.3, -7], "float16")
    assert_identical(execute(lambda x: x - other, x), x - np.asarray(other, dtype))
    assert_identical(execute(lambda x: other - x, x), np.asarray(other, dtype) - x)


def test_a_number_that_overflows_the_dtype_warns_as_in_numpy(device):
    x = gpurt.ones(3, "float16")
    with pytest.warns(RuntimeWarning, match="overflow"):
        assert (x / 100_000).tolist() == [0, 0, 0]


def test_numbers_alone_take_the_default_dtypes(device):
    assert_identical(gpurt.add(2**53, 1).numpy(), np.int64(2**53 + 1))
    assert_identical(gpurt.add(1, 0.5).numpy(), np.float32(1.5))
    assert_identical(gpurt.where([True, False], 1, 0).numpy(), np.array([1, 0]))
    assert_identical(run(lambda x: x / 256, np.uint8([64])), np.float32([0.25]))


@pytest.mark.parametrize(
    ("dtype", "other"),
    [("int8", np.int32([300, -7])), ("float16", np.int64([3, 4])), ("bool", True)],
)
def test_an_update_casts_within_its_kind(execute, dtype, other):
    x = np.array([0, 100]).astype(dtype)
    assert_identical(execute(lambda x: operator.iadd(x, other), x), operator.iadd(x.copy(), other))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: operator.iadd(x, 0.5), "add in place: the result is float32, .* uint8"),
        (lambda x: operator.itruediv(x, 2), "divide in place: the result is float32"),
        (lambda x: operator.iadd(x, x.astype("int8")), "the result is int16"),
        (lambda x: x + 256, "add: uint8 cannot hold 256"),
        (lambda x: gpurt.where(x, x, -1), "where: uint8 cannot hold -1"),
        (lambda x: x.astype("int32") ** -1, "pow: an integer to a negative power, -1"),
        (lambda x: x ** np.array([1, -2]), "pow: an integer to a negative power, -2"),
        (lambda x: -(x > 0), "negative: is not defined for bool"),
        (lambda x: x & 1.0, "bitwise_and: is not defined for float32"),
        (gpurt.finfo, "finfo: takes a float dtype, but got uint8"),
        (lambda x: gpurt.iinfo(bool), "iinfo: takes an integer dtype, but got bool"),
        (lambda x: gpurt.isdtype(x.dtype, "whole"), "isdtype: .*'whole'"),
        (lambda x: gpurt.result_type(), "result_type: needs at least one"),
    ],
)
def test_refusals(device, call, message):
    with pytest.raises(ArgumentError, match=message):
        call(gpurt.ones(2, "uint8"))


def test_questions_about_dtypes(device):
    x = gpurt.ones(2, "int8")
    assert gpurt.result_type(x, gpurt.uint8, 1) == gpurt.int16
    assert gpurt.result_type(x, 1.0) == gpurt.result_type("int64", float) == gpurt.float32
    assert gpurt.result_type(np.ones(1), gpurt.float16) == gpurt.float32
    assert gpurt.can_cast(x, gpurt.int16)
    assert not gpurt.can_cast(x, gpurt.uint64)
    assert gpurt.isdtype(x.dtype, ("bool", "integral"))
    assert not gpurt.isdtype(x.dtype, (gpurt.uint8, "real floating"))


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS])
def test_limits_are_python_numbers(dtype):
    name, fields = "iinfo", ["bits", "min", "max"]
    if dtype in FLOATS:
        name, fields = "finfo", [*fields, "eps", "smallest_normal", "tiny"]
    got, want = getattr(gpurt, name)(dtype), getattr(np, name)(dtype)
    assert got.dtype == dtype
    for field in fields:
        assert type(getattr(got, field)) in (int, float)
        assert getattr(got, field) == getattr(want, field)


def test_functions_pickle_as_themselves():
    for function in (gpurt.add, gpurt.arcsin, gpurt.rint):
        assert pickle.loads(pickle.dumps(function)) is function
