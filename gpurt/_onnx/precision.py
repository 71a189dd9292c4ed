"""Runs a float32 model in half precision: which nodes may hold their float32 values as float16.

Products always narrow their inputs. Nodes whose results stay near their inputs' range follow the
data. All others widen, so squares, exponentials and sums are taken in float32. Where a wide value
meets a narrow one, as a mask does the scores, the wide one wins until the next product.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import DType, float16, float32
from gpurt._onnx.definition import Host, Role
from gpurt._onnx.graph import Node

_PRODUCTS = {"Attention", "Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul"}
_FOLLOWERS = {
    *("Abs", "Add", "Clip", "Div", "Max", "Mean", "Min", "Mul", "Neg", "Sub", "Sum", "Where"),
    *("Cast", "Equal", "Greater", "GreaterOrEqual", "IsInf", "IsNaN", "Less", "LessOrEqual"),
    *("Celu", "Elu", "Erf", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Mish", "PRelu"),
    *("Relu", "Selu", "Sigmoid", "Softplus", "Softsign", "Swish", "Tanh"),
    *("BatchNormalization", "GroupNormalization", "InstanceNormalization", "LayerNormalization"),
    *("RMSNormalization", "Softmax", "ArgMax", "ArgMin", "ReduceMax", "ReduceMean", "ReduceMin"),
    *("AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool", "Resize", "Upsample"),
    *("Concat", "DepthToSpace", "Dropout", "Expand", "Flatten", "Gather", "GatherElements"),
    *("GatherND", "Identity", "Pad", "Reshape", "Slice", "SpaceToDepth", "Split", "Squeeze"),
    *("Tile", "TopK", "Transpose", "Trilu", "Unsqueeze"),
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
    """`peaks` has an entry for each of the `subjects`, which is None for data."""
    name = node.operator.name
    wide = [at for at in peaks if inputs[at].dtype == float32]
    first_addend = _FIRST_ADDEND.get(name, len(inputs))
    if not all(peak.fits(added=at >= first_addend) for at in wide if (peak := peaks[at])):
        return float32
    if name in _PRODUCTS:
        return float16 if _gains_by_narrowing(name, inputs) else float32
    squares = name == "Mul" and node.inputs[0] is node.inputs[1]
    follows = name in _FOLLOWERS and not squares and len(wide) < len(peaks)
    return float16 if follows and all(peaks[at] for at in wide) else float32


def _gains_by_narrowing(name: str, inputs: Sequence[Tensor]) -> bool:
    if name == "Attention":  # A mask may be as low as float32 goes.
        return len(inputs) < 4 or inputs[3] is None or inputs[3].dtype != float32
    # An outer product has no sums to speed up. Models take one of positions and frequencies.
    return name != "MatMul" or inputs[0].shape[-1:] != (1,)
