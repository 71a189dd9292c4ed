"""The tensor. Its methods are spellings of the functions in the modules beside it."""

from collections.abc import Callable, Iterator
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpurt._api.hardware import Device, device_of
from gpurt._core.dtypes import DType
from gpurt._core.errors import ArgumentError, ShapeError, UnsupportedError
from gpurt._core.indexing import select
from gpurt._core.spec import Shape, Spec
from gpurt._ops import elementwise
from gpurt._runtime.storage import Storage

__all__ = ["Tensor"]

Axis = int | tuple[int, ...] | None


def _unsupported(what: str) -> Callable[..., Any]:
    def refuse(*_operands: object) -> NoReturn:
        raise UnsupportedError(
            f"{what} is not supported on tensors yet. Do it on the host, with np.asarray(x)."
        )

    return refuse


class Tensor:
    """A strided view of device memory. Make one with `gpurt.asarray`, `gpurt.zeros` and so on."""

    __slots__ = ("__weakref__", "_spec", "_storage")
    # NumPy then defers to this class's operators, instead of quietly computing on the host.
    __array_ufunc__ = None

    def __init__(self, storage: Storage, spec: Spec) -> None:
        self._storage = storage
        self._spec = spec

    @property
    def shape(self) -> Shape:
        return self._spec.shape

    @property
    def dtype(self) -> DType:
        return self._spec.dtype

    @property
    def ndim(self) -> int:
        return self._spec.ndim

    @property
    def size(self) -> int:
        return self._spec.size

    @property
    def nbytes(self) -> int:
        return self._spec.nbytes

    @property
    def device(self) -> Device:
        return device_of(self._storage.context)

    def __repr__(self) -> str:
        if not transfer.is_readable(self):
            return f"Tensor(shape={self.shape}, dtype={self.dtype})"
        values = np.array2string(self.numpy(), separator=", ", prefix="Tensor(")
        return f"Tensor({values}, dtype={self.dtype})"

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    # To the host. These wait for the device.

    def numpy(self) -> NDArray[Any]:
        """A copy on the host."""
        return transfer.download(self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ArgumentError("A tensor is on a device, so NumPy needs a copy. Drop copy=False.")
        return np.asarray(self.numpy(), dtype)

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def item(self) -> Any:
        if self.size != 1:
            raise ShapeError(f"Only one element makes a number, but the shape is {self.shape}.")
        return self.numpy().item()

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __reduce__(self) -> tuple[Any, ...]:
        return creation.asarray, (self.numpy(),)

    # Views and copies.

    def __getitem__(self, key: Any) -> "Tensor":
        return Tensor(self._storage, select(self._spec, key))

    def __setitem__(self, key: Any, value: Any) -> None:
        manipulation.assign(self[key], value)

    def __len__(self) -> int:
        if not self.shape:
            raise ArgumentError("A 0-D tensor has no length, and nothing to iterate over.")
        return self.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[index] for index in range(len(self)))

    @property
    def T(self) -> "Tensor":  # noqa: N802
        return manipulation.permute_dims(self, tuple(reversed(range(self.ndim))))

    @property
    def mT(self) -> "Tensor":  # noqa: N802
        return manipulation.matrix_transpose(self)

    def reshape(self, *shape: Any) -> "Tensor":
        return manipulation.reshape(self, shape[0] if len(shape) == 1 else shape)

    def squeeze(self, axis: Axis = None) -> "Tensor":
        return manipulation.squeeze(self, axis)

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> "Tensor":
        return manipulation.astype(self, dtype, copy=copy)

    def copy(self) -> "Tensor":
        return manipulation.copied(self)

    def __copy__(self) -> "Tensor":
        return self.copy()

    def __deepcopy__(self, _memo: object) -> "Tensor":
        return self.copy()

    # Reductions. They take what `np.sum(x)` and the like pass on, so those run on the device too.

    def sum(
        self,
        axis: Axis = None,
        dtype: DTypeLike | None = None,
        out: None = None,
        keepdims: bool = False,
    ) -> "Tensor":
        _refuse_out("sum", out)
        return statistics.sum(self, axis, dtype=dtype, keepdims=keepdims)

    def prod(
        self,
        axis: Axis = None,
        dtype: DTypeLike | None = None,
        out: None = None,
        keepdims: bool = False,
    ) -> "Tensor":
        _refuse_out("prod", out)
        return statistics.prod(self, axis, dtype=dtype, keepdims=keepdims)

    def mean(
        self,
        axis: Axis = None,
        dtype: DTypeLike | None = None,
        out: None = None,
        keepdims: bool = False,
    ) -> "Tensor":
        _refuse_out("mean", out)
        return statistics.mean(self, axis, dtype=dtype, keepdims=keepdims)

    def max(self, axis: Axis = None, out: None = None, keepdims: bool = False) -> "Tensor":
        _refuse_out("max", out)
        return statistics.max(self, axis, keepdims=keepdims)

    def min(self, axis: Axis = None, out: None = None, keepdims: bool = False) -> "Tensor":
        _refuse_out("min", out)
        return statistics.min(self, axis, keepdims=keepdims)

    # Operators.

    def __neg__(self) -> "Tensor":
        return arithmetic.negative(self)

    def __pos__(self) -> "Tensor":
        return self.copy()

    def __abs__(self) -> "Tensor":
        return arithmetic.abs(self)

    def __add__(self, other: Any) -> "Tensor":
        return arithmetic.add(self, other)

    def __radd__(self, other: Any) -> "Tensor":
        return arithmetic.add(other, self)

    def __iadd__(self, other: Any) -> Self:
        arithmetic.update(elementwise.ADD, self, other)
        return self

    def __sub__(self, other: Any) -> "Tensor":
        return arithmetic.subtract(self, other)

    def __rsub__(self, other: Any) -> "Tensor":
        return arithmetic.subtract(other, self)

    def __isub__(self, other: Any) -> Self:
        arithmetic.update(elementwise.SUBTRACT, self, other)
        return self

    def __mul__(self, other: Any) -> "Tensor":
        return arithmetic.multiply(self, other)

    def __rmul__(self, other: Any) -> "Tensor":
        return arithmetic.multiply(other, self)

    def __imul__(self, other: Any) -> Self:
        arithmetic.update(elementwise.MULTIPLY, self, other)
        return self

    def __truediv__(self, other: Any) -> "Tensor":
        return arithmetic.divide(self, other)

    def __rtruediv__(self, other: Any) -> "Tensor":
        return arithmetic.divide(other, self)

    def __itruediv__(self, other: Any) -> Self:
        arithmetic.update(elementwise.DIVIDE, self, other)
        return self

    def __pow__(self, other: Any) -> "Tensor":
        return arithmetic.pow(self, other)

    def __rpow__(self, other: Any) -> "Tensor":
        return arithmetic.pow(other, self)

    def __ipow__(self, other: Any) -> Self:
        arithmetic.update(elementwise.POW, self, other)
        return self

    def __matmul__(self, other: Any) -> "Tensor":
        return linear_algebra.matmul(self, other)

    def __rmatmul__(self, other: Any) -> "Tensor":
        return linear_algebra.matmul(other, self)

    def __imatmul__(self, other: Any) -> Self:
        product = linear_algebra.matmul(self, other)
        if product.shape != self.shape:
            raise ShapeError(f"matmul: a product of {product.shape} cannot replace {self.shape}.")
        self[...] = product
        return self

    # For ==, Python's default, identity, would be a silently wrong answer.
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _unsupported("Comparison")
    __floordiv__ = __rfloordiv__ = _unsupported("//")
    __mod__ = __rmod__ = _unsupported("%")
    __divmod__ = __rdivmod__ = _unsupported("divmod")
    __and__ = __rand__ = _unsupported("&")
    __or__ = __ror__ = _unsupported("|")
    __xor__ = __rxor__ = _unsupported("^")
    __lshift__ = __rlshift__ = _unsupported("<<")
    __rshift__ = __rrshift__ = _unsupported(">>")
    __invert__ = _unsupported("~")


def _refuse_out(op: str, out: object) -> None:
    if out is not None:
        raise UnsupportedError(f"{op}: out= is not supported. Assign the result: out[...] = y.")


from gpurt._api import (  # noqa: E402
    arithmetic,
    creation,
    linear_algebra,
    manipulation,
    statistics,
    transfer,
)
