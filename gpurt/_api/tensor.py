"""The tensor. Its methods are spellings of the functions in the modules beside it."""

import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpurt import _api
from gpurt._api import methods
from gpurt._api.hardware import Device, DeviceLike, device_of
from gpurt._core.dtypes import DType
from gpurt._core.errors import ArgumentError, ShapeError, UnsupportedError
from gpurt._core.indexing import select
from gpurt._core.shapes import integer
from gpurt._core.spec import Shape, Spec
from gpurt._runtime.storage import Storage

__all__ = ["Tensor"]

Axis = int | tuple[int, ...] | None


class Tensor:
    """A strided view of device memory. Make one with `gpurt.asarray`, `gpurt.zeros` and so on.

    It has NumPy's indexing and operators, in place too. The methods take `out` only because
    `np.sum(x)` and the like pass it on, and it must be None.
    """

    __slots__ = ("__weakref__", "_spec", "_storage")
    # NumPy then defers to this class's operators, instead of quietly computing on the host.
    __array_ufunc__ = None

    def __init__(self, storage: Storage, spec: Spec) -> None:
        self._storage = storage
        self._spec = spec

    @property
    def shape(self) -> Shape:
        """The size of each axis."""
        return self._spec.shape

    @property
    def dtype(self) -> DType:
        """The type of its elements, a NumPy dtype."""
        return self._spec.dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._spec.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._spec.size

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return self._spec.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes of all its elements."""
        return self._spec.nbytes

    @property
    def strides(self) -> Shape:
        """The step along each axis, in bytes as NumPy's."""
        return tuple(stride * self.itemsize for stride in self._spec.strides)

    @property
    def device(self) -> Device:
        """The device that holds it."""
        return device_of(self._storage.context)

    def to_device(self, device: DeviceLike, /, *, stream: None = None) -> "Tensor":
        """A copy on another device, by way of the host, or itself if it is there already.

        A constant stays constant.
        """
        if stream is not None:
            raise ArgumentError(f"to_device: a device has one stream, but got stream={stream!r}.")
        return self._maker()(self, device=device)

    def _maker(self) -> Callable[..., "Tensor"]:
        return _api.constant if self._storage.constant else _api.asarray

    def __array_namespace__(self, *, api_version: str | None = None) -> ModuleType:
        inspection.require_version(api_version)
        return sys.modules["gpurt"]

    # To the host. These wait for the device.

    def __repr__(self) -> str:
        return printing.as_repr(self)

    def __str__(self) -> str:
        return printing.as_str(self)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def numpy(self) -> NDArray[Any]:
        """A copy on the host. It waits for the device."""
        return transfer.download(self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ArgumentError("A tensor is on a device, so NumPy needs a copy. Drop copy=False.")
        return np.asarray(self.numpy(), dtype)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A copy on the host."""
        return dlpack.export(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.VULKAN, self.device.index

    def tolist(self) -> Any:
        """Its elements as nested lists."""
        return self.numpy().tolist()

    def tobytes(self) -> bytes:
        """Its elements' bytes, in row-major order."""
        return self.numpy().tobytes()

    def item(self) -> Any:
        """Its only element, as a Python number."""
        if self.size != 1:
            raise ShapeError(f"Only one element makes a number, but the shape is {self.shape}.")
        return self.numpy().item()

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise ArgumentError(f"Only a 0-D integer is an index, not {self.dtype} {self.shape}.")
        return int(self)

    def __round__(self, ndigits: int | None = None) -> Any:
        """A tensor, except that a 0-D one rounds to a Python integer, as NumPy's scalars do."""
        if ndigits is None and not self.ndim:
            return round(self.item())
        return _api.round(self, ndigits or 0)

    def __bool__(self) -> bool:
        return bool(self.item())

    def __contains__(self, value: Any) -> bool:
        return bool(_api.any(self == value))

    def __reduce__(self) -> tuple[Any, ...]:
        return self._maker(), (self.numpy(),)

    # Views, copies and assignment.

    def __getitem__(self, key: Any) -> "Tensor":
        selection = select(self._spec, key, Tensor)
        if selection.arrays:
            return advanced_indexing.read(self, selection)
        return Tensor(self._storage, selection.view)

    def __setitem__(self, key: Any, value: Any) -> None:
        selection = select(self._spec, key, Tensor)
        if selection.arrays:
            advanced_indexing.write("assignment", self, selection, value)
        else:
            assignment.assign(Tensor(self._storage, selection.view), value)

    def __len__(self) -> int:
        if not self.shape:
            raise ArgumentError("A 0-D tensor has no length, and nothing to iterate over.")
        return self.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[index] for index in range(len(self)))

    @property
    def T(self) -> "Tensor":  # noqa: N802
        """A view with the axes reversed."""
        return manipulation.transpose(self)

    @property
    def mT(self) -> "Tensor":  # noqa: N802
        """A view with the last two axes exchanged."""
        return manipulation.matrix_transpose(self)

    def transpose(self, *axes: Any) -> "Tensor":
        """See `gpurt.transpose`. The axes may come one by one."""
        return manipulation.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> "Tensor":
        """See `gpurt.reshape`. The sizes may come one by one."""
        if order != "C":
            raise UnsupportedError(f"reshape: order={order!r} is not supported. Reshape x.T.")
        return manipulation.reshape(self, shape[0] if len(shape) == 1 else shape, copy=copy)

    def flatten(self) -> "Tensor":
        """A copy with one axis, in row-major order."""
        return self.reshape(self.size, copy=True)

    def view(self, dtype: DTypeLike | None = None) -> "Tensor":
        """The same bytes as another dtype. With another item size, the last axis changes size."""
        return manipulation.reinterpreted(self, self.dtype if dtype is None else dtype)

    def astype(self, dtype: DTypeLike, *, copy: bool = True, device: DeviceLike = None) -> "Tensor":
        """See `gpurt.astype`."""
        return manipulation.astype(self, dtype, copy=copy, device=device)

    def copy(self) -> "Tensor":
        """A row-major copy, which can be written to."""
        return manipulation.copied(self)

    def __copy__(self) -> "Tensor":
        return self.copy()

    def __deepcopy__(self, _memo: object) -> "Tensor":
        """Copies of a network share its constants, which nothing can change."""
        return self if self._storage.constant else self.copy()

    def fill(self, value: Any) -> None:
        """Sets every element, in place."""
        assignment.assign(self, value)

    # NumPy's other methods.

    def take(
        self, indices: Any, axis: Any = None, out: None = None, mode: Any = "raise"
    ) -> "Tensor":
        """See `gpurt.take`."""
        methods.refuse_out("take", out)
        return _api.take(self, indices, axis, mode=mode)

    def clip(self, min: Any = None, max: Any = None, out: None = None) -> "Tensor":
        """See `gpurt.clip`."""
        methods.refuse_out("clip", out)
        return _api.clip(self, min, max)

    def round(self, decimals: int = 0, out: None = None) -> "Tensor":
        """See `gpurt.round`."""
        methods.refuse_out("round", out)
        return _api.round(self, decimals)

    def argsort(
        self, axis: int | None = -1, kind: Any = None, order: None = None, *, stable: Any = None
    ) -> "Tensor":
        """See `gpurt.argsort`."""
        return _api.argsort(self, axis, kind)

    def sort(self, axis: int = -1, kind: Any = None, *, stable: Any = None) -> None:
        """Sorts in place."""
        assignment.assign(self, _api.sort(self, integer("sort", "axis", axis), kind))

    def nonzero(self) -> tuple["Tensor", ...]:
        """See `gpurt.nonzero`."""
        return _api.nonzero(self)

    squeeze, swapaxes, ravel = map(methods.plain, ("squeeze", "swapaxes", "ravel"))
    repeat, diagonal, trace, dot = map(methods.plain, ("repeat", "diagonal", "trace", "dot"))
    searchsorted, conj = map(methods.plain, ("searchsorted", "conj"))
    real, imag = property(methods.plain("real")), property(methods.plain("imag"))
    sum, prod, mean = map(methods.accumulation, ("sum", "prod", "mean"))
    cumsum, cumprod = map(methods.scan, ("cumsum", "cumprod"))
    max, min, all, any = map(methods.reduction, ("max", "min", "all", "any"))
    argmax, argmin = map(methods.reduction, ("argmax", "argmin"))
    std, var = map(methods.spread, ("std", "var"))

    # Operators.

    __neg__, __pos__, __abs__ = map(methods.plain, ("negative", "positive", "abs"))
    __invert__ = methods.plain("bitwise_invert")
    __add__, __radd__, __iadd__ = methods.operators("add")
    __sub__, __rsub__, __isub__ = methods.operators("subtract")
    __mul__, __rmul__, __imul__ = methods.operators("multiply")
    __truediv__, __rtruediv__, __itruediv__ = methods.operators("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = methods.operators("floor_divide")
    __mod__, __rmod__, __imod__ = methods.operators("remainder")
    __pow__, __rpow__, __ipow__ = methods.operators("pow")
    __and__, __rand__, __iand__ = methods.operators("bitwise_and")
    __or__, __ror__, __ior__ = methods.operators("bitwise_or")
    __xor__, __rxor__, __ixor__ = methods.operators("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = methods.operators("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = methods.operators("bitwise_right_shift")
    __matmul__, __rmatmul__ = methods.operators("matmul")[:2]
    __lt__, __le__ = map(methods.operator, ("less", "less_equal"))
    __gt__, __ge__ = map(methods.operator, ("greater", "greater_equal"))
    # As in NumPy, these leave a tensor without a hash.
    __eq__, __ne__ = map(methods.equality, ("equal", "not_equal"))  # type: ignore[assignment]

    def __divmod__(self, other: Any) -> tuple["Tensor", "Tensor"]:
        return _api.divmod(self, other)

    def __rdivmod__(self, other: Any) -> tuple["Tensor", "Tensor"]:
        return _api.divmod(other, self)

    def __imatmul__(self, other: Any) -> Self:
        product = _api.matmul(self, other)
        if product.shape != self.shape:
            raise ShapeError(f"matmul: a product of {product.shape} cannot replace {self.shape}.")
        if not np.can_cast(product.dtype, self.dtype, "same_kind"):
            raise ArgumentError(f"matmul: {self.dtype} cannot hold a product of {product.dtype}.")
        self[...] = product
        return self


from gpurt._api import (  # noqa: E402
    advanced_indexing,
    assignment,
    dlpack,
    inspection,
    manipulation,
    printing,
    transfer,
)
