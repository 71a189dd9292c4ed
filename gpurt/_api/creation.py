"""Makes tensors."""

from typing import Any

from numpy.typing import DTypeLike

from gpurt._api.execute import apply, new_tensor
from gpurt._api.hardware import DeviceLike, context_of
from gpurt._api.image import Image
from gpurt._api.joining import stacked
from gpurt._api.operands import converted, first_tensor, host_array, require_tensor, scalar
from gpurt._api.tensor import Tensor
from gpurt._api.transfer import is_readable, upload
from gpurt._core.dtypes import as_dtype, float32
from gpurt._core.errors import ArgumentError
from gpurt._core.shapes import as_shape, integer, require_rank
from gpurt._core.spec import Shape, dense
from gpurt._graph.capture import active_recorder
from gpurt._ops.copying import COPY
from gpurt._runtime.storage import require_bindable

__all__ = [
    "array",
    "asarray",
    "ascontiguousarray",
    "constant",
    "copy",
    "empty",
    "empty_like",
    "full",
    "full_like",
    "ones",
    "ones_like",
    "zeros",
    "zeros_like",
]


def asarray(
    obj: Any, dtype: DTypeLike | None = None, device: DeviceLike = None, *, copy: bool | None = None
) -> Tensor:
    """Copies host data to a device. A tensor that already fits is returned as it is."""
    x = _on_device("asarray", obj, dtype, device, constant=False)
    if copy is False and x is not obj:
        raise ArgumentError(
            f"asarray: this {type(obj).__name__} needs a copy to become a tensor of {x.dtype} on "
            f"{x.device.name}. Drop copy=False."
        )
    return x.copy() if copy and x is obj else x


def array(
    obj: Any,
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    ndmin: int = 0,
    device: DeviceLike = None,
) -> Tensor:
    """As `asarray`, but by default a copy. Axes of size 1 are put in front to make `ndmin`."""
    x = asarray(obj, dtype, device, copy=copy)
    require_rank("array", ndmin := integer("array", "ndmin", ndmin))
    return x[(None,) * (ndmin - x.ndim)] if ndmin > x.ndim else x


def copy(a: Any) -> Tensor:
    """A row-major copy."""
    return asarray(a, copy=True)


def ascontiguousarray(a: Any, dtype: DTypeLike | None = None) -> Tensor:
    """Row-major, with one axis or more. It is a copy only if it has to be."""
    x = array(a, dtype, copy=None, ndmin=1)
    return x if x._spec.is_contiguous else x.copy()


def constant(obj: Any, dtype: DTypeLike | None = None, device: DeviceLike = None) -> Tensor:
    """A read-only copy. `compile` folds and packs constants once, so make weights with this."""
    x = _on_device("constant", obj, dtype, device, constant=True)
    if x is obj and not x._storage.constant:
        x = x.copy()
    x._storage.constant = True
    return x


asarray.__module__ = constant.__module__ = "gpurt"  # Pickles name the public path.


def _on_device(
    op: str, obj: Any, dtype: DTypeLike | None, device: DeviceLike, *, constant: bool
) -> Tensor:
    wanted = None if dtype is None else as_dtype(op, dtype)
    if isinstance(obj, Image):
        obj = obj.to_tensor()
    elif isinstance(obj, bytes):  # A buffer, where NumPy sees a string.
        obj = memoryview(obj)
    elif (first := first_tensor(obj)) is not None:
        # Host data joins the tensors, but those move only to a device that is named.
        beside = first.device if device is None else device
        homes = (beside if first_tensor([x]) is None else device for x in obj)
        parts = [
            _on_device(op, x, dtype, home, constant=False)
            for x, home in zip(obj, homes, strict=True)
        ]
        return stacked(op, parts, 0)
    if isinstance(obj, Tensor) and (device is None or context_of(device) is obj._storage.context):
        return obj if wanted is None else converted(op, obj, wanted)
    if isinstance(obj, Tensor) and active_recorder() and not is_readable(obj):
        raise ArgumentError(
            f"compile: a function runs on one device, so it cannot move a tensor from "
            f"{obj._storage.context} to {context_of(device)}. Call to_device outside it."
        )
    host, wanted = host_array(op, obj, wanted)
    if active_recorder() and not constant:  # Each call must start from these values again.
        return upload(context_of(device), host, wanted, constant=True).copy()
    return upload(context_of(device), host, wanted, constant=constant)


