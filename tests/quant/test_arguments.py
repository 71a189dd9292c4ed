"""Every function takes host data wherever it takes a tensor, as those of gpurt.nn do."""

from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt import quant
from tests.quant.products import stored
from tests.support import assert_identical

REQUANT = quant.Requant(2**30, -6)
OUTPUT = {"output_scale": 0.5, "output_zero_point": 3}
LSTM = partial(
    quant.lstm,
    input_scale=0.01,
    input_weight_scales=[0.01] * 4,
    recurrent_weight_scales=[0.01] * 4,
    output_scale=0.005,
    cell_scale=2**-11,
)
IMAGE, ROWS = (2, 3, 3, 4), (3, 4)
# Each with the shapes of its int8 operands.
CALLS = {
    "conv2d": (partial(quant.conv2d, requant=REQUANT), IMAGE, (5, 2, 2, 4)),
    "depthwise_conv2d": (partial(quant.depthwise_conv2d, requant=REQUANT), IMAGE, (1, 2, 2, 4)),
    "fully_connected": (partial(quant.fully_connected, requant=REQUANT), ROWS, (5, 4)),
    "batch_matmul": (partial(quant.batch_matmul, requant=REQUANT), ROWS, (4, 5)),
    "lstm": (LSTM, (2, 3, 4), (4, 5, 4), (4, 5, 5)),
    "add": (partial(quant.add, scales=(0.2, 0.3), **OUTPUT), ROWS, ()),
    "avg_pool2d": (partial(quant.avg_pool2d, window=2), IMAGE),
    "mean": (partial(quant.mean, input_scale=2, **OUTPUT), ROWS),
    "softmax": (partial(quant.softmax, scale=0.02), ROWS),
    "tanh": (partial(quant.tanh, scale=0.02), ROWS),
    "quantize": (partial(quant.quantize, scale=0.3, input_scale=0.2), ROWS),
    "dequantize": (partial(quant.dequantize, scale=0.3), ROWS),
}


@pytest.mark.parametrize("name", CALLS)
def test_arrays_and_lists_stand_for_tensors(vulkan_device, rng, name):
    function, *shapes = CALLS[name]
    x, *rest = (stored(rng, shape, "int8") for shape in shapes)
    want = function(*map(gpurt.asarray, (x, *rest))).numpy()
    assert_identical(function(x, *rest).numpy(), want)
    assert_identical(function(x, *(each.tolist() for each in rest)).numpy(), want)


@pytest.mark.parametrize("name", [name for name, call in CALLS.items() if len(call) > 2])
def test_an_array_joins_the_tensors_on_their_device(device, rng, monkeypatch, name):
    function, *shapes = CALLS[name]
    x, *rest = (stored(rng, shape, "int8") for shape in shapes)
    monkeypatch.setenv("GPURT_DRIVER", "vulkan")  # Under Kompute, the default is then another.
    assert function(x, *(gpurt.asarray(each, device=device) for each in rest)).device == device


def test_a_list_does_not_say_which_dtype_the_result_has(vulkan_device):
    with pytest.raises(gpurt.UnsupportedError, match="x must be int8 or int16, but is int64"):
        quant.fully_connected([[1, 2]], [[3, 4]], requant=REQUANT)


def test_parameters_may_be_tensors_or_iterators(vulkan_device):
    x, pair = gpurt.asarray([[6, -8]], "int8"), gpurt.asarray([1, 2])
    scales, unit = gpurt.asarray([0.5, 0.25]), gpurt.asarray(0.25)
    assert quant.add(x, x, scales=scales, zero_points=pair, output_scale=unit).tolist() == [
        [14, -28]
    ]
    requant = quant.Requant.from_scales(unit, scales[:1], 0.125)
    y = quant.batch_matmul(x, x, requant=requant, zero_points=iter([1, 2]), adj_y=True)
    assert y.tolist() == [[110]]
    assert quant.fully_connected(x, quant.Int4([0x9F], (1, 2)), requant=requant).tolist() == [[50]]


def test_an_lstm_without_biases(vulkan_device, rng):
    operands = [stored(rng, shape, "int8") for shape in CALLS["lstm"][1:]]
    assert_identical(LSTM(*operands).numpy(), LSTM(*operands, np.zeros((4, 5), "int32")).numpy())
