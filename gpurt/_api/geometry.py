"""Angles and cross products."""

from math import pi

from gpurt._api.evaluation import Operand
from gpurt._api.joining import roll
from gpurt._api.manipulation import moveaxis
from gpurt._api.operands import converted, unified
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import float16, float32, result_type
from gpurt._core.errors import ShapeError
from gpurt._core.shapes import as_axis, broadcast_shapes

__all__ = ["cross", "deg2rad", "degrees", "rad2deg", "radians"]


def deg2rad(x: Operand, /) -> Tensor:
    """Degrees as radians."""
    return _scaled("deg2rad", x, pi / 180)


def rad2deg(x: Operand, /) -> Tensor:
    """Radians as degrees."""
    return _scaled("rad2deg", x, 180 / pi)


radians, degrees = deg2rad, rad2deg


def cross(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """Cross products of the 3-vectors along `axis` of each. The other axes broadcast."""
    operands = unified("cross", x1, x2)
    a, b = (moveaxis(x, as_axis("cross", axis, x.ndim), -1) for x in operands)
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        shapes = " and ".join(str(x.shape) for x in operands)
        raise ShapeError(f"cross: axis {axis} must have size 3, but the shapes are {shapes}.")
    broadcast_shapes("cross", a.shape, b.shape)
    dtype = a.dtype
    if dtype == float16:
        a, b = converted("cross", a, float32), converted("cross", b, float32)
    product = roll(a * roll(b, -1, -1) - roll(a, -1, -1) * b, -1, -1)
    return moveaxis(converted("cross", product, dtype), -1, axis)


def _scaled(op: str, value: Operand, factor: float) -> Tensor:
    """As for `sin`, an integer gives the least float that holds it."""
    (x,) = unified(op, value)
    return converted(op, converted(op, x, float32) * factor, result_type(op, x.dtype, float16))
