"""Matrix products and determinants."""

from gpurt import _api as xp
from gpurt import nn
from gpurt._api.gathering import taken, taken_along
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import float32
from gpurt._core.errors import ShapeError
from gpurt._core.shapes import require_broadcast
from gpurt._onnx.definition import operator


@operator("MatMul")
def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


@operator("Gemm", since=7)
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    trans_a: int = 0,
    trans_b: int = 0,
) -> Tensor:
    x, weight = a.mT if trans_a and a.ndim > 1 else a, b if trans_b or b.ndim < 2 else b.mT
    if b.ndim != 2 or x.shape[-1:] != weight.shape[-1:]:
        raise ShapeError(
            f"Gemm: once transposed, A must be (..., K) and B (K, N), but they are {a.shape} with "
            f"transA={trans_a} and {b.shape} with transB={trans_b}."
        )
    if c is not None:
        require_broadcast("Gemm's C", c.shape, (*x.shape[:-1], len(weight)))
    if alpha == 1 and (c is None or beta in (0, 1)):
        return nn.linear(x, weight, c if beta else None)
    if a.dtype.kind == "f":  # The product may pass the range of float16 until it is scaled.
        x, weight = xp.asarray(x, float32), xp.asarray(weight, float32)
    y = _scaled(nn.linear(x, weight), alpha)
    return xp.asarray(y + _scaled(c, beta) if c is not None and beta else y, a.dtype)


def _scaled(x: Tensor, factor: float) -> Tensor:
    """Integers stay exact if the factor is whole."""
    if x.dtype.kind != "f" and float(factor).is_integer():
        return x * int(abs(factor)) if factor >= 0 else -x * int(-factor)
    x = xp.asarray(x, float32)
    return x if factor == 1 else x * factor


@operator("GroupedMatMul")
def grouped_matmul(
    x: Tensor, weights: Tensor, groups: Tensor, bias: Tensor | None = None, *, trans_b: int = 0
) -> Tensor:
    """ONNX's own function copies a matrix for each selection, which suits only a few of them."""
    op, w = "GroupedMatMul", weights.mT if trans_b and weights.ndim == 3 else weights
    fits = (x.ndim, w.ndim, groups.ndim) == (2, 3, 2) and x.shape == (len(groups), w.shape[1])
    if not fits or (bias is not None and bias.shape != w.shape[::2]):
        raise ShapeError(
            f"{op}: takes an input (M, K), weights (G, K, N) once transposed, indices (M, S) and a "
            f"bias (G, N), but got {x.shape}, {w.shape}, {groups.shape} and "
            f"{'no bias' if bias is None else bias.shape}."
        )
    if groups.size <= len(w):
        chosen = taken(op, weights, groups, 0)
        y = (x[:, None, None] @ (chosen.mT if trans_b else chosen))[:, :, 0]
    else:
        y = taken_along(op, xp.swapaxes(x @ w, 0, 1), groups[..., None], 1)
    return y if bias is None else y + taken(op, bias, groups, 0)


@operator("Einsum")
def einsum(*operands: Tensor, equation: str) -> Tensor:
    return xp.einsum(equation, *operands)


@operator("Det")
def det(x: Tensor) -> Tensor:
    """Gaussian elimination with partial pivoting, of all the matrices at once."""
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise ShapeError(f"Det: takes square matrices, (..., M, M), but got shape {x.shape}.")
    if not x.size:
        return xp.ones(x.shape[:-2], x.dtype, x.device)
    rest, rows = xp.asarray(x, float32), xp.arange(x.shape[-1], device=x.device)[:, None]
    pivots = [xp.ones((*x.shape[:-2], 1, 1), device=x.device)]
    for size in range(x.shape[-1], 0, -1):
        best = xp.argmax(abs(rest[..., :1]), -2, keepdims=True)
        row = taken_along("Det", rest, best, x.ndim - 2, checked=False)
        others = xp.where(rows[1:size] == best, rest[..., :1, :], rest[..., 1:, :])
        pivot = row[..., :1]
        pivots.append(xp.where(best == 0, pivot, -pivot))
        rest = others[..., 1:] - others[..., :1] / xp.where(pivot == 0, 1, pivot) * row[..., 1:]
    # A running product overflows only if its result does.
    return xp.asarray(xp.cumprod(xp.concat(pivots, axis=-1), -1)[..., 0, -1], x.dtype)
