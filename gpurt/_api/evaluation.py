"""Runs elementwise ops on whatever callers pass, and makes public functions of them."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeVar, cast, overload

import numpy as np

from gpurt._api.assignment import apart_from
from gpurt._api.execute import Array, applied, apply, apply_into
from gpurt._api.feature_maps import FeatureMap
from gpurt._api.image import Image
from gpurt._api.operands import as_operands, described, floats_and_number, share_dtype, unified
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import DType, result_type
from gpurt._core.errors import ArgumentError
from gpurt._core.shapes import require_broadcast
from gpurt._ops.elementwise import POW, Elementwise

Operand = Tensor | float
_Function = TypeVar("_Function")


class Unary(Protocol):
    @overload
    def __call__(self, x: Image, /) -> Image: ...
    @overload
    def __call__(self, x: Operand, /) -> Tensor: ...


class Binary(Protocol):
    @overload
    def __call__(self, x1: Image, x2: Image | Operand, /) -> Image: ...
    @overload
    def __call__(self, x1: Operand, x2: Image, /) -> Image: ...
    @overload
    def __call__(self, x1: Operand, x2: Operand, /) -> Tensor: ...


def unary(op: Elementwise, doc: str) -> Unary:
    def function(x: Any, /) -> Any:
        return applied(op, _inputs(op, (x,))[0])

    return _published(function, op.name, doc)


def binary(op: Elementwise, doc: str) -> Binary:
    def function(x1: Any, x2: Any, /) -> Any:
        return applied(op, _inputs(op, (x1, x2))[0])

    return _published(function, op.name, doc)


def _published(function: _Function, name: str, doc: str) -> _Function:
    """Lets `help` and `pickle` know it as `gpurt.<name>`."""
    facts = {"module": "gpurt", "name": name, "qualname": name, "doc": doc}
    for key, value in facts.items():
        setattr(function, f"__{key}__", value)
    return function


def as_array(op: str, x: FeatureMap) -> FeatureMap:
    """An image as it is, and anything else as a tensor."""
    return x if isinstance(x, Image) else unified(op, x)[0]


@overload
def compute(op: Elementwise, x: Image, /, *others: Any, **parameters: float) -> Image: ...
@overload
def compute(op: Elementwise, /, *values: Operand, **parameters: float) -> Tensor: ...
def compute(op: Elementwise, /, *values: Any, **parameters: float) -> Any:
    return applied(op, _inputs(op, values)[0], tuple(parameters.items()))


def update(op: Elementwise, target: Array, *others: Any, **parameters: float) -> None:
    """target = op(target, *others), in place."""
    if isinstance(target, Tensor) and Image in map(type, others):
        raise ArgumentError(f"{op.name} in place: a tensor takes no image. Pass image.to_tensor().")
    (first, *rest), dtype = _inputs(op, (target, *others))
    for other in rest:
        if other._spec.shape not in ((), target._spec.shape):
            require_broadcast(f"{op.name} in place", other.shape, target.shape)
    if dtype == target.dtype:
        inputs = [apart_from(cast(Tensor, target), other) for other in rest]
        apply_into(op, (target,), (target, *inputs), **parameters)
    elif np.can_cast(dtype, target.dtype, "same_kind"):
        target[...] = apply(op, first, *rest, **parameters)
    else:
        raise ArgumentError(
            f"{op.name} in place: the result is {dtype}, which a tensor of {target.dtype} cannot "
            "take. Make a new tensor instead, or convert with astype."
        )


def _inputs(op: Elementwise, values: Sequence[Any]) -> tuple[Sequence[Any], DType]:
    """What `op` takes for these values, and the dtype that it computes in."""
    if share_dtype(values) and values[0]._spec.dtype.kind in op.kinds:
        return values, values[0]._spec.dtype
    if len(values) == 2 and "f" in op.kinds and (pair := floats_and_number(op.name, *values)):
        return pair, pair[0]._spec.dtype
    context, operands, kinds = described(op.name, values)
    promoted = result_type(op.name, *kinds)
    dtype = op.dtype_for(promoted)
    if op is POW and dtype.kind == "i":
        _refuse_negative_power(operands[1])
    plain = [x for x in operands if not isinstance(x, Image)]
    tensors = iter(as_operands(op.name, plain, context, dtype, mixed=dtype == promoted))
    inputs = [
        x.astype(dtype, copy=False) if isinstance(x, Image) else next(tensors) for x in operands
    ]
    return inputs, dtype


def _refuse_negative_power(power: Any) -> None:
    if not isinstance(power, Array) and np.any(power < 0):
        raise ArgumentError(
            f"pow: an integer to a negative power, {np.min(power)}, is not an integer. Make the "
            "base or the power a float."
        )
