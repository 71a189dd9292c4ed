"""Elementwise functions of stored integers: the host's side of `quant/map.comp`."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from gpurt._core.dtypes import DType
from gpurt._core.shapes import broadcast_shapes
from gpurt._core.spec import Spec
from gpurt._ops.mapping import dispatch_quads, lined_up, result_spec
from gpurt._ops.plan import Op, Operand, Plan, type_macro

# The bits by which a sum's terms are shifted up before they are scaled, by their size in bytes.
HEADROOM = {1: 20, 2: 15}  # As in the shader.


class Scaling(NamedTuple):
    """An input's zero point is subtracted before its factor; the output's is added after."""

    zero_point: int
    multiplier: int = 0
    shift: int = 0


def _infer(name: str, *inputs: Spec, dtype: DType | None = None, **_options: Any) -> Spec:
    shape = broadcast_shapes(name, *(spec.shape for spec in inputs))
    return result_spec(shape, inputs[0].dtype if dtype is None else dtype, inputs)


def _dispatch(
    plan: Plan,
    macros: Sequence[str | None],
    out: Operand,
    inputs: Sequence[Operand],
    *tables: Operand,
    **push: Any,
) -> None:
    operands = (out, *inputs, *tables)
    dispatch_quads(plan, "quant/map.comp", macros, operands, lined_up(out, inputs), {}, push)


def _lower_rescaling(
    macro: str,
    plan: Plan,
    out: Operand,
    *inputs: Operand,
    scalings: tuple[Scaling, ...],
    clamp: tuple[int, int],
    **_dtype: DType,
) -> None:
    """`scalings` are the output's, and then the inputs'."""
    zero_points, multipliers, shifts = zip(*scalings, strict=True)
    _dispatch(
        plan,
        (macro,),
        out,
        inputs,
        zero_points=zero_points,
        multipliers=multipliers,
        shifts=int.from_bytes([shift % 256 for shift in shifts], "little"),
        low=max(clamp[0] - zero_points[0], -(2**31)),
        high=min(clamp[1] - zero_points[0], 2**31 - 1),
    )


def _rescaling(name: str, macro: str) -> Op:
    return Op(name, partial(_infer, name), partial(_lower_rescaling, macro))


ADD = _rescaling("quant.add", "ADD")
SUBTRACT = _rescaling("quant.subtract", "SUB")
MULTIPLY = _rescaling("quant.multiply", "MUL")
REQUANTIZE = _rescaling("quant.quantize", "REQUANTIZE")
MEAN = _rescaling("quant.mean", "REQUANTIZE")  # Of its int32 sums.


def _lower_gate(macro: str, plan: Plan, out: Operand, x: Operand, **factor: int) -> None:
    """`multiplier` and `right_shift` take an int16 to the units of `lib/quantized_gates.glsl`."""
    _dispatch(plan, (macro,), out, (x,), **factor)


LOGISTIC = Op("quant.logistic", partial(_infer, "quant.logistic"), partial(_lower_gate, "SIGMOID"))
TANH = Op("quant.tanh", partial(_infer, "quant.tanh"), partial(_lower_gate, "TANH"))


def _infer_lookup(x: Spec, table: Spec) -> Spec:
    return result_spec(x.shape, table.dtype, (x,))


def _lower_lookup(plan: Plan, out: Operand, x: Operand, table: Operand) -> None:
    """`table` fills its storage, with an entry for each int8 from -128 on."""
    _dispatch(plan, ("LOOKUP",), out, (x,), table)


LOOKUP = Op("quant.lookup", _infer_lookup, _lower_lookup)


def _lower_quantize(
    plan: Plan,
    out: Operand,
    *inputs: Operand,
    dtype: DType,
    clamp: tuple[int, int],
    ties_to_even: bool,
) -> None:
    """`clamp(round(x / scale) + zero_point)`, by ONNX's rules or else by TFLite's.

    The inputs broadcast, and the first two are floats of one dtype. The clamp less a zero point
    must fit in int32.
    """
    macros = (
        "QUANTIZE",
        "TIES_TO_EVEN" if ties_to_even else None,
        type_macro(inputs[0].spec.dtype),
    )
    _dispatch(plan, macros, out, inputs, low=clamp[0], high=clamp[1])


QUANTIZE = Op("quant.quantize", partial(_infer, "quant.quantize"), _lower_quantize)


def _lower_quantize_sums(
    plan: Plan, out: Operand, *inputs: Operand, dtype: DType, clamp: tuple[int, int]
) -> None:
    """`clamp(round(sums * factor) + zero_point)`, in float32 and with ties to even."""
    _dispatch(plan, ("QUANTIZE_SUMS",), out, inputs, low=clamp[0], high=clamp[1])


QUANTIZE_SUMS = Op("quant.quantize", partial(_infer, "quant.quantize"), _lower_quantize_sums)


def _lower_quotient(plan: Plan, out: Operand, *inputs: Operand) -> None:
    """Of float32 scales, whose last bit decides how values round. `divide` may miss it."""
    _dispatch(plan, ("QUOTIENT",), out, inputs)


QUOTIENT = Op("quant.quotient", partial(_infer, "quant.quotient"), _lower_quotient)


def _infer_dequantize(x: Spec, scale: Spec, zero_point: Spec) -> Spec:
    return _infer("quant.dequantize", x, scale, zero_point, dtype=scale.dtype)


def _lower_dequantize(plan: Plan, out: Operand, *inputs: Operand) -> None:
    _dispatch(plan, ("DEQUANTIZE", type_macro(out.spec.dtype)), out, inputs)


DEQUANTIZE = Op("quant.dequantize", _infer_dequantize, _lower_dequantize)
