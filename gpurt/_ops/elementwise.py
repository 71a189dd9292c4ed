"""Elementwise ops. Each is a function of `shaders/lib/math`, mapped over broadcast operands."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from gpurt._core.dtypes import DType, bool_, float16, float32, int8, result_type
from gpurt._core.errors import ArgumentError
from gpurt._core.shapes import broadcast_shapes
from gpurt._core.spec import Spec, dense
from gpurt._ops.mapping import dispatch_map
from gpurt._ops.plan import Op, Operand, Plan, bits_macro, type_macro


@dataclass(frozen=True, eq=False, kw_only=True)
class Elementwise(Op):
    """Its inputs are floats of one dtype, or any mix of integers and bools."""

    kinds: str  # Those of the dtypes that it computes in, by NumPy's letters.
    least: DType | None  # What a dtype of another kind is promoted with.

    def dtype_for(self, promoted: DType) -> DType:
        """The dtype that operands are computed in."""
        dtype = promoted
        if dtype.kind not in self.kinds and self.least is not None:
            dtype = result_type(self.name, dtype, self.least)
        if dtype.kind not in self.kinds:
            advice = (
                "Use the logical functions, or convert it with astype."
                if dtype.kind == "b"
                else "Convert it to an integer dtype with astype."
            )
            raise ArgumentError(f"{self.name}: is not defined for {promoted}. {advice}")
        return dtype


@dataclass(frozen=True)
class _Function:
    name: str
    macro: str
    on_bools: str | None = None  # The macro that does its job on bools, if another.
    gives_bool: bool = False
    has_parameters: bool = False  # Inputs after the first are float32, whatever that one is.

    def infer(self, *inputs: Spec) -> Spec:
        shape = broadcast_shapes(self.name, *(spec.shape for spec in inputs))
        # The result keeps the largest input's order in memory. Among equals a permuted one wins,
        # so that a convolution's channels-last output stays so, and can take the op in.
        largest = max(inputs, key=lambda spec: (spec.size, spec.memory_order()))
        dtype = bool_ if self.gives_bool else self._dtype(*inputs)
        return dense(shape, dtype, largest.broadcast(shape).memory_order())

    def lower(self, plan: Plan, out: Operand, *inputs: Operand) -> None:
        dtype = self._dtype(*(x.spec for x in inputs))
        macro = self.on_bools if self.on_bools and dtype == bool_ else self.macro
        values = bits_macro(dtype) if macro == "WHERE" else type_macro(dtype)
        dispatch_map(plan, (macro, values), out, inputs, SIGNED=dtype.kind == "i")

    def _dtype(self, *inputs: Spec) -> DType:
        if self.has_parameters:
            return inputs[0].dtype
        return result_type(self.name, *(spec.dtype for spec in inputs))


def _define(
    kinds: str, least: DType | None, name: str, macro: str = "", **traits: Any
) -> Elementwise:
    function = _Function(name, macro or name.upper(), **traits)
    return Elementwise(name, function.infer, function.lower, kinds=kinds, least=least)


_any = partial(_define, "biuf", None)
_signed = partial(_define, "iuf", None)
_numeric = partial(_define, "iuf", int8)
_bitwise = partial(_define, "biu", None)
_shift = partial(_define, "iu", int8)
_floating = partial(_define, "f", float16)
_comparison = partial(_any, gives_bool=True)
_parametric = partial(_floating, has_parameters=True)

ADD = _any("add", on_bools="OR")
SUBTRACT = _signed("subtract", "SUB")
MULTIPLY = _any("multiply", "MUL")
DIVIDE = _define("f", float32, "divide", "DIV")
FLOOR_DIVIDE = _numeric("floor_divide", "FLOOR_DIV")
REMAINDER = _numeric("remainder")
FMOD = _numeric("fmod")
POW = _numeric("pow")
SQUARE = _numeric("square")
SQUARED_DIFFERENCE = _signed("squared_difference", "SQUDIFF")
MAXIMUM = _any("maximum", "VMAX")
MINIMUM = _any("minimum", "VMIN")
CLIP = _any("clip")
NEGATIVE = _signed("negative", "NEG")
ABS = _any("abs")
SIGN = _signed("sign")

BITWISE_INVERT = _bitwise("bitwise_invert", "NOT")
BITWISE_AND = _bitwise("bitwise_and", "AND")
BITWISE_OR = _bitwise("bitwise_or", "OR")
BITWISE_XOR = _bitwise("bitwise_xor", "XOR")
BITWISE_LEFT_SHIFT = _shift("bitwise_left_shift", "SHIFT_LEFT")
BITWISE_RIGHT_SHIFT = _shift("bitwise_right_shift", "SHIFT_RIGHT")

EQUAL = _comparison("equal")
NOT_EQUAL = _comparison("not_equal")
LESS = _comparison("less")
LESS_EQUAL = _comparison("less_equal")
WHERE = _any("where")

SQRT = _floating("sqrt")
EXP = _floating("exp")
LOG = _floating("log")

RELU = _floating("relu")
RELU6 = _floating("relu6")
SCALE = _parametric("scale")  # x * scale
SCALE_SHIFT = _parametric("scale_shift")  # x * scale + shift
