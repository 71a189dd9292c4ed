"""Runs a float32 model in half precision: which nodes may hold their float32 values as float16.

Products always narrow their inputs. Nodes whose results stay near their inputs' range follow the
data. All others widen, so squares, exponentials and sums are taken in float32. Where a wide value
meets a narrow one, as a mask does the scores, the wide one wins until the next product.
`ranges.py` finds the exceptions that only the whole graph shows.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import DType, float16, float32
from gpurt._onnx.definition import Host, Role
from gpurt._onnx.graph import Node

PRODUCTS = {"Attention", "Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul"}
RESHAPES = {"Cast", "Expand", "Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}
MOVES = {
    *RESHAPES,
    *("Concat", "DepthToSpace", "Dropout", "Gather", "GatherElements", "GatherND", "Pad"),
    *("Slice", "SpaceToDepth", "Split", "Tile", "TopK", "Trilu"),
}
ARITHMETIC = {
    "Abs",
    "Add",
    "Clip",
    "Div",
    "Max",
    "Mean",
    "Min",
    "Mul",
    "Neg",
    "Sub",
    "Sum",
    "Where",
}
NORMS = {f"{kind}Normalization" for kind in ("Batch", "Group", "Instance", "Layer", "RMS")}
FOLLOWERS = {
    *MOVES,
    *ARITHMETIC,
    *NORMS,
    *("Equal", "Greater", "GreaterOrEqual", "IsInf", "IsNaN", "Less", "LessOrEqual"),
    *("Celu", "Elu", "Erf", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Mish", "PRelu"),
    *("Relu", "Selu", "Sigmoid", "Softmax", "Softplus", "Softsign", "Swish", "Tanh"),
    *("ArgMax", "ArgMin", "ReduceMax", "ReduceMean", "ReduceMin"),
    *("AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool", "Resize", "Upsample"),
}
_FIRST_ADDEND = {"Add": 0, "Sub": 0, "Conv": 2, "ConvTranspose": 2, "Gemm": 2, "Attention": 3}
# A constant's largest value leaves room both ways: for its small ones, and for what it multiplies.
_FAINTEST, _LARGEST = 2.0**-10, 2.0**10
_CONVERTED = (Role.DEVICE, Role.FOLDING, Role.AS_IT_IS)


class Peak(NamedTuple):
    """Of a constant."""

    magnitude: float  # The largest finite one.
    size: int

    def fits(self, *, added: bool = False) -> bool:
        """A faint bias loses nothing that matters. A faint number is most likely an epsilon."""
        may_be_faint = not self.magnitude or (added and self.size > 1)
        return self.magnitude <= _LARGEST and (may_be_faint or self.magnitude >= _FAINTEST)


TAME = Peak(1, 1)  # Stands for data that is known to fit.


def peak_of(host: Host) -> Peak:
    low, high = host.min(initial=0), host.max(initial=0)
    if not np.isfinite([low, high]).all():
        return peak_of(np.nan_to_num(host, nan=0, posinf=0, neginf=0))
    return Peak(max(-float(low), float(high)), host.size)


def subjects(node: Node) -> list[int]:
    """The positions of the inputs that the model has as float32, and that may be converted."""
    roles = node.operator.roles(len(node.inputs))
    if node.operator.name == "BatchNormalization":  # Its statistics span more than float16 does.
        roles = roles[:1]
    return [
        at
        for at, (value, role) in enumerate(zip(node.inputs, roles, strict=False))
        if value and value.dtype is not None and value.dtype == float32 and role in _CONVERTED
    ]


def working_dtype(node: Node, inputs: Sequence[Any], peaks: dict[int, Peak | None]) -> DType:
    """`peaks` has an entry for each of the `subjects`, which is None for data of any range."""
    name = node.operator.name
    wide = [at for at in peaks if inputs[at].dtype == float32]
    first_addend = _FIRST_ADDEND.get(name, len(inputs))
    if not all(peak.fits(added=at >= first_addend) for at in wide if (peak := peaks[at])):
        return float32
    if name in PRODUCTS:
        return float16 if _gains_by_narrowing(node, inputs) else float32
    follows = name in FOLLOWERS and len(wide) < len(peaks)
    return float16 if follows and all(peaks[at] for at in wide) else float32


def _gains_by_narrowing(node: Node, inputs: Sequence[Tensor]) -> bool:
    """An outer product has no sums to speed up. Models take one of positions and frequencies."""
    match node.operator.name:
        case "Attention":  # A mask may be as low as float32 goes.
            return len(inputs) < 4 or inputs[3] is None or inputs[3].dtype != float32
        case "MatMul":
            return inputs[0].shape[-1:] != (1,)
        case "Gemm":
            return inputs[0].shape[0 if node.attributes.get("trans_a") else 1 :][:1] != (1,)
        case "Einsum":
            operands, _, result = node.attributes["equation"].partition("->")
            labels = [x for part in operands.split(",") for x in {*part} if x.isalpha()]
            return any(labels.count(x) > 1 and x not in result for x in labels)
    return True
