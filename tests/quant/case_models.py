"""Runs an example of a quantized case in tflite-micro, as a model of one operator."""

import numpy as np

from tests.tflite import oracle
from tests.tflite.oracle import Operator, Tensor, constant


def in_micro(example):
    plan, requant, options = example.plan, example.requant, example.options
    shapes = [x.shape for x in (*example.inputs, example.expected())]
    scales = [options.get("input_scale", 1), 1, options.get("output_scale", 1)]
    if requant:
        scales = requant[:3]
    zero_points = [plan.options["value"]] * 2 if plan.op == "pad" else plan.zero_points
    *inputs, output = (
        Tensor(shapes[at], plan.dtype, scales[at], zero_points[at])
        for at in (*range(len(example.inputs)), -1)
    )
    model = oracle.build(OPERATORS[plan.op](example, *inputs, output))
    (result,) = oracle.run(model, *example.inputs)
    return np.clip(result, *plan.clamp)  # A model cannot state any clamp it likes.


def weight_and_bias(example):
    (w, *bias), (scale, weight_scale) = example.weights, example.requant[:2]
    weight = constant(w, weight_scale, int4=example.plan.int4)
    return weight, constant(*bias, scale * weight_scale) if bias else None


def window(options):
    (high, wide), padding = options["stride"], "SAME" if np.any(options["pads"]) else "VALID"
    return {"stride_h": high, "stride_w": wide, "padding": padding}


def conv2d(example, x, y):
    high, wide = example.options["dilation"]
    weight, bias = weight_and_bias(example)
    return Operator(
        "CONV_2D",
        [x, weight, bias] if bias else [x, weight],
        y,
        **window(example.options),
        dilation_h_factor=high,
        dilation_w_factor=wide,
        quantized_bias_type=example.plan.bias_dtype.upper(),
    )


def fully_connected(example, x, y):
    return Operator("FULLY_CONNECTED", [x, *weight_and_bias(example)], y)


def batch_matmul(example, a, b, y):
    return Operator("BATCH_MATMUL", [a, b], y, **example.plan.options)


def lstm(example, x, y):
    options = example.options
    own, recurrent = options["input_weight_scales"], options["recurrent_weight_scales"]
    scales = own, recurrent, np.multiply(own, x.scale)
    gates = [list(map(constant, *each)) for each in zip(example.weights, scales, strict=True)]
    cell_scale, time_major = options["cell_scale"], options["time_major"]
    clip = options["cell_clip"] * cell_scale
    return oracle.lstm(x, *gates, y, cell_scale, cell_clip=clip, time_major=time_major)


def pool(name):
    def operator(example, x, y):
        high, wide = example.options["window"]
        return Operator(
            name, [x], y, **window(example.options), filter_height=high, filter_width=wide
        )

    return operator


def plain(name):
    def operator(example, *tensors):
        *inputs, y = tensors
        options = example.plan.options
        extra = [constant(np.int32(options[key])) for key in ("pads", "perm") if key in options]
        return Operator(name, inputs + extra, y)

    return operator


OPERATORS = {
    **{each.__name__: each for each in (conv2d, fully_connected, batch_matmul, lstm)},
    "avg_pool2d": pool("AVERAGE_POOL_2D"),
    "max_pool2d": pool("MAX_POOL_2D"),
    **{op: plain(op.upper()) for op in ("pad", "transpose", "minimum", "maximum")},
}
