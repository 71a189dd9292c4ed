"""Two devices, which here are one under each driver: moving between them, and never mixing."""

import copy
import operator
import pickle

import numpy as np
import pytest

import gpurt
from gpurt import ArgumentError, Image, nn, quant
from gpurt._drivers.registry import DRIVER_NAMES
from tests.onnx.support import one_node
from tests.support import STORED, assert_identical, random_bits, unavailable


def opened(driver):
    try:
        return gpurt.device(driver=driver)
    except gpurt.DeviceError as error:
        unavailable(f"the {driver} driver cannot open: {error}")


@pytest.fixture
def other(device):
    return opened(*set(DRIVER_NAMES) - {device.driver})


@pytest.mark.parametrize("dtype", STORED)
def test_any_view_moves_bit_for_bit(device, other, rng, dtype):
    host = random_bits(rng, (3, 5), dtype)
    x = gpurt.asarray(host)
    for key in (..., (slice(None, None, -2), slice(1, None)), (1, 2, ...), slice(0)):
        moved = x[key].T.to_device(other)
        assert moved.device is other
        assert_identical(moved.numpy(), host[key].T)
    assert x.to_device(device) is x


def test_every_way_to_name_a_device_moves(other):
    x = gpurt.broadcast_to(gpurt.arange(3), (2, 3))
    for moved in (
        x.to_device(other),
        gpurt.asarray(x, device=other),
        gpurt.asarray([x[0], x[1].to_device(other)], device=other),
        x.astype("float16", device=other),
        gpurt.from_dlpack(x, device=other),
    ):
        moved[0] += 1
        assert (moved.device, moved.tolist()) == (other, [[1, 2, 3], [0, 1, 2]])


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32"])
def test_images_move(device, other, rng, dtype):
    host = rng.integers(-99, 99, (2, 5, 3, 3)).astype(dtype)
    image = Image.from_tensor(host)
    moved = image.to_device(other)
    assert (type(moved), moved.device) == (Image, other)
    assert_identical(moved.numpy(), host)
    assert image.to_device(device) is image


def test_a_constant_stays_one(other):
    w = gpurt.constant([1.0, 2.0])
    for twin in (w.to_device(other), pickle.loads(pickle.dumps(w)), copy.deepcopy(w)):
        assert twin.tolist() == [1, 2]
        with pytest.raises(ArgumentError, match="constant"):
            twin[0] = 0


def test_a_compiled_function_serves_each_device_and_moves_only_constants(device, other):
    w = gpurt.constant([1.0, 2.0])
    scaled = gpurt.compile(lambda x: x.to_device(x.device) * w.to_device(x.device))
    for where in (device, other, device):
        y = scaled(gpurt.full(2, 3.0, device=where))
        assert (y.device, y.tolist()) == (where, [3, 6])
    for x in (gpurt.ones(2), Image.zeros((1, 1, 1, 1))):
        with pytest.raises(ArgumentError, match="Call to_device outside"):
            gpurt.compile(lambda x: x.to_device(other))(x)


def test_a_device_pickles_and_copies_as_itself(other):
    assert pickle.loads(pickle.dumps(other)) is copy.deepcopy(other) is copy.copy(other) is other


def test_a_pickle_loads_on_the_default_device_and_a_deep_copy_stays(device, other):
    for x in (gpurt.ones(3, device=other)[::2], Image.full((1, 3, 2, 2), 1.0, device=other)):
        loaded, twin = pickle.loads(pickle.dumps(x)), copy.deepcopy(x)
        assert (loaded.device, twin.device) == (device, other)
        assert loaded.numpy().tolist() == twin.numpy().tolist() == x.numpy().tolist()


def test_pickles_name_only_what_is_public(device):
    things = device, gpurt.ones(1), gpurt.constant(1), Image.zeros((1, 1, 1, 1))
    assert b"._" not in pickle.dumps((*things, REQUANT, quant.Int4([0], (2,)))).replace(
        b"numpy._", b""
    )


REQUANT = quant.Requant(2**30, 0)
SCALES = {"scales": (1, 1), "output_scale": 1}
COPY = """#version 450
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
void main() { y[0] = x[0]; }"""
V, M, MAP, KERNEL = "float32 2", "float32 2 2", "float32 1 2 2 2", "float32 2 2 1 1"
INDEX, INDICES, MASK, BYTES, BIAS = "int32 2", "int32 2 2", "bool 2", "int8 2 2", "int32 2"


def constant_key(x, key):
    key = gpurt.constant(key)
    return gpurt.compile(lambda x: x[key])(x)


def session(*feeds):
    model, _ = one_node("Add", [np.ones(2, "float32")] * 2)
    return gpurt.InferenceSession(model).run(None, dict(zip(("x0", "x1"), feeds, strict=True)))


