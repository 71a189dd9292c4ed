"""Operators that only move stored values."""

from typing import Any

import numpy as np

from gpurt import _api as xp
from gpurt._api.tensor import Tensor
from gpurt._core.errors import ModelError
from gpurt._tflite.definition import Call, operator, stack_axis
from gpurt._tflite.graph import Node, Value

_ANY = "(bool|float32|u?int8|int16|int32|int64)"
_SEVERAL = rf"{_ANY}( \1)* -> \1"


@operator("RESHAPE", "SQUEEZE", "EXPAND_DIMS", types=rf"{_ANY} -> \1", reads=1)
def _reshape(call: Call, x: Value) -> Tensor:
    """The file states every shape, so the operators that would compute this one are dropped."""
    if x.size != call.out.size:
        raise ModelError(f"The shape {x.shape} cannot become {call.out.shape}.")
    return call[x].reshape(-1, *call.out.shape)


@operator("TRANSPOSE", types=rf"{_ANY} int32 -> \1", constants=(1,))
def _transpose(call: Call, x: Value, order: Value) -> Tensor:
    axes = [stack_axis(call, axis, len(x.shape)) for axis in order.array.ravel().tolist()]
    return xp.permute_dims(call[x], (0, *axes))


@operator("PAD", "PADV2", types=rf"{_ANY} int(32|64)( \1)? -> \1", constants=(1, 2))
def _pad(call: Call, x: Value, widths: Value, value: Value | None = None) -> Tensor:
    if widths.shape != (len(x.shape), 2) or (value and value.size != 1):
        raise ModelError(f"Padding the shape {x.shape} takes two widths an axis, and one value.")
    fill = value.array.item() if value else call.out.zero_point
    return xp.pad(call[x], [[0, 0], *widths.array.tolist()], constant_values=fill)


def _rescaling(node: Node) -> str:
    if (activation := node.options.fused_activation_function) != "NONE":
        return f"the fused activation {activation}"
    narrow = [x for x in (*node.inputs, *node.outputs) if x and x.type in ("int8", "uint8")]
    return "inputs to rescale" if len({x.quantization for x in narrow}) > 1 else ""


@operator("CONCATENATION", types=_SEVERAL, obstacle=_rescaling)
def _concatenate(call: Call, *parts: Value) -> Tensor:
    axis = stack_axis(call, call.options.axis, len(call.out.shape))
    return xp.concat(_for_every_sample(call, parts), axis)


@operator("PACK", types=_SEVERAL)
def _pack(call: Call, *parts: Value) -> Tensor:
    axis = stack_axis(call, call.options.axis, len(call.out.shape))
    return xp.stack(_for_every_sample(call, parts), axis)


@operator("SHAPE", types=f"{_ANY} -> int(32|64)")
def _shape(call: Call, x: Value) -> Tensor:
    return xp.constant(np.array([x.shape], call.out.dtype), device=call.constants.device)


def _other_options(node: Node) -> str:
    names = "ellipsis_mask", "new_axis_mask", "offset"
    return " and ".join(name for name in names if getattr(node.options, name))


@operator(
    "STRIDED_SLICE",
    types=rf"{_ANY}( int32){{3}} -> \1",
    constants=(1, 2, 3),
    obstacle=_other_options,
)
def _strided_slice(call: Call, x: Value, *bounds: Value) -> Tensor:
    options, items = call.options, list[Any]()
    if len({each.size for each in bounds}) > 1 or not bounds[2].array.all():
        raise ModelError("A slice takes as many begins as ends and strides, and no stride of 0.")
    lists = [each.array.ravel().tolist() for each in bounds]
    for axis, (begin, end, step) in enumerate(zip(*lists, strict=True)):
        start = None if options.begin_mask >> axis & 1 else begin
        stop = None if options.end_mask >> axis & 1 else end
        shrinks = options.shrink_axis_mask >> axis & 1
        items.append((start or 0) if shrinks else slice(start, stop, step))
    return call[x][(slice(None), *items)]


def _for_every_sample(call: Call, parts: tuple[Value, ...]) -> list[Tensor]:
    count = max(len(call[x]) for x in parts)
    return [xp.broadcast_to(call[x], (count, *x.shape)) for x in parts]
