"""A TFLite model's tensors and operators, as plain data."""

from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpurt._core.declarations import Quantization
from gpurt._core.dtypes import DType
from gpurt._core.errors import ModelError
from gpurt._core.spec import Shape

LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"
LSTM_STATE = slice(18, 20)  # Among its inputs.


@dataclass(frozen=True, eq=False)
class Value:
    index: int
    name: str
    type: str  # The schema's name in lower case, which for most is NumPy's too.
    shape: Shape
    scales: NDArray[np.float32]
    zero_points: NDArray[np.int64]
    channel_axis: int  # Where there are several scales.
    data: NDArray[np.uint8] | None  # A constant's bytes.
    is_variable: bool
    is_sparse: bool
    has_other_quantization: bool

    @property
    def dtype(self) -> DType:
        return np.dtype(self.type)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return (self.size + 1) // 2 if self.type == "int4" else self.size * self.dtype.itemsize

    @property
    def array(self) -> NDArray[Any]:
        assert self.data is not None
        return self.data.view(self.dtype).reshape(self.shape)

    @property
    def quantization(self) -> Quantization | None:
        if len(self.scales) != 1 or self.type == "float32":
            return None
        return Quantization(float(self.scales[0]), self.zero_point)

    @property
    def scale(self) -> float:
        if len(self.scales) != 1:
            raise ModelError(
                f"The tensor {self.name!r} needs one scale, but has {len(self.scales)}."
            )
        return float(self.scales[0])

    @property
    def zero_point(self) -> int:
        return int(self.zero_points[0]) if len(self.zero_points) else 0


class Options(NamedTuple):
    """Those of every operator, by the schema's names and with its defaults."""

    fused_activation_function: str = "NONE"
    padding: str = "SAME"
    stride_h: int = 0
    stride_w: int = 0
    dilation_h_factor: int = 1
    dilation_w_factor: int = 1
    filter_height: int = 0
    filter_width: int = 0
    depth_multiplier: int = 0
    quantized_bias_type: str = "FLOAT32"  # Which means that it is not set.
    weights_format: str = "DEFAULT"
    adj_x: bool = False
    adj_y: bool = False
    cell_clip: float = 0.0
    time_major: bool = False
    diagonal_recurrent_tensors: bool = False
    beta: float = 0.0
    axis: int = 0
    keep_dims: bool = False
    begin_mask: int = 0
    end_mask: int = 0
    ellipsis_mask: int = 0
    new_axis_mask: int = 0
    shrink_axis_mask: int = 0
    offset: bool = False


class Node(NamedTuple):
    position: int
    operator: str
    inputs: tuple[Value | None, ...]  # The last is never None.
    outputs: tuple[Value, ...]
    options: Options

    @property
    def name(self) -> str:
        """The converter names a result after all the layers that it fused, with `;` between."""
        first = f" {self.outputs[0].name.partition(';')[0]!r}" if self.outputs else ""
        return f"operator {self.position}{first}"

    @property
    def origin(self) -> str:
        return f"TFLite {self.name} ({self.operator})"


class Graph(NamedTuple):
    inputs: tuple[Value, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[Value, ...]
