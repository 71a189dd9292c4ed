"""Diagonals and triangles of matrices. Diagonal k lies above the main one if k is positive."""

from numpy.typing import DTypeLike

from gpurt._api import statistics
from gpurt._api.creation import filled
from gpurt._api.hardware import DeviceLike
from gpurt._api.logic import where
from gpurt._api.operands import require_tensor, scalar
from gpurt._api.ranges import arange
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import int32
from gpurt._core.errors import ShapeError
from gpurt._core.indexing import with_new_axes
from gpurt._core.shapes import as_axes, integer

__all__ = ["diag", "diagonal", "eye", "identity", "trace", "tril", "triu"]


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """A matrix with ones on diagonal `k`, and zeros elsewhere."""
    matrix = filled("eye", (n_rows, n_rows if n_cols is None else n_cols), 0.0, dtype, device)
    _diagonal("eye", matrix, k)[...] = 1
    return matrix


def identity(n: int, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Tensor:
    """A square `eye`."""
    return eye(n, dtype=dtype, device=device)


def diagonal(x: Tensor, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """A view, with the diagonal as its last axis."""
    return _diagonal("diagonal", x, offset, (axis1, axis2))


def trace(
    x: Tensor, /, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike | None = None
) -> Tensor:
    """The sum of `diagonal`."""
    return statistics.sum(_diagonal("trace", x, offset, (axis1, axis2)), -1, dtype=dtype)


def diag(x: Tensor, /, k: int = 0) -> Tensor:
    """A matrix's diagonal, or a matrix with a vector on its diagonal."""
    require_tensor("diag", x)
    if x.ndim == 2:
        return _diagonal("diag", x, k)
    if x.ndim != 1:
        raise ShapeError(f"diag: takes a vector or a matrix, but the shape is {x.shape}.")
    size = x.size + abs(integer("diag", "k", k))
    matrix = filled("diag", (size, size), 0, x.dtype, x.device)
    _diagonal("diag", matrix, k)[...] = x
    return matrix


def tril(x: Tensor, /, k: int = 0) -> Tensor:
    """A copy with zeros above diagonal `k` of the last two axes."""
    above = _from_diagonal_up("tril", x, integer("tril", "k", k) + 1)
    return where(above, scalar("tril", x._storage.context, 0, x.dtype), x)


def triu(x: Tensor, /, k: int = 0) -> Tensor:
    """A copy with zeros below diagonal `k` of the last two axes."""
    kept = _from_diagonal_up("triu", x, integer("triu", "k", k))
    return where(kept, x, scalar("triu", x._storage.context, 0, x.dtype))


def _diagonal(op: str, x: Tensor, k: int, axes: tuple[int, ...] = (0, 1)) -> Tensor:
    _require_matrices(op, x)
    k, axes = integer(op, "the diagonal", k), as_axes(op, axes, x.ndim)
    others = [axis for axis in range(x.ndim) if axis not in axes]
    part = x.transpose(*others, *axes)[..., max(-k, 0) :, max(k, 0) :]._spec
    size, stride = min(part.shape[-2:]), sum(part.strides[-2:])
    line = with_new_axes(part.permute(range(len(others))), len(others), (size,), (stride,))
    return Tensor(x._storage, line)


def _from_diagonal_up(op: str, x: Tensor, k: int) -> Tensor:
    _require_matrices(op, x)
    rows, columns = x.shape[-2:]
    k = min(max(k, -rows), columns)
    firsts = arange(k, k + rows, dtype=int32, device=x.device)
    return arange(columns, dtype=int32, device=x.device) >= firsts[:, None]


def _require_matrices(op: str, x: Tensor) -> None:
    require_tensor(op, x)
    if x.ndim < 2:
        raise ShapeError(f"{op}: needs two axes or more, but the shape is {x.shape}.")
