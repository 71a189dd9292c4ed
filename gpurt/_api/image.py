"""The image."""

from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpurt._api.hardware import Device, device_of
from gpurt._core.dtypes import DType
from gpurt._core.spec import Shape, Spec
from gpurt._ops.image_conversion import FROM_IMAGE, TO_IMAGE
from gpurt._runtime.storage import Storage

if TYPE_CHECKING:
    from gpurt._api.tensor import Tensor

__all__ = ["Image"]


class Image:
    __slots__ = ("__weakref__", "_spec", "_storage")
    __array_ufunc__ = None

    def __init__(self, storage: Storage, spec: Spec) -> None:
        self._storage = storage
        self._spec = spec

    @staticmethod
    def from_tensor(x: "Tensor") -> "Image":
        return cast(Image, execute.apply(TO_IMAGE, x))

    def to_tensor(self) -> "Tensor":
        return cast("Tensor", execute.apply(FROM_IMAGE, self))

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
    def device(self) -> Device:
        return device_of(self._storage.context)

    def numpy(self) -> NDArray[Any]:
        return self.to_tensor().numpy()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.numpy(), dtype)


from gpurt._api import execute  # noqa: E402
