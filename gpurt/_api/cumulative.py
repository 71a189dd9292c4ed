"""Running sums and products. Floats accumulate in float32, and integers exactly."""

from numpy.typing import DTypeLike

from gpurt._api.execute import apply
from gpurt._api.manipulation import reshape
from gpurt._api.operands import converted, unified
from gpurt._api.statistics import total_dtype
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import as_dtype, bool_, uint32
from gpurt._core.errors import ArgumentError
from gpurt._core.shapes import as_axes, integer
from gpurt._ops.plan import Op
from gpurt._ops.scanning import CUMULATIVE_PROD, CUMULATIVE_SUM

__all__ = ["cumprod", "cumsum", "cumulative_prod", "cumulative_sum"]


def cumulative_sum(
    x: Tensor,
    /,
    axis: int | None = None,
    *,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Tensor:
    return _scan(CUMULATIVE_SUM, x, axis, dtype, include_initial)


def cumulative_prod(
    x: Tensor,
    /,
    axis: int | None = None,
    *,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Tensor:
    return _scan(CUMULATIVE_PROD, x, axis, dtype, include_initial)


def cumsum(x: Tensor, /, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """As NumPy's: with no axis, over the flattened tensor."""
    return cumulative_sum(*along("cumsum", x, axis), dtype=dtype)


def cumprod(x: Tensor, /, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """As NumPy's: with no axis, over the flattened tensor."""
    return cumulative_prod(*along("cumprod", x, axis), dtype=dtype)


def along(op: str, x: Tensor, axis: int | None) -> tuple[Tensor, int]:
    """A tensor and one of its axes. It is flattened if no axis is named, or if it has none."""
    (x,) = unified(op, x)
    if axis is None or not x.ndim:
        x = reshape(x, -1)
    return x, 0 if axis is None else as_axes(op, integer(op, "axis", axis), x.ndim)[0]


def _scan(op: Op, x: Tensor, axis: int | None, dtype: DTypeLike | None, initial: bool) -> Tensor:
    (x,) = unified(op.name, x)
    if axis is None and x.ndim > 1:
        raise ArgumentError(f"{op.name}: a tensor of shape {x.shape} needs an axis. Pass axis=.")
    x, axis = along(op.name, x, axis)
    wanted = total_dtype(x.dtype) if dtype is None else as_dtype(op.name, dtype)
    if wanted.kind in "fb" or x.dtype.kind == "f":  # Integers change width as they are read.
        x = converted(op.name, x, wanted)
    result = apply(
        op, x, axis=axis, dtype=uint32 if wanted == bool_ else wanted, initial=bool(initial)
    )
    return converted(op.name, result, wanted)
