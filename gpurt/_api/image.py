"""The image. `execute` imports it, so it reaches the functions above that through the package."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NoReturn, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpurt import _api
from gpurt._api.hardware import Device, DeviceLike, context_of, device_of
from gpurt._core.dtypes import DType, as_dtype, float32, int32, result_type
from gpurt._core.errors import ArgumentError, ShapeError, UnsupportedError
from gpurt._core.shapes import as_axes, as_axis, as_shape, require_broadcast
from gpurt._core.spec import Shape, Spec
from gpurt._ops import elementwise
from gpurt._ops.image_blit import (
    IMAGE_ASSIGNMENT,
    IMAGE_CONCAT,
    IMAGE_SLICE,
    IN_ORDER,
    box_of,
    whole,
)
from gpurt._ops.image_conversion import FROM_IMAGE, TO_IMAGE, checked_image, order_of
from gpurt._runtime.storage import Storage

if TYPE_CHECKING:
    from gpurt._api.tensor import Tensor

__all__ = ["Image"]

_Operator = Callable[["Image", Any], "Image"]


def _operators(op: elementwise.Elementwise) -> tuple[_Operator, _Operator, _Operator]:
    """The plain, the reflected and the in-place spelling of an op."""

    def plain(a: Any, b: Any) -> "Image":
        return cast(Image, _api.evaluation.compute(op, a, b))

    def in_place(image: "Image", other: Any) -> "Image":
        _api.evaluation.update(op, image, other)
        return image

    return plain, lambda image, other: plain(other, image), in_place


def _refuse_truth(*_operands: object) -> NoReturn:
    raise UnsupportedError("An image cannot be compared, or hold bool. Use image.to_tensor().")


class Image:
    """A feature map (N, C, H, W) of float32, float16 or int32, as RGBA texels.

    Element (n, c, h, w) is lane c % 4 of texel (c // 4 * W + w, n * H + h), and spare lanes are
    zero. It is a Vulkan storage image, or where the driver has none, the same texels in a buffer.
    An image has no views: an index or a permutation copies.
    """

    __slots__ = ("__weakref__", "_spec", "_storage")
    __array_ufunc__ = None  # As for a tensor.

    def __init__(self, storage: Storage, spec: Spec) -> None:
        self._storage = storage
        self._spec = spec

    @staticmethod
    def from_tensor(x: Any, layout: str = "NCHW", *, shape: Shape | None = None) -> "Image":
        """Copies a tensor, or host data, whose axes are in that layout.

        "NCHW" and "NHWC" have four axes; missing ones lead, with size 1. "NC4HW4" (or "nChw4c"),
        MNN's "Cnhw4c" and the texels' own "nhCw4c" have five. `shape` is the image's, (N, C, H, W):
        pass it for a flat tensor, or to say how many channels the last block holds.
        """
        op = "Image.from_tensor"
        order, shape = order_of(op, layout), None if shape is None else as_shape(op, shape)
        return cast(Image, execute.apply(TO_IMAGE, _api.asarray(x), order=order, shape=shape))

    def to_tensor(self, layout: str = "NCHW") -> "Tensor":
        """A row-major tensor in a layout of `from_tensor`. Padding is zero."""
        order = order_of("Image.to_tensor", layout)
        return cast("Tensor", execute.apply(FROM_IMAGE, self, order=order))

    @staticmethod
    def full(
        shape: Shape, fill_value: float, dtype: DTypeLike | None = None, device: DeviceLike = None
    ) -> "Image":
        """An image of one value: by default int32 for an integer, and otherwise float32."""
        default = int32 if isinstance(fill_value, int | np.integer) else float32
        dtype = default if dtype is None else as_dtype("Image.full", dtype)
        spec = checked_image("Image.full", as_shape("Image.full", shape), dtype)
        value = _api.full((), fill_value, dtype, device)
        return Image.from_tensor(_api.broadcast_to(value, spec.shape))

    @staticmethod
    def zeros(shape: Shape, dtype: DTypeLike | None = None, device: DeviceLike = None) -> "Image":
        """An image of zeros, by default float32."""
        return Image.full(shape, 0.0, dtype, device)

    @staticmethod
    def concat(images: Iterable["Image"], /, axis: int = 0) -> "Image":
        """Joins images along an axis. Dtypes promote."""
        op = "Image.concat"
        parts = list(images) if isinstance(images, Iterable) else []
        if not parts or not all(isinstance(x, Image) for x in parts):
            raise ArgumentError(f"{op}: takes a list of one or more images. Use from_tensor.")
        axis = as_axis(op, axis, 4)
        dtype = result_type(op, *(x.dtype for x in parts))
        return execute.apply(IMAGE_CONCAT, *(x.astype(dtype, copy=False) for x in parts), axis=axis)

    @property
    def shape(self) -> Shape:
        """(N, C, H, W)."""
        return self._spec.shape

    @property
    def extent(self) -> tuple[int, int]:
        """The width and height in texels."""
        return self._spec.extent[:2]

    @property
    def dtype(self) -> DType:
        """float32, float16 or int32."""
        return self._spec.dtype

    @property
    def ndim(self) -> int:
        """Always 4."""
        return self._spec.ndim

    @property
    def size(self) -> int:
        """The number of elements, without the spare lanes."""
        return self._spec.size

    @property
    def nbytes(self) -> int:
        """The bytes of its texels, with the spare lanes."""
        return self._spec.nbytes

    @property
    def device(self) -> Device:
        """The device that holds it."""
        return device_of(self._storage.context)

    def to_device(self, device: DeviceLike, /) -> "Image":
        """A copy on another device, by way of the host, or itself if it is there already."""
        if device is None or context_of(device) is self._storage.context:
            return self
        return Image.from_tensor(self.to_tensor().to_device(device))

    def __repr__(self) -> str:
        return f"Image(shape={self.shape}, dtype={self.dtype}, extent={self.extent})"

    def numpy(self) -> NDArray[Any]:
        """A copy on the host, as (N, C, H, W)."""
        return self.to_tensor().numpy()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return self.to_tensor().__array__(dtype, copy)

    def __reduce__(self) -> tuple[Any, ...]:
        return Image.from_tensor, (self.numpy(),)

    def copy(self) -> "Image":
        """A copy on the same device."""
        return self[...]

    def __copy__(self) -> "Image":
        return self.copy()

    def __deepcopy__(self, _memo: object) -> "Image":
        return self.copy()

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> "Image":
        """Converts. With `copy=False`, an image that already fits is returned as it is."""
        dtype = checked_image("Image.astype", self.shape, as_dtype("Image.astype", dtype)).dtype
        if dtype == self.dtype:
            return self.copy() if copy else self
        return Image.from_tensor(self.to_tensor("nhCw4c").astype(dtype), "nhCw4c", shape=self.shape)

    def permute_dims(self, axes: Shape) -> "Image":
        """A copy whose axis i is `axes[i]` of this one."""
        axes = as_axes("Image.permute_dims", axes, 4)
        if len(axes) != 4:
            raise ShapeError(f"Image.permute_dims: takes all four axes, but got {axes}.")
        return execute.apply(IMAGE_SLICE, self, box=whole(self.shape), axes=axes)

    def __getitem__(self, key: Any) -> "Image":
        """A copy of what integers and slices select. An integer keeps its axis, with size 1."""
        return execute.apply(IMAGE_SLICE, self, box=box_of(self.shape, key), axes=IN_ORDER)

    def __setitem__(self, key: Any, value: Any) -> None:
        """Broadcasts an image, a tensor, host data or a number to the shape of `self[key]`."""
        box = box_of(self.shape, key)
        if isinstance(value, Image | _api.Tensor):
            value = value.astype(self.dtype, copy=value is self)
        else:
            value = _api.constant(value, self.dtype, self.device)
        require_broadcast("assignment", value.shape, tuple(map(len, box)))
        execute.apply_into(IMAGE_ASSIGNMENT, (self,), (value,), box=box)

    def fill(self, value: Any) -> None:
        """Sets every element, in place."""
        self[...] = value

    def __neg__(self) -> "Image":
        return _api.negative(self)

    def __pos__(self) -> "Image":
        return self.copy()

    def __abs__(self) -> "Image":
        return _api.abs(self)

    def __matmul__(self, other: Any) -> "Image":
        return _api.matmul(self, other)

    def __rmatmul__(self, other: "Tensor") -> "Image":
        return _api.matmul(other, self)

    def __imatmul__(self, other: Any) -> "Image":
        product = self @ other
        if product.shape != self.shape:
            raise ShapeError(f"matmul: a product of {product.shape} cannot replace {self.shape}.")
        self[...] = product
        return self

    __add__, __radd__, __iadd__ = _operators(elementwise.ADD)
    __sub__, __rsub__, __isub__ = _operators(elementwise.SUBTRACT)
    __mul__, __rmul__, __imul__ = _operators(elementwise.MULTIPLY)
    __truediv__, __rtruediv__, __itruediv__ = _operators(elementwise.DIVIDE)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(elementwise.FLOOR_DIVIDE)
    __mod__, __rmod__, __imod__ = _operators(elementwise.REMAINDER)
    __pow__, __rpow__, __ipow__ = _operators(elementwise.POW)
    # For == and bool, Python's defaults would be silently wrong answers.
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __bool__ = _refuse_truth


Image.from_tensor.__module__ = "gpurt"  # Pickles name the public path.

from gpurt._api import execute  # noqa: E402
