"""A tensor's operators, methods and text are those of a NumPy array."""

import operator

import numpy as np
import pytest

import gpurt
from gpurt._api.transfer import download_all
from tests.support import assert_identical, random_bits

IN_PLACE = ("add", "sub", "mul", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift")


@pytest.mark.parametrize("name", [*IN_PLACE, "eq", "ne", "lt", "le", "gt", "ge", "matmul"])
def test_binary_operators(device, rng, name):
    function = getattr(operator, f"__{name}__")
    a, b = rng.integers(1, 6, (2, 3, 3), "int32")
    x, y = gpurt.asarray(a), gpurt.asarray(b)
    for operands in [(x, y), (x, b), (a, y)]:
        assert_identical(function(*operands).numpy(), function(a, b))
    if name != "matmul":
        assert_identical(function(3, y).numpy(), function(3, b))
    if update := getattr(operator, f"__i{name}__", None):
        assert update(x, y) is x
        assert_identical(x.numpy(), function(a, b))


def test_other_operators(device):
    x = gpurt.asarray([-7, 4])
    results = [-x, +x, abs(x), ~x, *divmod(x, 3), *divmod(9, x)]
    assert [y.tolist() for y in results] == [
        [7, -4], [-7, 4], [7, 4], [6, -5], [-3, 1], [2, 1], [-2, 2], [-5, 1],
    ]  # fmt: skip
    y = 14 / x
    y /= 2
    assert (y / 2).tolist() == [-0.5, 0.875]


def test_a_type_that_asks_for_it_gets_its_reflected_operator(device):
    class Other:
        __array_ufunc__ = None

        def __rmul__(self, _x):
            return "reflected"

    assert gpurt.ones(2) * Other() == "reflected"
    x = gpurt.ones((1, 2, 1, 1))
    assert isinstance(x + gpurt.Image.from_tensor(x), gpurt.Image)


def test_numbers_and_containers(device):
    x = gpurt.asarray([[1.5, 0], [-2.75, 4]])
    assert (float(x[0, 0]), int(x[1, 0]), bool(x[0, 1]), x[1:, 1].item()) == (1.5, -2, False, 4)
    assert (len(x), x.itemsize, complex(x[0, 0]), f"{x[1, 0]:.1f}") == (2, 4, 1.5, "-2.8")
    assert (4 in x, 5 in x, None in x, x in (None, "auto")) == (True, False, False, False)
    assert np.asarray(x, "float64").dtype == "float64"
    assert x.tobytes() == x.numpy().tobytes()
    one = gpurt.asarray(1, "uint8")
    assert ("ab"[one], x[one:].shape, gpurt.zeros((one, 2)).shape) == ("b", (1, 2), (1, 2))
    for refused in (hash, operator.index):
        with pytest.raises(TypeError):
            refused(x[0, 0])


METHODS = [
    ("transpose", (), {}),
    ("transpose", ((1, 2, 0),), {}),
    ("reshape", ((4, -1),), {}),
    ("swapaxes", (0, -1), {}),
    ("squeeze", (), {}),
    ("sum", (1,), {"keepdims": True}),
    ("prod", (0, "int32"), {}),
    ("mean", (2,), {}),
    ("max", ((0, 1),), {}),
    ("min", (), {"keepdims": True}),
    ("all", (0,), {}),
    ("any", (), {}),
    ("argmax", (1,), {}),
    ("argmin", (), {"keepdims": True}),
    ("argsort", (1,), {"kind": "stable"}),
    ("cumsum", (), {}),
    ("cumprod", (0,), {}),
    ("std", (1,), {"ddof": 1}),
    ("var", (), {"keepdims": True}),
    ("clip", (-1, 2), {}),
    ("round", (), {}),
    ("round", (1,), {}),
    ("take", ([2, 0], 1), {}),
    ("repeat", (2, 0), {}),
    ("diagonal", (1,), {}),
]


@pytest.mark.parametrize(("name", "args", "options"), METHODS, ids=[row[0] for row in METHODS])
def test_methods_also_serve_numpys_functions(vulkan_device, rng, name, args, options):
    host = rng.integers(-9, 9, (2, 3, 4)).astype("float32") / 4
    x, want = gpurt.asarray(host), getattr(host, name)(*args, **options)
    results = [getattr(x, name)(*args, **options)]
    if name != "diagonal":  # NumPy's function converts first.
        results.append(getattr(np, name)(x, *args, **options))
    for got in results:
        np.testing.assert_allclose(got.numpy(), want, rtol=1e-6, strict=True)


def test_methods_that_work_in_place(device):
    x = gpurt.asarray([[3, 1, 2], [9, 8, 7]])
    x[0].sort()
    x[1, ::2].fill(0)
    assert x.tolist() == [[1, 2, 3], [0, 8, 0]]
    assert [y.tolist() for y in x[1:].nonzero()] == [[0], [1]]


@pytest.mark.parametrize("dtype", ["float32", "uint8", "float16", "int64"])
def test_a_view_as_another_dtype(execute, rng, dtype):
    host = random_bits(rng, (5, 8), "int32")
    for key in [np.s_[::-2, 2:6], np.s_[1], np.s_[:0]]:
        assert_identical(execute(lambda x, k=key: x[k].view(dtype), host), host[key].view(dtype))


@pytest.mark.parametrize(
    ("host", "text"),
    [
        (np.float32([1.5, 0]), "Tensor([1.5, 0. ], dtype=float32)"),
        (np.float16(0.1), "Tensor(0.1, dtype=float16)"),
        (np.eye(2, dtype=bool), "Tensor([[ True, False],\n        [False,  True]], dtype=bool)"),
        (np.zeros(0, "int8"), "Tensor([], dtype=int8)"),
        (np.zeros((2, 0), "int8"), "Tensor([], shape=(2, 0), dtype=int8)"),
        (
            np.arange(1001),
            "Tensor([   0,    1,    2, ...,  998,  999, 1000],\n       shape=(1001,), dtype=int64)",
        ),
    ],
    ids=range(6),
)
def test_text(device, host, text):
    x = gpurt.asarray(host)
    assert (repr(x), str(x), f"{x}") == (text, str(host), str(host))


@pytest.mark.parametrize("shape", [(7, 6, 8, 9), (300, 300), (1, 2000)], ids=str)
def test_a_summary_reads_only_what_it_shows(device, spy, rng, shape):
    host = rng.standard_normal(shape, "float32")
    x, calls = gpurt.asarray(host), spy(device)
    assert str(x.T[::-1]) == str(host.T[::-1])
    (([(_, read)],),) = calls["download"]
    assert len(read) <= 4 * 8 ** len(shape)


def test_text_needs_no_values_under_compile(device):
    assert gpurt.compile(str)(gpurt.ones((2, 3))) == "Tensor(shape=(2, 3), dtype=float32)"


def test_tensors_of_any_sizes_and_strides_download_together(device, rng):
    sizes = (3, 0, 3_000_001, 1 << 20, 70, 1_048_570, 9)  # Around the slices of a transfer.
    hosts = [rng.integers(0, 99, size).astype(np.int32) for size in sizes]
    tensors = [gpurt.asarray(host) for host in hosts]
    got = download_all([*tensors, tensors[0], tensors[4][::-2]])
    for array, want in zip(got, [*hosts, hosts[0], hosts[4][::-2]], strict=True):
        np.testing.assert_array_equal(array, want, strict=True)
