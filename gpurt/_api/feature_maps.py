"""For functions that take a tensor or an image, and give back the same kind."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from gpurt._api.execute import apply
from gpurt._api.image import Image
from gpurt._api.operands import converted, promoted
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import float32, require_float
from gpurt._ops.copying import COPY
from gpurt._ops.plan import Op
from gpurt._ops.sites import PIXEL_AXES

FeatureMap = TypeVar("FeatureMap", Tensor, Image)


def float_map(op: str, x: FeatureMap) -> FeatureMap:
    """A float image as it is, and anything else as a float tensor."""
    if isinstance(x, Image):
        require_float(op, x.dtype)
        return x
    return promoted(op, x)[0]


def tensor_of(x: Tensor | Image) -> Tensor:
    return x.to_tensor() if isinstance(x, Image) else x


def on_tensor(x: FeatureMap, function: Callable[[Tensor], Tensor]) -> FeatureMap:
    """An image is converted there and back."""
    return Image.from_tensor(function(x.to_tensor())) if isinstance(x, Image) else function(x)


def in_float32(op: str, x: FeatureMap, function: Callable[[Tensor], Tensor]) -> FeatureMap:
    """For a function of several steps, whose result is then rounded to float16 only once."""
    return on_tensor(
        float_map(op, x), lambda x: converted(op, function(converted(op, x, float32)), x.dtype)
    )


def apply_along(op: Op, x: FeatureMap, axes: Iterable[int], **attributes: Any) -> FeatureMap:
    """Applies an op that changes those axes. With none, that is a copy."""
    changed = set(axes)
    if not changed:
        return on_tensor(x, lambda x: apply(COPY, x, dtype=x.dtype, order=x._spec.memory_order()))
    if x.size and changed.issubset(PIXEL_AXES):
        return apply(op, x, **attributes)
    return on_tensor(x, lambda x: apply(op, x, **attributes))
