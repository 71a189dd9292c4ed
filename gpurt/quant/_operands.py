"""Checks on what quantized layers take."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from gpurt._api.manipulation import broadcast_to
from gpurt._api.operands import as_operand, context_among, host_array, scalar
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import DType, float32, int8, int16, int32, int64
from gpurt._core.errors import ArgumentError, ShapeError, UnsupportedError
from gpurt._core.shapes import integer, integers, is_sequence
from gpurt._core.spec import Shape
from gpurt._ops.quant.channels import Ending
from gpurt._ops.window import Window
from gpurt.nn._arguments import Padding, Sizes, sides, sliding_window
from gpurt.quant._int4 import Int4
from gpurt.quant._requant import Requant

STORED = (int8, int16)


def stored(
    op: str, name: str, x: Any, dtypes: Collection[DType] = STORED, *, others: Sequence[Any] = ()
) -> Tensor:
    """A function's first operand. A host array keeps its dtype, and joins the `others`."""
    dtype = _dtype_of(op, x, dtypes)
    _require_dtype(op, name, dtype, dtypes)
    if isinstance(x, Tensor):
        return x
    return as_operand(op, x, context_among([x, *others]), dtype)


def operand(op: str, name: str, value: Any, beside: Tensor, dtypes: Sequence[DType]) -> Tensor:
    """A later one. Python's integers take the last dtype, but an array is never cut to fit."""
    dtype = _dtype_of(op, value, dtypes)
    if not hasattr(value, "dtype") and dtype.kind == "i":
        dtype = dtypes[-1]
    _require_dtype(op, name, dtype, dtypes)
    return as_operand(op, value, beside._storage.context, dtype)


def pair_of(op: str, name: str, value: Any) -> tuple[Any, ...]:
    if not is_sequence(value) or len(pair := tuple(value)) != 2:
        raise ArgumentError(f"{op}: {name} must be a pair, for a and b, but got {value!r}.")
    return pair


def zero_points_of(op: str, value: Any, a: Tensor, b: Tensor) -> tuple[int, ...]:
    return tuple(
        zero_point_of(op, "each of zero_points", zero_point, x.dtype)
        for zero_point, x in zip(pair_of(op, "zero_points", value), (a, b), strict=True)
    )


def zero_point_of(op: str, name: str, value: Any, dtype: DType) -> int:
    zero_point, limits = integer(op, name, value), np.iinfo(dtype)
    if not limits.min <= zero_point <= limits.max:
        raise ArgumentError(
            f"{op}: {name} must be from {limits.min} to {limits.max} for {dtype}, but the zero "
            f"point is {zero_point}."
        )
    return zero_point


def clamp_of(op: str, clamp: Any, dtype: DType) -> tuple[int, int]:
    """By default, the dtype's whole range."""
    limits = np.iinfo(dtype)
    bounds = (limits.min, limits.max) if clamp is None else integers(op, "clamp", clamp)
    if len(bounds) != 2 or not limits.min <= bounds[0] <= bounds[1] <= limits.max:
        raise ArgumentError(
            f"{op}: clamp must be (low, high), in order and from {limits.min} to {limits.max} for "
            f"{dtype}, but is {clamp!r}."
        )
    return bounds[0], bounds[1]


def window_of(op: str, size: Shape, stride: Sizes, pads: Padding, dilation: Sizes = 1) -> Window:
    before, after = sides(op, "pads", pads, len(size))
    return sliding_window(op, size, stride, 0, dilation)._replace(before=before, after=after)


def weight_of(op: str, w: Any, beside: Tensor, ndim: int) -> Tensor | Int4:
    weight = w if isinstance(w, Int4) else operand(op, "the weight (or an Int4)", w, beside, [int8])
    if weight.ndim != ndim:
        raise ShapeError(f"{op}: the weight needs {ndim} axes, but has shape {weight.shape}.")
    return weight


def weight_bytes(w: Tensor | Int4, beside: Tensor) -> Tensor:
    return w._on(beside._storage.context) if isinstance(w, Int4) else w


def channel_vectors(
    op: str, bias: Any, requant: Requant | None, beside: Tensor, channels: int
) -> tuple[Tensor, Tensor]:
    """A bias of [channel], and scales of [2, channel]."""
    zero = scalar(op, beside._storage.context, 0, int32)
    if bias is not None:
        bias = operand(op, "the bias", bias, beside, (int32, int64))
        if bias.shape != (channels,):
            raise ShapeError(
                f"{op}: the bias needs a value for each of {channels} output channels, but has "
                f"shape {bias.shape}."
            )
    scales = zero if requant is None else requant._on(beside._storage.context)
    if scales.shape[1:] not in ((), (1,), (channels,)):
        raise ShapeError(
            f"{op}: requant needs one multiplier, or one for each of {channels} output channels, "
            f"but has {scales.shape[1]}."
        )
    bias = broadcast_to(zero, (channels,)) if bias is None else bias
    return bias, broadcast_to(scales, (2, channels))


def ending_of(op: str, requant: Requant | None, dtype: DType) -> Ending:
    """Without a requantization, the sums and their bias are stored as they are."""
    if requant is None:
        return Ending()
    limits = np.iinfo(dtype)
    # One past the range is the negated offset of the least value, which CMSIS-NN's tests use.
    if not limits.min <= requant.zero_point <= limits.max + 1:
        zero_point_of(op, "requant's zero_point", requant.zero_point, dtype)
    return Ending(requant.rule, requant.zero_point, *clamp_of(op, requant.clamp, dtype))


def require_requant(op: str, requant: object) -> None:
    if not isinstance(requant, Requant):
        raise ArgumentError(f"{op}: requant must be a gpurt.quant.Requant, but got {requant!r}.")


def _dtype_of(op: str, value: Any, wanted: Collection[DType]) -> DType:
    """Where floats are not wanted, an array of float64 is not said to become float32."""
    if isinstance(value, Tensor) or (isinstance(value, np.ndarray) and float32 not in wanted):
        return value.dtype
    return host_array(op, value, None)[1]


def _require_dtype(op: str, name: str, dtype: DType, dtypes: Collection[DType]) -> None:
    if dtype not in dtypes:
        raise UnsupportedError(
            f"{op}: {name} must be {' or '.join(map(str, dtypes))}, but is {dtype}. Quantize it, "
            "or convert it with astype."
        )
