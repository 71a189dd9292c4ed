"""Elementwise ops."""

from functools import partial

from gpurt._core.dtypes import require_float
from gpurt._core.shapes import broadcast_shapes
from gpurt._core.spec import Spec, dense
from gpurt._ops.mapping import dispatch_map
from gpurt._ops.plan import Op, Operand, Plan, type_macro


def _infer(name: str, *inputs: Spec) -> Spec:
    for spec in inputs:
        require_float(name, spec.dtype)
    shape = broadcast_shapes(name, *(spec.shape for spec in inputs))
    # The result keeps the largest input's order in memory. Among equals a permuted one wins, so
    # that a convolution's channels-last output stays so, and can take the op in.
    largest = max(inputs, key=lambda spec: (spec.size, spec.memory_order()))
    return dense(shape, inputs[0].dtype, largest.broadcast(shape).memory_order())


def _lower(macro: str, plan: Plan, out: Operand, *inputs: Operand) -> None:
    dispatch_map(plan, (macro, type_macro(inputs[0].spec.dtype)), out, inputs)


def _define(name: str, macro: str) -> Op:
    return Op(name, partial(_infer, name), partial(_lower, macro))


ADD = _define("add", "ADD")
SUBTRACT = _define("subtract", "SUB")
MULTIPLY = _define("multiply", "MUL")
DIVIDE = _define("divide", "DIV")
POW = _define("pow", "POW")
MAXIMUM = _define("maximum", "VMAX")
MINIMUM = _define("minimum", "VMIN")
NEGATIVE = _define("negative", "NEG")
ABS = _define("abs", "ABS")
SQRT = _define("sqrt", "SQRT")
EXP = _define("exp", "EXP")
LOG = _define("log", "LOG")
RELU = _define("relu", "RELU")
# x * scale and x * scale + shift, with a float32 scale and shift whatever x is.
SCALE = _define("scale", "SCALE")
SCALE_SHIFT = _define("scale_shift", "SCALE_SHIFT")
