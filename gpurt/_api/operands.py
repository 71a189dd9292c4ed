"""Turns what callers pass (tensors, numbers, arrays and lists) into tensors."""

import sys
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from gpurt import _api
from gpurt._api.execute import apply
from gpurt._api.image import Image
from gpurt._api.tensor import Tensor
from gpurt._api.transfer import upload
from gpurt._core.dtypes import DType, as_dtype, float32, int64, require_float, result_type
from gpurt._core.errors import ArgumentError, UnsupportedError
from gpurt._core.shapes import MOST_AXES
from gpurt._ops.copying import COPY
from gpurt._runtime.context import Context
from gpurt._runtime.selection import open_context
from gpurt._runtime.storage import require_bindable
from gpurt._runtime.warning import warn

_Given = TypeVar("_Given")
_NUMBERS = (float, int, np.integer, np.bool_)
_LARGEST_FLOAT16 = 65504


def host_array(op: str, data: Any, dtype: DType | None) -> tuple[NDArray[Any], DType]:
    """`data` as an array, and the dtype that it gets on a device."""
    if type(data) is np.ndarray and data.dtype is dtype:  # Most feeds of a model.
        return data, dtype
    _refuse_image(op, data)
    # Naming `np.ma` imports it, which takes a while.
    if "numpy.ma" in sys.modules and isinstance(data, np.ma.MaskedArray):
        raise ArgumentError(f"{op}: a tensor has no mask. Pass x.filled(value).")
    try:
        host = np.asarray(data)
        if host.dtype.kind in "OSUVMm":
            raise TypeError(f"its elements have dtype {host.dtype}")
        if dtype is not None and dtype.kind in "iu" and not hasattr(data, "dtype"):
            host = np.asarray(data, dtype)  # Refuses a Python number that would wrap around.
    except (TypeError, ValueError, OverflowError) as error:
        raise ArgumentError(
            f"{op}: cannot make a tensor of this {type(data).__name__}: {error}. Pass a number, a "
            "NumPy array, or evenly nested lists of numbers."
        ) from None
    if host.dtype.kind == "c" or (dtype is None and host.dtype.char != "d"):
        dtype = as_dtype(op, host.dtype)
    elif dtype is None and hasattr(data, "dtype"):
        warn(f"{op}: float64 becomes float32 on a device. Pass dtype=gpurt.float32 to accept that.")
    return host, float32 if dtype is None else dtype


def first_tensor(nest: Any) -> Tensor | None:
    """Goes through nested lists a level at a time, which spares Python a step for each number."""
    if not isinstance(nest, (list, tuple)):
        return None
    level = nest
    for _ in range(MOST_AXES):
        kinds = set(map(type, level))
        if Tensor in kinds:
            return next(x for x in level if type(x) is Tensor)
        if kinds.isdisjoint((list, tuple)):
            break
        level = list(chain.from_iterable(x for x in level if isinstance(x, list | tuple)))
    return None


def context_among(values: Sequence[Any]) -> Context:
    """The first tensor's device, or else the default one."""
    tensor = first_tensor(values)
    return open_context() if tensor is None else tensor._storage.context


def beside(op: str, x: _Given, *others: Any) -> _Given:
    """For an operand that is not promoted with the `others`. If it is host data, it joins them."""
    if isinstance(x, Tensor | Image) or first_tensor(x) is not None:
        return x
    return cast(_Given, upload(context_among(others), *host_array(op, x, None), constant=True))


def scalar(op: str, context: Context, value: Any, dtype: DType) -> Tensor:
    """A constant 0-D tensor. Numbers that recur are uploaded once."""
    try:
        # As a Python number, it is refused where it would wrap around.
        bits = dtype.type(value.item() if hasattr(value, "item") else value).tobytes()
    except (ValueError, OverflowError):
        raise ArgumentError(f"{op}: {dtype} cannot hold {value!r}.") from None
    return _cached_scalar(context, bits, dtype)


@lru_cache(maxsize=256)
def _cached_scalar(context: Context, bits: bytes, dtype: DType) -> Tensor:
    return upload(context, np.frombuffer(bits, dtype).reshape(()), dtype, constant=True)


_scalar_by_value = lru_cache(maxsize=256)(scalar)


def as_operand(op: str, value: Any, context: Context, dtype: DType) -> Tensor:
    """`value` in `dtype`, for reading only."""
    if isinstance(value, Tensor):
        return converted(op, value, dtype)
    if isinstance(value, _NUMBERS):
        return scalar(op, context, value, dtype)
    if first_tensor(value) is not None:
        return _api.asarray(value, dtype)
    return upload(context, *host_array(op, value, dtype), constant=True)


