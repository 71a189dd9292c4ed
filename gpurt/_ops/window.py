"""The geometry that convolution and pooling share. Pairs are (height, width)."""

from typing import Any, NamedTuple

from gpurt._core.dtypes import DType
from gpurt._core.errors import ShapeError
from gpurt._core.spec import Spec, ceil_div, dense
from gpurt._ops.plan import Operand

Pair = tuple[int, int]
CHANNELS_LAST = (0, 2, 3, 1)
# What one invocation takes of a window. More would let rounding errors pile up, and at last pass
# a device's limit on loops.
MOST_TAPS = 4096


class Window(NamedTuple):
    size: Pair
    stride: Pair = (1, 1)
    before: Pair = (0, 0)  # Padding.
    after: Pair = (0, 0)
    dilation: Pair = (1, 1)
    ceil_mode: bool = False

    @property
    def taps(self) -> int:
        return self.size[0] * self.size[1]

    @property
    def constants(self) -> dict[str, int]:
        pairs = self.size, self.stride, self.before, self.dilation
        return {
            f"{name}_{axis}": value
            for name, pair in zip(("WINDOW", "STRIDE", "PAD", "DILATION"), pairs, strict=True)
            for axis, value in zip("HW", pair, strict=True)
        }

    def output_size(self, op: str, x: Spec) -> Pair:
        height, width = (self._positions(axis, x.shape[2 + axis]) for axis in (0, 1))
        if min(height, width, *x.shape[2:]) < 1:
            raise ShapeError(
                f"{op}: a window of {self.size} with dilation {self.dilation} does not fit an "
                f"image of {x.shape[2:]} with padding {self.before}. Shrink it, or pad more."
            )
        return height, width

    def _positions(self, axis: int, length: int) -> int:
        stride, before = self.stride[axis], self.before[axis]
        room = before + length + self.after[axis] - self.dilation[axis] * (self.size[axis] - 1) - 1
        if not self.ceil_mode:
            return room // stride + 1
        last = ceil_div(room, stride)
        return last + (last * stride < before + length)  # No window starts in the far padding.


def channels_last(images: int, channels: int, size: Pair, dtype: DType) -> Spec:
    """NCHW in shape and NHWC in memory, which puts the axis that is summed over innermost."""
    return dense((images, channels, *size), dtype, CHANNELS_LAST)


def image_push(out: Operand, x: Operand) -> dict[str, Any]:
    """The push constants of a kernel that reads an NCHW-shaped `x` through its own strides."""
    image, channel, down, across = x.spec.strides
    return {
        "x_offset": x.spec.offset,
        "x_strides": (across, down, image, channel),
        "input_size": x.spec.shape[:1:-1],
        "output_size": out.spec.shape[:1:-1],
    }
