"""What padding, resizing, sampling and pooling share at the call."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

from gpurt._api.execute import apply
from gpurt._api.feature_maps import FeatureMap
from gpurt._api.image import Image
from gpurt._api.operands import unified
from gpurt._api.tensor import Tensor
from gpurt._core.errors import ArgumentError
from gpurt._ops.copying import COPY
from gpurt._ops.plan import Op
from gpurt._ops.sites import PIXEL_AXES


def any_map(op: str, x: FeatureMap) -> FeatureMap:
    """An image as it is, and anything else as a tensor."""
    return x if isinstance(x, Image) else unified(op, x)[0]


def tensor_of(x: Tensor | Image) -> Tensor:
    return x.to_tensor() if isinstance(x, Image) else x


def on_tensor(x: FeatureMap, function: Callable[[Tensor], Tensor]) -> FeatureMap:
    """An image is converted there and back."""
    return Image.from_tensor(function(x.to_tensor())) if isinstance(x, Image) else function(x)


def apply_along(op: Op, x: FeatureMap, axes: Iterable[int], **attributes: Any) -> FeatureMap:
    """Applies an op that changes those axes. With none, that is a copy."""
    changed = set(axes)
    if not changed:
        return on_tensor(x, lambda x: apply(COPY, x, dtype=x.dtype, order=x._spec.memory_order()))
    if x.size and changed.issubset(PIXEL_AXES):
        return apply(op, x, **attributes)
    return on_tensor(x, lambda x: apply(op, x, **attributes))


def require_choice(op: str, name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ArgumentError(f"{op}: {name} must be one of {', '.join(choices)}, but got {value!r}.")
