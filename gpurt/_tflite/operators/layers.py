"""Convolutions, products, pooling and means."""

from typing import Any

from gpurt import quant
from gpurt._api.tensor import Tensor
from gpurt._core.errors import ModelError
from gpurt._core.spec import Shape
from gpurt._tflite.definition import (
    Call,
    operator,
    plain_activation,
    require_rank,
    stack_axis,
    unmerged,
)
from gpurt._tflite.graph import Node, Options, Value

_WEIGHTED = "int8 int[48]( int32)? -> int8|int16 int[48]( int32| int64)? -> int16"
_POOLS = {"AVERAGE_POOL_2D": quant.avg_pool2d, "MAX_POOL_2D": quant.max_pool2d}


@operator("CONV_2D", types=_WEIGHTED, constants=(1, 2))
def _conv(call: Call, x: Value, w: Value, bias: Value | None = None) -> Tensor:
    images = call.merged(x, 4)
    y = quant.conv2d(images, **_window(call, x, w), **_weighted(call, x, w, bias, 0))
    return unmerged(y, x.shape[0])


@operator(
    "DEPTHWISE_CONV_2D",
    types="int8 int[48]( int32)? -> int8|int16 int[48]( int64)? -> int16",
    constants=(1, 2),
)
def _depthwise(call: Call, x: Value, w: Value, bias: Value | None = None) -> Tensor:
    images, window = call.merged(x, 4), _window(call, x, w)
    multiplier = call.options.depth_multiplier
    if multiplier and x.shape[3] * multiplier != w.shape[3]:
        raise ModelError(
            f"The depth multiplier {multiplier} does not turn {x.shape[3]} channels into the "
            f"weights' {w.shape[3]}."
        )
    y = quant.depthwise_conv2d(images, **window, **_weighted(call, x, w, bias, 3))
    return unmerged(y, x.shape[0])


def _shuffled(node: Node) -> str:
    order = node.options.weights_format
    return plain_activation(node) if order == "DEFAULT" else f"the weights format {order}"


@operator("FULLY_CONNECTED", types=_WEIGHTED, constants=(1, 2), obstacle=_shuffled)
def _fully_connected(call: Call, x: Value, w: Value, bias: Value | None = None) -> Tensor:
    """`x` is cut into rows as long as the weights'. The output's shape tells `keep_num_dims`."""
    require_rank(w, 2)
    stack = call[x]
    rows = stack.reshape(len(stack), -1, w.shape[1])
    y = quant.fully_connected(rows, **_weighted(call, x, w, bias, 0))
    return y.reshape(len(stack), *call.out.shape[:-1], w.shape[0])


@operator("BATCH_MATMUL", types=r"(int8|int16) \1 -> \1")
def _batch_matmul(call: Call, a: Value, b: Value) -> Tensor:
    if min(len(a.shape), len(b.shape)) < 2:
        raise ModelError(f"The operands must be matrices, but have shapes {a.shape} and {b.shape}.")
    return quant.batch_matmul(
        *call.aligned(a, b),
        requant=_requant(call, a, b.scale, is_wide=a.type == "int16"),
        zero_points=(a.zero_point, b.zero_point),
        adj_x=call.options.adj_x,
        adj_y=call.options.adj_y,
    )


@operator(*_POOLS, types=r"(int8|int16) -> \1")
def _pool(call: Call, x: Value) -> Tensor:
    images, options = call.merged(x, 4), call.options
    asked = options.filter_height, options.filter_width
    window, pads = [], []
    for size, taps, ends in zip(x.shape[1:3], asked, _pads(options, x.shape, asked), strict=True):
        # Every window has the whole input by then. More padding would only take the device's time.
        pads.append(kept := (min(ends[0], size - 1), min(ends[1], size - 1)))
        window.append(taps - sum(ends) + sum(kept))
    y = _POOLS[call.node.operator](images, window, _stride(options), pads, call.clamp())
    return unmerged(y, x.shape[0])


@operator("MEAN", types=r"(int8|int16) int32 -> \1", constants=(1,))
def _mean(call: Call, x: Value, axes: Value) -> Tensor:
    return quant.mean(
        call[x],
        tuple({stack_axis(call, axis, len(x.shape)) for axis in axes.array.ravel().tolist()}),
        input_scale=x.scale,
        input_zero_point=x.zero_point,
        output_scale=call.out.scale,
        output_zero_point=call.out.zero_point,
        keepdims=call.options.keep_dims,
    )


def _weighted(call: Call, x: Value, w: Value, bias: Value | None, axis: int) -> dict[str, Any]:
    """`axis` is where `w` has its output channels."""
    if len(w.scales) > 1 and w.channel_axis != axis:
        raise ModelError(
            f"The scales of {w.name!r} must be along axis {axis}, not {w.channel_axis}."
        )
    sums = bias.type if bias else call.options.quantized_bias_type.lower()
    scales = w.scales if len(w.scales) > 1 else w.scale
    return {
        "w": call.constants.weights(w),
        "bias": bias and call.constants.tensor(bias).reshape(-1),
        "requant": _requant(call, x, scales, is_wide=x.type == "int16" and sums != "int32"),
        "input_zero_point": x.zero_point,
    }


def _requant(call: Call, x: Value, weight_scales: Any, *, is_wide: bool) -> quant.Requant:
    out = call.out
    requant = quant.Requant.from_scales(
        x.scale,
        weight_scales,
        out.scale,
        out.zero_point,
        call.clamp(),
        "reduced64" if is_wide else "double32",
    )
    return call.constants.requant(requant)


def _window(call: Call, x: Value, w: Value) -> dict[str, Any]:
    require_rank(w, 4)
    options = call.options
    dilation = options.dilation_h_factor, options.dilation_w_factor
    reach = tuple((taps - 1) * gap + 1 for taps, gap in zip(w.shape[1:3], dilation, strict=True))
    return {
        "stride": _stride(options),
        "dilation": dilation,
        "pads": _pads(options, x.shape, reach),
    }


def _stride(options: Options) -> tuple[int, int]:
    stride = options.stride_h, options.stride_w
    if min(stride) < 1:
        raise ModelError(f"The strides must be at least 1, but are {stride}.")
    return stride


def _pads(options: Options, shape: Shape, reach: Shape) -> Any:
    """SAME gives ceil(size / stride) outputs, with the odd cell of padding at the end."""
    if options.padding == "VALID":
        return (0, 0), (0, 0)
    if options.padding != "SAME":
        raise ModelError(f"The padding must be SAME or VALID, but is {options.padding}.")
    totals = (
        max(cells - (size % step or step), 0)
        for size, cells, step in zip(shape[1:3], reach, _stride(options), strict=True)
    )
    return tuple((total // 2, total - total // 2) for total in totals)
