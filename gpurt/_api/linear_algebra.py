"""Matrix products."""

from gpurt._api.execute import apply
from gpurt._api.operands import promoted
from gpurt._api.tensor import Tensor
from gpurt._core.errors import ShapeError
from gpurt._ops.matmul import MATMUL
from gpurt._ops.tiling import Algorithm, check_algorithm

__all__ = ["matmul"]


def matmul(x1: Tensor, x2: Tensor, /, *, algorithm: Algorithm | None = None) -> Tensor:
    """NumPy's `matmul`, with sums in float32. `algorithm` forces one family of kernels."""
    check_algorithm("matmul", algorithm)
    a, b = promoted("matmul", x1, x2)
    if not a.ndim or not b.ndim:
        raise ShapeError(f"matmul: needs an axis on each side, got {a.shape} and {b.shape}. Use *.")
    left, right = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    if left.shape[-1] != right.shape[-2]:
        raise ShapeError(
            f"matmul: shape {a.shape} has {left.shape[-1]} columns, but shape {b.shape} has "
            f"{right.shape[-2]} rows. They must be equal; one side may need a transpose."
        )
    product = apply(MATMUL, left, right, algorithm=algorithm)
    if a.ndim == 1:
        product = product[..., 0, :]
    return product[..., 0] if b.ndim == 1 else product
