"""Elementwise ops. Each is a function of `shaders/lib/math`, mapped over broadcast operands."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from gpurt._core.dtypes import DType, bool_, float16, float32, int8, result_type
from gpurt._core.errors import ArgumentError
from gpurt._core.shapes import broadcast_shapes
from gpurt._core.spec import Spec, dense
from gpurt._ops.feature_map import CHANNELS_LAST, as_image, as_tensor, convert_into, storage_macro
from gpurt._ops.image_conversion import checked_image
from gpurt._ops.mapping import dispatch_map, result_spec
from gpurt._ops.plan import Op, Operand, Plan, bits_macro, type_macro


@dataclass(frozen=True)
class _Function:
    name: str
    macro: str | None
    on_bools: str | None = None  # The macro that does its job on bools, if another.
    rounds: bool = False  # It copies whatever is not a float.
    swaps: bool = False  # The macro takes the inputs in reverse.
    gives_bool: bool = False
    scales: bool = False  # Inputs after the first are float32, whatever that one is.

    def infer(self, *inputs: Spec, **_parameters: float) -> Spec:
        shape = broadcast_shapes(self.name, *(spec.shape for spec in inputs))
        dtype = bool_ if self.gives_bool else self._dtype(*inputs)
        if any(spec.is_image for spec in inputs):
            return checked_image(self.name, shape, dtype)
        return result_spec(shape, dtype, inputs)

    def lower(self, plan: Plan, out: Operand, *inputs: Operand, **parameters: float) -> None:
        macro, dtype = self.resolved(*(x.spec for x in inputs))
        if out.spec.is_image and dtype.kind != "f":  # No variant takes these.
            result = plan.temporary(dense(out.spec.shape, dtype, CHANNELS_LAST))
            self.lower(plan, result, *(as_tensor(plan, x) for x in inputs))
            convert_into(plan, out, result)
            return
        if out.spec.is_image:
            inputs = tuple(as_image(plan, x) for x in inputs)
        storage = storage_macro(plan.caps, out.spec)
        values = (
            bits_macro(dtype) if macro in (None, "WHERE") and not storage else type_macro(dtype)
        )
        dispatch_map(
            plan,
            (macro, values, storage),
            out,
            inputs[::-1] if self.swaps else inputs,
            signed=dtype.kind == "i",
            parameters=tuple(parameters.values()),
        )

    def resolved(self, *inputs: Spec) -> tuple[str | None, DType]:
        """The macro for these inputs, and the dtype that it computes in."""
        dtype = self._dtype(*inputs)
        if self.rounds and dtype.kind != "f":
            return None, dtype
        return self.on_bools if self.on_bools and dtype == bool_ else self.macro, dtype

    def _dtype(self, *inputs: Spec) -> DType:
        return result_type(
            self.name, *(spec.dtype for spec in inputs[: 1 if self.scales else None])
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Elementwise(Op):
    """Its inputs are floats of one dtype, or any mix of integers and bools."""

    function: _Function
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


def _define(
    kinds: str, least: DType | None, name: str, macro: str | None = "", **traits: Any
) -> Elementwise:
    """The macro is by default the name, in upper case."""
    function = _Function(name, name.upper() if macro == "" else macro, **traits)
    return Elementwise(
        name,
        function.infer,
        function.lower,
        takes_images=not function.gives_bool,
        function=function,
        kinds=kinds,
        least=least,
    )


_any = partial(_define, "biuf", None)
_numeric = partial(_define, "iuf", None)
_widening = partial(_define, "iuf", int8)
_bitwise = partial(_define, "biu", None)
_shift = partial(_define, "iu", int8)
_floating = partial(_define, "f", float16)  # An integer becomes the least float that holds it.
_activation = partial(_define, "f", float32)
_rounding = partial(_any, rounds=True)
_comparison = partial(_any, gives_bool=True)
_class = partial(_floating, gives_bool=True)

ADD = _any("add", on_bools="OR")
SUBTRACT = _numeric("subtract", "SUB")
MULTIPLY = _any("multiply", "MUL", on_bools="AND")
DIVIDE = _define("f", float32, "divide", "DIV")
FLOOR_DIVIDE = _widening("floor_divide", "FLOOR_DIV")
REMAINDER = _widening("remainder")
FMOD = _widening("fmod")
POW = _widening("pow")
SQUARE = _widening("square")
SQUARED_DIFFERENCE = _numeric("squared_difference", "SQUDIFF")
MAXIMUM = _any("maximum", "VMAX")
MINIMUM = _any("minimum", "VMIN")
CLIP = _any("clip")
POSITIVE = _any("positive", None)
NEGATIVE = _numeric("negative", "NEG")
ABS = _any("abs")
SIGN = _numeric("sign")

BITWISE_INVERT = _bitwise("bitwise_invert", "NOT")
BITWISE_AND = _bitwise("bitwise_and", "AND")
BITWISE_OR = _bitwise("bitwise_or", "OR")
BITWISE_XOR = _bitwise("bitwise_xor", "XOR")
LOGICAL_AND = _bitwise("logical_and", "AND")
LOGICAL_OR = _bitwise("logical_or", "OR")
LOGICAL_XOR = _bitwise("logical_xor", "XOR")
BITWISE_LEFT_SHIFT = _shift("bitwise_left_shift", "SHIFT_LEFT")
BITWISE_RIGHT_SHIFT = _shift("bitwise_right_shift", "SHIFT_RIGHT")

EQUAL = _comparison("equal")
NOT_EQUAL = _comparison("not_equal")
LESS = _comparison("less")
LESS_EQUAL = _comparison("less_equal")
GREATER = _comparison("greater", "LESS", swaps=True)
GREATER_EQUAL = _comparison("greater_equal", "LESS_EQUAL", swaps=True)
ISNAN = _class("isnan", "IS_NAN")
ISINF = _class("isinf", "IS_INF")
ISFINITE = _class("isfinite", "IS_FINITE")
SIGNBIT = _class("signbit")
WHERE = _any("where")

RECIPROCAL = _define("f", float32, "reciprocal")
SQRT = _floating("sqrt")
RSQRT = _floating("rsqrt")
HYPOT = _floating("hypot")
CEIL = _rounding("ceil")
FLOOR = _rounding("floor")
ROUND = _rounding("round")
RINT = _floating("rint", "ROUND")
TRUNC = _rounding("trunc")
COPYSIGN = _floating("copysign")
NEXTAFTER = _floating("nextafter")
EXP = _floating("exp")
EXP2 = _floating("exp2")
EXPM1 = _floating("expm1")
LOG = _floating("log")
LOG2 = _floating("log2")
LOG10 = _floating("log10")
LOG1P = _floating("log1p")
LOGADDEXP = _floating("logaddexp")
SIN = _floating("sin")
COS = _floating("cos")
TAN = _floating("tan")
ASIN = _floating("asin")
ACOS = _floating("acos")
ATAN = _floating("atan")
ATAN2 = _floating("atan2")
SINH = _floating("sinh")
COSH = _floating("cosh")
TANH = _floating("tanh")
ASINH = _floating("asinh")
ACOSH = _floating("acosh")
ATANH = _floating("atanh")
ERF = _floating("erf")

RELU = _activation("relu")
RELU6 = _activation("relu6")
PRELU = _activation("prelu")
SIGMOID = _activation("sigmoid")
LOGSIGMOID = _activation("logsigmoid")
HARDSIGMOID = _activation("hardsigmoid")
SILU = _activation("silu")
HARDSWISH = _activation("hardswish")
MISH = _activation("mish")
SOFTSIGN = _activation("softsign")
GLU = _activation("glu")
GELU_TANH = _activation("gelu")
GELU_ERF = _activation("gelu", "GELU_ERF")
# These take numbers as attributes, in the order of their functions' parameters.
LEAKY_RELU = _activation("leaky_relu")
SOFTPLUS = _activation("softplus")
ELU = _activation("elu")
NAN_TO_NUM = _floating("nan_to_num")

SCALE = _activation("scale", scales=True)  # x * scale
SCALE_SHIFT = _activation("scale_shift", scales=True)  # x * scale + shift
