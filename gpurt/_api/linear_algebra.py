"""Matrix products."""

from typing import Any, get_args, overload

from gpurt._api.execute import apply
from gpurt._api.image import Image
from gpurt._api.operands import as_operand, described, unified
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import require_float, result_type
from gpurt._core.errors import ShapeError, UnsupportedError
from gpurt._ops.integer_matmul import INTEGER_MATMUL
from gpurt._ops.matmul import MATMUL, ProductAlgorithm
from gpurt._ops.tiling import check_algorithm

__all__ = ["matmul"]

_ALGORITHMS = get_args(ProductAlgorithm)


@overload
def matmul(x1: Tensor, x2: Tensor, /, *, algorithm: ProductAlgorithm | None = None) -> Tensor: ...
@overload
def matmul(
    x1: Image, x2: Tensor | Image, /, *, algorithm: ProductAlgorithm | None = None
) -> Image: ...
@overload
def matmul(x1: Tensor, x2: Image, /, *, algorithm: ProductAlgorithm | None = None) -> Image: ...
def matmul(x1: Any, x2: Any, /, *, algorithm: ProductAlgorithm | None = None) -> Any:
    """NumPy's `matmul`, with sums of floats in float32. `algorithm` forces one family of kernels.

    If either operand is an image, so is the result.
    """
    a, b = factors("matmul", algorithm, x1, x2)
    left_axes, right_axes = a.ndim, b.ndim
    if not left_axes or not right_axes:
        raise ShapeError(f"matmul: needs an axis on each side, got {a.shape} and {b.shape}. Use *.")
    if Image in (type(a), type(b)) and not (2 <= left_axes <= 4 and 2 <= right_axes <= 4):
        raise ShapeError(
            f"matmul: an image has four axes, which the product of {a.shape} and {b.shape} would "
            "not. Pass a tensor of two to four axes, or image.to_tensor()."
        )
    left, right = a[None] if left_axes == 1 else a, b[:, None] if right_axes == 1 else b
    if left.shape[-1] != right.shape[-2]:
        raise ShapeError(
            f"matmul: shape {a.shape} has {left.shape[-1]} columns, but shape {b.shape} has "
            f"{right.shape[-2]} rows. They must be equal; one side may need a transpose."
        )
    product = multiplied(left, right, algorithm=algorithm)
    if left_axes == 1:
        product = product[..., 0, :]
    return product[..., 0] if right_axes == 1 else product


def factors(op: str, algorithm: object, *values: Any) -> tuple[Any, ...]:
    """Operands of one dtype that the algorithm takes."""
    check_algorithm(op, algorithm, _ALGORITHMS)
    has_images = Image in map(type, values)
    if has_images and algorithm not in (None, "packed"):
        raise UnsupportedError(
            f"{op}: algorithm {algorithm!r} takes no images. Use 'packed', or image.to_tensor()."
        )
    operands = _with_images(op, values) if has_images else unified(op, *values)
    if algorithm is not None and operands[0].dtype.kind != "f":
        raise UnsupportedError(
            f"{op}: algorithm {algorithm!r} is for floats, but got {operands[0].dtype}. Drop it."
        )
    return operands


def _with_images(op: str, values: tuple[Any, ...]) -> tuple[Tensor | Image, ...]:
    images = [x for x in values if isinstance(x, Image)]
    for image in images:
        require_float(op, image.dtype)
    _, _, kinds = described(op, [x for x in values if not isinstance(x, Image)])
    context, dtype = images[0]._storage.context, result_type(op, *(x.dtype for x in images), *kinds)
    return tuple(
        x.astype(dtype, copy=False) if isinstance(x, Image) else as_operand(op, x, context, dtype)
        for x in values
    )


def multiplied(a: Any, b: Any, *addends: Any, algorithm: ProductAlgorithm | None) -> Any:
    """a @ b + addends, for checked `factors` of two axes or more."""
    if a.dtype.kind == "f":
        return apply(MATMUL, a, b, *addends, algorithm=algorithm)
    return sum(addends, apply(INTEGER_MATMUL, a, b))
