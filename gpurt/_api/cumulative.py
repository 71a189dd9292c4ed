"""Running sums, products and differences. Floats accumulate in float32, and integers exactly."""

from typing import Any

from numpy.typing import DTypeLike

from gpurt._api.execute import apply
from gpurt._api.joining import concat
from gpurt._api.manipulation import broadcast_to, with_axis
from gpurt._api.operands import beside, converted, unified, unified_as_arrays
from gpurt._api.statistics import total_dtype
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import as_dtype, bool_, uint32
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import as_axis, integer
from gpurt._ops.plan import Op
from gpurt._ops.scanning import CUMULATIVE_PROD, CUMULATIVE_SUM

__all__ = ["cumprod", "cumsum", "cumulative_prod", "cumulative_sum", "diff"]


def cumulative_sum(
    x: Tensor,
    /,
    axis: int | None = None,
    *,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Tensor:
    """Running sums. Only a vector may go without an axis."""
    return _scan(CUMULATIVE_SUM, x, axis, dtype, include_initial)


def cumulative_prod(
    x: Tensor,
    /,
    axis: int | None = None,
    *,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Tensor:
    """Running products. Only a vector may go without an axis."""
    return _scan(CUMULATIVE_PROD, x, axis, dtype, include_initial)


def cumsum(x: Tensor, /, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """Running sums: with no axis, over the flattened tensor."""
    return cumulative_sum(*with_axis("cumsum", x, axis), dtype=dtype)


def cumprod(x: Tensor, /, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """Running products: with no axis, over the flattened tensor."""
    return cumulative_prod(*with_axis("cumprod", x, axis), dtype=dtype)


def diff(
    x: Tensor, /, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None
) -> Tensor:
    """The `n`-th differences. Those of bools tell where neighbours differ."""
    (x,) = unified("diff", beside("diff", x, prepend, append))
    n, axis = integer("diff", "n", n), as_axis("diff", axis, x.ndim)
    if n < 0:
        raise ArgumentError(f"diff: n cannot be negative, but got {n}.")
    if not n:
        return x.copy()
    if prepend is not None or append is not None:
        x = _joined(x, axis, [part for part in (prepend, x, append) if part is not None])
    before = (slice(None),) * axis
    for _ in range(min(n, x.shape[axis])):
        later, earlier = x[*before, 1:], x[*before, :-1]
        x = later != earlier if x.dtype == bool_ else later - earlier
    return x


def _joined(x: Tensor, axis: int, parts: list[Any]) -> Tensor:
    pieces = []
    for part in unified_as_arrays("diff", *parts):
        size = part.shape[axis] if part.ndim == x.ndim else 1
        shape = (*x.shape[:axis], size, *x.shape[axis + 1 :])
        if part.ndim and part.shape != shape:
            raise ShapeError(
                f"diff: prepend and append must be numbers, or match shape {x.shape} on every "
                f"axis but {axis}, but one has shape {part.shape}."
            )
        pieces.append(broadcast_to(part, shape))
    return concat(pieces, axis)


def _scan(op: Op, x: Tensor, axis: int | None, dtype: DTypeLike | None, initial: bool) -> Tensor:
    (x,) = unified(op.name, x)
    if axis is None and x.ndim > 1:
        raise ArgumentError(f"{op.name}: a tensor of shape {x.shape} needs an axis. Pass axis=.")
    x, axis = with_axis(op.name, x, axis)
    wanted = total_dtype(x.dtype) if dtype is None else as_dtype(op.name, dtype)
    if wanted.kind in "fb" or x.dtype.kind == "f":  # Integers change width as they are read.
        x = converted(op.name, x, wanted)
    result = apply(
        op, x, axis=axis, dtype=uint32 if wanted == bool_ else wanted, initial=bool(initial)
    )
    return converted(op.name, result, wanted)
