"""Arithmetic, activations, and changes of quantization."""

from math import isclose

from gpurt import _api as xp
from gpurt import quant
from gpurt._api.tensor import Tensor
from gpurt._core.errors import ModelError
from gpurt._tflite.definition import ACTIVATIONS, Call, operator, stored_range
from gpurt._tflite.graph import Value

_UNARY, _BINARY = r"(int8|int16) -> \1", r"(int8|int16) \1 -> \1"
_ARITHMETIC = {"ADD": quant.add, "SUB": quant.subtract, "MUL": quant.multiply}
_EXTREMES = {"MINIMUM": xp.minimum, "MAXIMUM": xp.maximum}
_SIGMOIDS = {"LOGISTIC": quant.logistic, "TANH": quant.tanh}
# The scale and zero point of the output, by the types of the input and the output.
_FIXED = {
    ("int8", "int8"): (2**-8, -128),
    ("int8", "int16"): (2**-16, -32768),
    ("int16", "int16"): (2**-15, 0),
}


@operator(*_ARITHMETIC, types=_BINARY)
def _arithmetic(call: Call, a: Value, b: Value) -> Tensor:
    return _ARITHMETIC[call.node.operator](
        *call.aligned(a, b),
        scales=(a.scale, b.scale),
        zero_points=(a.zero_point, b.zero_point),
        output_scale=call.out.scale,
        output_zero_point=call.out.zero_point,
        clamp=call.clamp(),
    )


@operator(*_EXTREMES, types=r"(int8|int16|int32|int64) \1 -> \1")
def _extreme(call: Call, a: Value, b: Value) -> Tensor:
    return _EXTREMES[call.node.operator](*call.aligned(a, b))


@operator("RELU", types=_UNARY)
def _relu(call: Call, x: Value) -> Tensor:
    y = call[x] if x.quantization == call.out.quantization else _quantize(call, x)
    return xp.clip(y, *stored_range(call.out, *ACTIVATIONS["RELU"]))


@operator("RELU6", types=_UNARY)
def _relu6(call: Call, x: Value) -> Tensor:
    """tflite-micro does not rescale this one."""
    return xp.clip(call[x], *stored_range(x, *ACTIVATIONS["RELU6"]))


@operator("SOFTMAX", types=f"{_UNARY}|int8 -> int16")
def _softmax(call: Call, x: Value) -> Tensor:
    if not x.shape:
        raise ModelError(f"The tensor {x.name!r} needs an axis, but is a scalar.")
    _require_quantization(call.out, *_FIXED[x.type, call.out.type])
    return quant.softmax(call[x], scale=x.scale, beta=call.options.beta, dtype=call.out.dtype)


@operator(*_SIGMOIDS, types=_UNARY)
def _sigmoid(call: Call, x: Value) -> Tensor:
    name = call.node.operator
    fixed = (2**-7, 0) if (name, x.type) == ("TANH", "int8") else _FIXED[x.type, x.type]
    _require_quantization(call.out, *fixed)
    return _SIGMOIDS[name](call[x], scale=x.scale, zero_point=x.zero_point)


@operator(
    "QUANTIZE", types="float32 -> (u?int8|int16)|(u?int8|int16|int32) -> (u?int8|int16|int32)"
)
def _quantize(call: Call, x: Value) -> Tensor:
    out = call.out
    if x.type == "float32":
        return quant.quantize(call[x], out.scale, out.zero_point, out.dtype)
    return quant.quantize(
        call[x],
        out.scale,
        out.zero_point,
        out.dtype,
        input_scale=x.scale,
        input_zero_point=x.zero_point,
    )


@operator("DEQUANTIZE", types="(u?int8|int16) -> float32")
def _dequantize(call: Call, x: Value) -> Tensor:
    return quant.dequantize(call[x], x.scale, x.zero_point)


def _require_quantization(y: Value, scale: float, zero_point: int) -> None:
    if y.zero_point != zero_point or not isclose(y.scale, scale, rel_tol=1e-3):
        raise ModelError(
            f"The output {y.name!r} must have the scale 1/{1 / scale:.0f} and the zero point "
            f"{zero_point}, but has {y.scale:g} and {y.zero_point}."
        )