def converted(op: str, x: Tensor, dtype: DType) -> Tensor:
    if x.dtype == dtype:
        return x
    require_bindable(op, x.size * dtype.itemsize, x._storage.context.caps)  # In the caller's name.
    return apply(COPY, x, dtype=dtype, order=x._spec.memory_order())


def rounded_like(x: Tensor, result: Tensor) -> Tensor:
    """A float32 result, in the dtype of `x` if that is a float."""
    return converted("astype", result, x.dtype) if x.dtype.kind == "f" else result


def described(op: str, values: Sequence[Any]) -> tuple[Context, list[Any], list[DType | float]]:
    """The values' device; each, with host data as an array or a number; and how it is promoted."""
    context, operands, kinds = None, [], list[DType | float]()
    for x in values:
        if isinstance(x, (list, tuple)) and first_tensor(x) is not None:
            x = _api.asarray(x)  # Stacked on the device, where NumPy would download each.
        if isinstance(x, (Tensor, Image)):
            context = context or x._storage.context
            kinds.append(x._spec.dtype)
        elif type(x) in (bool, int, float):
            kinds.append(x)  # As in NumPy, only Python's numbers adapt to the others.
        else:
            host, dtype = host_array(op, x, float32 if isinstance(x, float) else None)
            x = host if host.ndim else host.item()
            kinds.append(dtype)
        operands.append(x)
    return context or open_context(), operands, kinds


def as_operands(
    op: str, values: Sequence[Any], context: Context, dtype: DType, *, mixed: bool = False
) -> tuple[Tensor, ...]:
    """If `mixed`, integer tensors keep their dtypes, as shaders widen them while they load."""
    kept = Tensor if mixed and dtype.kind != "f" else ()
    return tuple([x if isinstance(x, kept) else as_operand(op, x, context, dtype) for x in values])


def unified(op: str, *values: Any) -> tuple[Tensor, ...]:
    """Tensors of the promoted dtype, for reading only."""
    if share_dtype(values):
        return values
    context, operands, kinds = described(op, values)
    return as_operands(op, operands, context, result_type(op, *kinds))


def unified_as_arrays(op: str, *values: Any) -> tuple[Tensor, ...]:
    """As `unified`, but beside integers a Python integer is an int64, as if it were in a list.

    NumPy lets numbers adapt in its elementwise functions, and in few others.
    """
    dtypes = [x.dtype for x in values if isinstance(x, (Tensor, np.ndarray))]
    if int in map(type, values) and all(np.can_cast(dtype, int64) for dtype in dtypes):
        values = tuple(np.asarray(x) if type(x) is int else x for x in values)
    return unified(op, *values)


def promoted(op: str, *values: Any) -> tuple[Tensor, ...]:
    """As `unified`, for ops that take floats alone."""
    for x in values:
        if isinstance(x, Tensor):
            require_float(op, x._spec.dtype)
    tensors = unified(op, *values)
    require_float(op, tensors[0]._spec.dtype)
    return tensors


def share_dtype(values: Sequence[Any]) -> bool:
    """Whether all are tensors of one dtype, which most calls are."""
    for x in values:
        if type(x) is not Tensor or x._spec.dtype is not values[0]._spec.dtype:
            return False
    return True


def floats_and_number(op: str, x1: Any, x2: Any) -> tuple[Tensor, Tensor] | None:
    """`unified`, if one is a float tensor and the other a Python number: the next commonest."""
    x, number = (x1, x2) if type(x1) is Tensor else (x2, x1)
    if type(x) is not Tensor or type(number) not in (float, int) or x._spec.dtype.kind != "f":
        return None
    # Zero equals minus zero, and what overflows must warn each time.
    make = _scalar_by_value if 0 < abs(number) <= _LARGEST_FLOAT16 else scalar
    other = make(op, x._storage.context, number, x._spec.dtype)
    return (x, other) if x is x1 else (other, x)


def require_tensor(op: str, x: object) -> None:
    if not isinstance(x, Tensor):
        _refuse_image(op, x)
        raise ArgumentError(
            f"{op}: takes a gpurt tensor, but got a {type(x).__name__}. Use gpurt.asarray(x)."
        )


def _refuse_image(op: str, x: object) -> None:
    if isinstance(x, Image):
        raise UnsupportedError(f"{op}: takes tensors, not images. Pass image.to_tensor().")
