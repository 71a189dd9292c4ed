"""Small models of every operator, and damage to their graphs."""

import numpy as np

from tests.onnx.mutations import FLOATS, NUMBERS
from tests.tflite import oracle
from tests.tflite.oracle import Operator, Tensor, constant
from tests.tflite.support import activation, indices, layer, like, recurrent

IMAGE = 1, 4, 4, 3
_INT32 = [number for number in NUMBERS if -(2**31) <= number < 2**31]
_TYPES = (
    "int8",
    "uint8",
    "int16",
    "int32",
    "int64",
    "int4",
    "float32",
    "bool",
    "string",
    "float16",
)


def operators():
    """Each call makes them anew, and the same."""
    rng = np.random.default_rng(0)
    x, other, y = (activation(rng, IMAGE) for _ in range(3))
    pool = {"stride_h": 2, "stride_w": 2, "filter_height": 2, "filter_width": 2}
    window = {"stride_h": 1, "dilation_w_factor": 1, "padding": "SAME"}
    share = Tensor(IMAGE, "int8", 2**-8, -128)
    slicing = [indices(0, 1), indices(1, 3), indices(1, 1)]
    return [
        layer(rng, "CONV_2D", IMAGE, (3, 3, 3, 3), IMAGE, **window),
        layer(rng, "DEPTHWISE_CONV_2D", IMAGE, (1, 3, 3, 3), IMAGE, depth_multiplier=1, **window),
        layer(rng, "FULLY_CONNECTED", (1, 6), (4, 6), (1, 4), int4=True, weights_format=0),
        recurrent(rng, (1, 2, 4), cell_clip=1.0, time_major=False),
        Operator("BATCH_MATMUL", [x, other], like(y, (1, 4, 4, 4)), adj_x=False, adj_y=True),
        Operator("AVERAGE_POOL_2D", [x], like(x, (1, 2, 2, 3)), **pool),
        Operator("MAX_POOL_2D", [x], like(x, (1, 2, 2, 3)), **pool),
        Operator("MEAN", [x, indices(1, 2)], like(y, (1, 3)), keep_dims=False),
        Operator("ADD", [x, other], y, fused_activation_function="RELU6"),
        Operator("MUL", [x, constant(np.int8([1, 2, 3]), 0.5)], y),
        Operator("MAXIMUM", [x, like(x)], like(x)),
        Operator("RELU", [x], y),
        Operator("RELU6", [x], like(x)),
        Operator("SOFTMAX", [x], share, beta=1.0),
        Operator("LOGISTIC", [x], share),
        Operator("QUANTIZE", [Tensor(IMAGE, "float32")], y),
        Operator("DEQUANTIZE", [x], Tensor(IMAGE, "float32")),
        Operator("RESHAPE", [x, indices(1, 48)], like(x, (1, 48))),
        Operator("TRANSPOSE", [x, indices(0, 3, 1, 2)], like(x, (1, 3, 4, 4))),
        Operator("PAD", [x, indices([0, 0], [1, 1], [0, 0], [0, 1])], like(x, (1, 6, 4, 4))),
        Operator("CONCATENATION", [x, like(x)], like(x, (1, 8, 4, 3)), axis=1),
        Operator("PACK", [x, like(x)], like(x, (1, 2, 4, 4, 3)), axis=1),
        Operator("SHAPE", [x], Tensor((4,), "int32")),
        Operator("STRIDED_SLICE", [x, *slicing], like(x, (1, 2, 4, 3)), shrink_axis_mask=0),
    ]


def damaged_graph(choose):
    op = choose(operators())
    for _ in range(choose((1, 1, 2, 3))):
        _damage(op, choose)
    return oracle.build(op)


def _damage(op, choose):
    tensors = [x for x in (*op.inputs, *op.outputs) if x] or [Tensor(())]
    x = choose(tensors)
    match choose(("size", "size", "sizes", "type", "scale", "zero", "data", "edge", "option")):
        case "size":
            x.shape = _edited(x.shape, _INT32, choose)
            if x.data is not None and 0 <= min(x.shape, default=0) <= max(x.shape, default=0) < 9:
                x.data = np.resize(x.data, x.shape)
        case "sizes":  # Alike in all that had it, so that the shapes still fit each other.
            old, new = choose((*x.shape, 1)), choose(_INT32)
            for each in (each for each in tensors if each.data is None):
                each.shape = tuple(new if size == old else size for size in each.shape)
        case "type":
            dtype = choose(_TYPES)
            for each in choose(([x], [each for each in tensors if each.data is None])):
                each.dtype = dtype
        case "scale":
            x.scale, x.axis = choose((None, [], *FLOATS, [0.5] * 3)), choose((0, 3, -1, -9, 9))
        case "zero":
            x.zero_point = choose(NUMBERS)
        case "data" if x.data is not None and x.data.size:
            x.data.flat[choose(range(x.data.size))] = np.array(choose(NUMBERS)).astype(x.data.dtype)
        case "data":
            x.is_variable = not x.is_variable
        case "edge" if choose((True, True, False)):
            op.inputs = _edited(op.inputs, (None, x), choose)
        case "edge":
            op.outputs = _edited(op.outputs, (x,), choose)
        case "option" if op.options:
            name = choose([*op.options])
            kinds = {float: FLOATS, bool: (True, False), str: range(-1, 8)}
            is_byte = name in ("padding", "weights_format", "fused_activation_function")
            op.options[name] = choose(kinds.get(str if is_byte else type(op.options[name]), _INT32))


def _edited(items, values, choose):
    at = choose(range(len(items) + 1))
    return (*items[:at], *[choose(values)] * choose((1, 1, 0)), *items[at + choose((1, 1, 0)) :])