# A function, and the dtype and shape of each tensor that it takes. These take host data for any.
JOINS = [
    *((f, V, V) for f in (operator.add, operator.lt, operator.matmul, divmod)),
    *((f, V, V) for f in (gpurt.logical_or, gpurt.fmax, gpurt.isclose, gpurt.array_equal)),
    *((f, V, V) for f in (gpurt.dot, gpurt.outer, gpurt.kron, gpurt.vecdot, gpurt.append)),
    *((f, V, V) for f in (gpurt.isin, gpurt.searchsorted)),
    (lambda a, b: gpurt.array_equal(a, b, equal_nan=True), V, V),
    *((f, M, M) for f in (gpurt.tensordot, nn.cosine_similarity)),
    (operator.eq, "int8 2", "uint64 2"),
    (operator.add, "int8 2", "float16 2"),
    (operator.add, "float32 0", "float32 0"),
    (gpurt.cross, "float32 3", "float32 3"),
    (gpurt.where, MASK, V, V),
    (gpurt.clip, V, V, V),
    (lambda *xs: gpurt.concat(xs), V, V),
    (lambda *xs: gpurt.stack(xs), V, V),
    (lambda *xs: gpurt.asarray(xs), V, V),
    (lambda a, b: gpurt.asarray([[a], [b]]), V, V),
    (lambda *xs: gpurt.einsum("i,i,i", *xs), V, V, V),
    (lambda x, w: gpurt.average(x, weights=w), V, V),
    (lambda x, first: gpurt.diff(x, prepend=first), V, V),
    (gpurt.bincount, INDEX, V),
    (gpurt.repeat, V, INDEX),
    (gpurt.repeat, V, "int32"),
    (lambda x, i: gpurt.take(x, i, mode="wrap"), V, INDEX),
    (gpurt.take_along_axis, M, INDICES),
    (lambda x, order: gpurt.searchsorted(x, 1, sorter=order), V, INDEX),
    (nn.prelu, MAP, V),
    (nn.linear, M, M, V),
    (nn.conv2d, MAP, KERNEL, V),
    (nn.conv_transpose2d, MAP, KERNEL, V),
    (nn.batch_norm, MAP, V, V, V, V),
    (lambda x, w, b: nn.layer_norm(x, 2, w, b), M, V, V),
    (lambda x, w, b: nn.group_norm(x, 1, w, b), MAP, V, V),
    (nn.grid_sample, MAP, MAP),
    (nn.scaled_dot_product_attention, M, M, M, MASK),
    (lambda a, b: quant.add(a, b, **SCALES), BYTES, BYTES),
    (lambda *xs: quant.fully_connected(*xs, requant=REQUANT), BYTES, BYTES, BIAS),
    (lambda *xs: quant.batch_matmul(*xs, requant=REQUANT), BYTES, BYTES),
    (lambda *xs: quant.conv2d(*xs, requant=REQUANT), "int8 1 1 1 2", "int8 2 1 1 2", BIAS),
    (lambda *xs: quant.depthwise_conv2d(*xs, requant=REQUANT), *["int8 1 1 1 2"] * 2, BIAS),
    (gpurt.compile(lambda a, b: (a + 1, b + 1)), V, V),
]
MIXES = [
    *JOINS,
    *((f, M, M) for f in (operator.iadd, operator.imatmul)),
    *((f, V, V) for f in (gpurt.meshgrid, gpurt.broadcast_arrays)),
    (lambda a, b: a + [b, b], V, V),  # noqa: RUF005
    (gpurt.Tensor.fill, V, "float32"),
    *((f, V, key) for f in (operator.getitem, constant_key) for key in (INDEX, MASK, "int32")),
    (operator.setitem, V, INDEX, V),
    (operator.setitem, V, MASK, "float32"),
    (lambda x, i, j: x[i, j], M, INDEX, INDEX),
    (lambda x, i, v: gpurt.put_along_axis(x, i, v, 0), M, INDICES, M),
    (lambda x, i, v: gpurt.scatter(x, 0, i, v, reduce="add"), M, INDICES, M),
    (lambda x, i, v: gpurt.index_put(x, (i,), v), V, INDEX, V),
    (nn.embedding, INDEX, M),
    (lambda a, b: Image.from_tensor(a) + Image.from_tensor(b), MAP, MAP),
    (lambda a, b: Image.from_tensor(a) @ b, MAP, M),
    (lambda a, b: Image.from_tensor(a).fill(b), MAP, V),
    (lambda *xs: Image.concat(map(Image.from_tensor, xs)), MAP, MAP),
    (lambda x, w: nn.conv2d(Image.from_tensor(x), w), MAP, KERNEL),
    (lambda x, y: gpurt.Kernel(COPY)(x, y, grid=1), V, V),
    (lambda a, b: gpurt.compile(lambda a: a + b)(a), V, V),
    (lambda a, b: gpurt.compile(lambda a: (a + 1, b + 1))(a), V, V),
    (session, V, V),
]


def ones(kind):
    dtype, *shape = kind.split()
    return np.ones(tuple(map(int, shape)), dtype)


@pytest.mark.parametrize("mix", MIXES, ids=lambda mix: mix[0].__name__)
def test_one_tensor_on_another_device_is_an_error_that_names_the_way_out(vulkan_device, mix):
    function, *kinds = mix
    other = opened("kompute")
    for stranger in range(len(kinds)):
        tensors = [
            gpurt.asarray(ones(kind), device=other if at == stranger else None)
            for at, kind in enumerate(kinds)
        ]
        with pytest.raises(ArgumentError, match=r"one device.*to_device") as raised:
            function(*tensors)
        assert "kompute" in str(raised.value)
        assert "vulkan" in str(raised.value)


@pytest.mark.sampled(every=4)
@pytest.mark.parametrize("mix", JOINS, ids=lambda mix: mix[0].__name__)
def test_host_data_joins_the_one_tensor_on_its_device(vulkan_device, mix):
    function, *kinds = mix
    other = opened("kompute")
    for at in range(len(kinds)):
        operands = [*map(ones, kinds)]
        operands[at] = gpurt.asarray(operands[at], device=other)
        results = function(*operands)
        for y in results if isinstance(results, tuple) else [results]:
            assert type(y) is bool or y.device is other
