"""Weights of four bits."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpurt._api.operands import host_array
from gpurt._api.tensor import Tensor
from gpurt._api.transfer import upload
from gpurt._core.dtypes import uint8
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import as_shape
from gpurt._core.spec import Shape, ceil_div
from gpurt._ops.quant.kernel_choice import INT4_WIDTH
from gpurt._runtime.context import Context

__all__ = ["Int4"]


class Int4:
    """Values from -8 to 7, two to a byte, with the earlier one in the low half.

    The flattened tensor is packed as a whole, as TensorFlow Lite stores it. It stays packed on the
    device.
    """

    def __init__(self, packed: ArrayLike | Tensor | bytes, shape: Sequence[int]) -> None:
        self._shape = as_shape("Int4", shape)
        if not self._shape:
            raise ShapeError("Int4: a weight needs at least one axis, but the shape is ().")
        data = _as_array(packed)
        if data.dtype.kind not in "iu" or data.itemsize != 1:
            raise ArgumentError(f"Int4: the packed array must be uint8, but is {data.dtype}.")
        if data.size != (needed := ceil_div(prod(self._shape), 2)):
            raise ShapeError(
                f"Int4: a weight of shape {self._shape} packs into {needed} bytes, but the packed "
                f"array has length {data.size}."
            )
        self._packed = data.astype(uint8).ravel()
        self._uploaded: dict[Context, Tensor] = {}

    @property
    def shape(self) -> Shape:
        """The shape of the weight, not of its bytes."""
        return self._shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return Int4, (self._packed, self._shape)

    def __repr__(self) -> str:
        return f"<gpurt.quant.Int4 of shape {self._shape}>"

    def _on(self, context: Context) -> Tensor:
        """Bytes, with each run along the last axis padded by zeros to whole vectors."""
        if context not in self._uploaded:
            self._uploaded[context] = upload(context, self._aligned(), uint8, constant=True)
        return self._uploaded[context]

    def _aligned(self) -> NDArray[np.uint8]:
        *outer, last = self._shape
        if last % INT4_WIDTH == 0:
            return self._packed.reshape(*outer, last // 2)
        nibbles = np.stack([self._packed & 15, self._packed >> 4], axis=-1).ravel()
        spare = [*[(0, 0)] * len(outer), (0, -last % INT4_WIDTH)]
        padded = np.pad(nibbles[: prod(self._shape)].reshape(self._shape), spare)
        return np.asarray(padded[..., ::2] | padded[..., 1::2] << 4, uint8)


def _as_array(packed: Any) -> NDArray[Any]:
    """Python's integers become bytes, but an array keeps its dtype."""
    if isinstance(packed, bytes):
        return np.frombuffer(packed, uint8)
    if hasattr(packed, "dtype"):
        return np.asarray(packed)
    data, _ = host_array("Int4", packed, None)
    return host_array("Int4", packed, uint8)[0] if data.dtype.kind == "i" else data
