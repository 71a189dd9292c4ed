"""How a tensor's elements lie in its storage, and the views that follow by arithmetic alone."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple

from gpurt._core.dtypes import DType

Shape = tuple[int, ...]


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def round_up(value: int, multiple: int) -> int:
    return ceil_div(value, multiple) * multiple


def power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()


class Extent(NamedTuple):
    """An image's size in texels, and the dtype of their four lanes."""

    width: int
    height: int
    dtype: DType

    @property
    def nbytes(self) -> int:
        return self.width * self.height * 4 * self.dtype.itemsize


# What a storage takes of the device: bytes of a buffer, or an image.
Footprint = int | Extent


def bytes_of(footprint: Footprint) -> int:
    return footprint if isinstance(footprint, int) else footprint.nbytes


class Spec(NamedTuple):
    """Strides and offset count elements. A stride may be zero or negative.

    An image has no strides, so whatever would view it fails. Its `texels` can be viewed.
    """

    shape: Shape
    strides: Shape
    offset: int
    dtype: DType
    is_image: bool = False

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.extent.nbytes if self.is_image else prod(self.shape) * self.dtype.itemsize

    @property
    def extent(self) -> Extent:
        batch, channels, height, width = self.shape
        return Extent(ceil_div(channels, 4) * width, batch * height, self.dtype)

    def texels(self, shape: Shape | None = None) -> "Spec":
        """An image's lanes as a plain [N, H, C/4, W, 4], broadcast to an image of `shape`."""
        batch, channels, height, width = self.shape
        lanes = dense((batch, height, ceil_div(channels, 4), width, 4), self.dtype)
        if shape is None:
            return lanes
        if channels != shape[1]:
            lanes = lanes._replace(shape=(*lanes.shape[:-1], 1))
        return lanes.broadcast(image_spec(shape, self.dtype).texels().shape)

    @property
    def is_contiguous(self) -> bool:
        """Whether the elements are adjacent and in row-major order, from any offset."""
        expected = 1
        for size, stride in zip(self.shape[::-1], self.strides[::-1], strict=True):
            if size > 1 and stride != expected:
                return 0 in self.shape
            expected *= size
        return True

    @property
    def is_compact(self) -> bool:
        """Whether the elements are adjacent in some order of the axes."""
        return self.permute(self.memory_order()).is_contiguous

    @property
    def repeats_elements(self) -> bool:
        steps = zip(self.shape, self.strides, strict=True)
        return not self.is_image and self.size > 0 and any(n > 1 and not s for n, s in steps)

    def fills(self, nbytes: int) -> bool:
        """Whether it is the whole of a storage of that size, in some order of its axes."""
        return _filled_bytes(self) == nbytes

    def memory_order(self) -> Shape:
        """The axes from the slowest in memory to the fastest. Those without a say stay in place."""
        return _memory_order(self.shape, self.strides)

    def has_vectors(self, width: int) -> bool:
        """Whether the last axis consists of aligned runs of `width` adjacent elements."""
        steps = (s for n, s in zip(self.shape[:-1], self.strides[:-1], strict=True) if n > 1)
        return self.strides[-1] == 1 and all(
            value % width == 0 for value in (self.shape[-1], self.offset, *steps)
        )

    def permute(self, axes: Sequence[int]) -> "Spec":
        """Axes that are left out are held at index 0."""
        shape = tuple(self.shape[axis] for axis in axes)
        return Spec(shape, tuple(self.strides[axis] for axis in axes), self.offset, self.dtype)

    def broadcast(self, shape: Shape) -> "Spec":
        if shape == self.shape:
            return self
        kept = (0 if n == 1 else s for n, s in zip(self.shape, self.strides, strict=True))
        return Spec(shape, (0,) * (len(shape) - self.ndim) + tuple(kept), self.offset, self.dtype)

    def reshape(self, shape: Shape) -> "Spec | None":
        """The same elements in row-major order, or None if strides cannot express that."""
        if self.size == 0:
            return dense(shape, self.dtype)
        (merged,) = merge_axes([self])
        runs = list(zip(merged.shape, merged.strides, strict=True))
        left, stride = runs.pop()
        strides = []
        for size in reversed(shape):
            if left == 1 and size > 1:
                left, stride = runs.pop()
            if left % size:
                return None
            strides.append(stride)
            left, stride = left // size, stride * size
        return Spec(shape, tuple(reversed(strides)), self.offset, self.dtype)


@lru_cache(maxsize=4096)
def _filled_bytes(spec: Spec) -> int | None:
    return spec.nbytes if spec.offset == 0 and (spec.is_image or spec.is_compact) else None


@lru_cache(maxsize=4096)
def _memory_order(shape: Shape, strides: Shape) -> Shape:
    moving = [axis for axis, size in enumerate(shape) if size > 1 and strides[axis]]
    ranked = iter(sorted(moving, key=lambda axis: -abs(strides[axis])))
    return tuple(next(ranked) if axis in moving else axis for axis in range(len(shape)))


def dense(shape: Shape, dtype: DType, order: Iterable[int] | None = None) -> Spec:
    """A fresh layout. `order` lists the axes from slowest to fastest; the default is row-major."""
    strides, step = [0] * len(shape), 1
    for axis in reversed(list(range(len(shape)) if order is None else order)):
        strides[axis] = step if shape[axis] > 1 else 0  # So that equal layouts compare equal.
        step *= max(shape[axis], 1)
    return Spec(shape, tuple(strides), 0, dtype)


def image_spec(shape: Shape, dtype: DType) -> Spec:
    """Element (n, c, h, w) is lane c % 4 of texel (c // 4 * W + w, n * H + h)."""
    return Spec(shape, (), 0, dtype, is_image=True)


def merge_axes(specs: Sequence[Spec]) -> list[Spec]:
    """Joins the neighbouring axes that all specs, of one shape, walk as one. At least one stays."""
    shape: list[int] = []
    strides: list[Shape] = []  # For each axis, every spec's stride.
    for axis, size in enumerate(specs[0].shape):
        steps = tuple(spec.strides[axis] for spec in specs)
        if size == 1:
            continue
        if shape and strides[-1] == tuple(step * size for step in steps):
            shape[-1] *= size
            strides[-1] = steps
        else:
            shape.append(size)
            strides.append(steps)
    if not shape:
        shape, strides = [1], [(1,) * len(specs)]
    return [
        Spec(tuple(shape), steps, spec.offset, spec.dtype)
        for spec, steps in zip(specs, zip(*strides, strict=True), strict=True)
    ]