def empty(shape: int | Shape, dtype: DTypeLike | None = None, device: DeviceLike = None) -> Tensor:
    """A tensor that holds whatever its memory held before."""
    spec = dense(as_shape("empty", shape), float32 if dtype is None else as_dtype("empty", dtype))
    return new_tensor("empty", context_of(device), spec)


def full(
    shape: int | Shape, fill_value: float, dtype: DTypeLike | None = None, device: DeviceLike = None
) -> Tensor:
    """A tensor of one value, by default in the dtype that `asarray` gives it."""
    return filled("full", shape, fill_value, dtype, device)


def zeros(shape: int | Shape, dtype: DTypeLike | None = None, device: DeviceLike = None) -> Tensor:
    """Zeros, by default float32."""
    return filled("zeros", shape, 0.0, dtype, device)


def ones(shape: int | Shape, dtype: DTypeLike | None = None, device: DeviceLike = None) -> Tensor:
    """Ones, by default float32."""
    return filled("ones", shape, 1.0, dtype, device)


def empty_like(x: Tensor, /, dtype: DTypeLike | None = None, device: DeviceLike = None) -> Tensor:
    """`empty`, with the shape of `x`, and by default its dtype and device."""
    options = _like("empty_like", x, dtype, device)
    return empty(x.shape, *options)


def full_like(
    x: Tensor, /, fill_value: float, dtype: DTypeLike | None = None, device: DeviceLike = None
) -> Tensor:
    """`full`, with the shape of `x`, and by default its dtype and device."""
    return _filled_like("full_like", x, fill_value, dtype, device)


def zeros_like(x: Tensor, /, dtype: DTypeLike | None = None, device: DeviceLike = None) -> Tensor:
    """`zeros`, with the shape of `x`, and by default its dtype and device."""
    return _filled_like("zeros_like", x, 0, dtype, device)


def ones_like(x: Tensor, /, dtype: DTypeLike | None = None, device: DeviceLike = None) -> Tensor:
    """`ones`, with the shape of `x`, and by default its dtype and device."""
    return _filled_like("ones_like", x, 1, dtype, device)


def filled(
    op: str, shape: int | Shape, fill_value: float, dtype: DTypeLike | None, device: DeviceLike
) -> Tensor:
    if isinstance(fill_value, Tensor):
        _require_number(op, fill_value.shape)
        one = _on_device(op, fill_value, dtype, device, constant=False)
    else:
        value, wanted = host_array(op, fill_value, None if dtype is None else as_dtype(op, dtype))
        _require_number(op, value.shape)
        one = scalar(op, context_of(device), value, wanted)
    everywhere = Tensor(one._storage, one._spec.broadcast(as_shape(op, shape)))
    require_bindable(op, everywhere.nbytes, one._storage.context.caps)
    return apply(COPY, everywhere, dtype=one.dtype, order=None)


def _require_number(op: str, shape: Shape) -> None:
    if shape:
        raise ArgumentError(f"{op}: fill_value must be a number, but has shape {shape}.")


def _filled_like(
    op: str, x: Tensor, fill_value: float, dtype: DTypeLike | None, device: DeviceLike
) -> Tensor:
    options = _like(op, x, dtype, device)
    return filled(op, x.shape, fill_value, *options)


def _like(
    op: str, x: Tensor, dtype: DTypeLike | None, device: DeviceLike
) -> tuple[DTypeLike, DeviceLike]:
    require_tensor(op, x)
    return x.dtype if dtype is None else dtype, x.device if device is None else device
