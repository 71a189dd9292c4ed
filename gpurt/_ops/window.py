"""The geometry that convolution and pooling share."""

from math import prod
from operator import add
from typing import NamedTuple

from gpurt._core.errors import ShapeError
from gpurt._core.spec import Shape, Spec, ceil_div

# What one invocation takes of a window. More would let rounding errors pile up, and at last pass
# a device's limit on loops.
MOST_TAPS = 4096
# Shaders add positions up, and double them to reflect, in signed 32-bit integers.
LONGEST_AXIS = (1 << 30) - 1


class Window(NamedTuple):
    """It has one, two or three axes, the last of which is the width. The defaults are for two."""

    size: Shape
    stride: Shape = (1, 1)
    before: Shape = (0, 0)  # Padding.
    after: Shape = (0, 0)
    dilation: Shape = (1, 1)
    ceil_mode: bool = False

    @classmethod
    def of_one_pixel(cls, rank: int) -> "Window":
        ones, zeros = (1,) * rank, (0,) * rank
        return cls(ones, ones, zeros, zeros, ones)

    @property
    def rank(self) -> int:
        return len(self.size)

    @property
    def taps(self) -> int:
        return prod(self.size)

    @property
    def reach(self) -> Shape:
        """From the first tap to the last."""
        return tuple(step * (n - 1) for step, n in zip(self.dilation, self.size, strict=True))

    @property
    def constants(self) -> dict[str, int]:
        fields = self.size, self.stride, self.before, self.dilation
        return {
            f"{name}_{axis}": value
            for name, field in zip(("WINDOW", "STRIDE", "PAD", "DILATION"), fields, strict=True)
            for axis, value in zip("DHW"[-self.rank :], field, strict=True)
        }

    def along(self, axes: slice) -> "Window":
        size, stride, before, after, dilation = (field[axes] for field in self[:5])
        return Window(size, stride, before, after, dilation, self.ceil_mode)

    def joined(self, inner: "Window") -> "Window":
        """Its axes, and then those of `inner`."""
        size, stride, before, after, dilation = map(add, self[:5], inner[:5])
        return Window(size, stride, before, after, dilation, self.ceil_mode or inner.ceil_mode)

    def output_size(self, op: str, x: Spec) -> Shape:
        size = tuple(self.positions(axis, length) for axis, length in enumerate(x.shape[2:]))
        if min(*size, *x.shape[2:]) < 1:
            raise ShapeError(
                f"{op}: a window of {self.size} with dilation {self.dilation} does not fit an "
                f"image of {x.shape[2:]} with padding {self.before}. Shrink it, or pad more."
            )
        return size

    def positions(self, axis: int, length: int) -> int:
        stride, before = self.stride[axis], self.before[axis]
        room = before + length + self.after[axis] - self.reach[axis] - 1
        if not self.ceil_mode:
            return room // stride + 1
        last = ceil_div(room, stride)
        return last + (last * stride < before + length)  # No window starts in the far padding.
