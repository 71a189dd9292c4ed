"""A convolution's operands, and the host's side of `lib/convolution.glsl`."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from gpurt._core.capabilities import Capabilities
from gpurt._core.spec import Shape, Spec, ceil_div, dense, image_spec, round_up
from gpurt._ops.plan import Operand, Plan
from gpurt._ops.tile_costs import Layout
from gpurt._ops.window import Window

# Patches are made and used in parts of about this size.
SCRATCH_BYTES = 64 << 20
_PIXEL_RUN = 32


class Layer(NamedTuple):
    """out = activation(convolution(x, weight) + addends), over two or three spatial axes."""

    out: Operand
    x: Operand
    weight: Operand
    addends: Sequence[Operand]
    window: Window
    groups: int
    activation: str | None
    constant_weight: bool = False  # If so, packing it costs nothing.

    @property
    def weight_layout(self) -> Layout:
        return "nc" if self.constant_weight else "nt"

    @property
    def channels(self) -> int:
        """Input channels in each group."""
        return self.x.spec.shape[1] // self.groups

    @property
    def filters(self) -> int:
        """Output channels in each group."""
        return self.out.spec.shape[1] // self.groups


class Grid(NamedTuple):
    workgroups: int
    constants: dict[str, Any]
    push: dict[str, Any]


def grid(
    plan: Plan, window: Window, x: Shape, out: Shape, *, pixels: int, parts: int, written: Spec
) -> Grid:
    """An invocation for each part of each pixel, in the order that suits the map they write."""
    run = 1 if not written.is_image and written.strides[1] == 1 else _PIXEL_RUN
    input_size, output_size = ((*shape[:1:-1], 1)[:3] for shape in (x, out))
    return Grid(
        ceil_div(round_up(pixels, run) * parts, plan.threads),
        {**window.constants, "VOLUME": window.rank == 3, "RUN": run},
        {"input_size": input_size, "output_size": output_size, "pixels": pixels},
    )


def output_of(x: Spec, channels: int, size: Shape) -> Spec:
    """An image for an image, and channels-last memory for a tensor."""
    shape = x.shape[0], channels, *size
    if x.is_image:
        return image_spec(shape, x.dtype)
    return dense(shape, x.dtype, _channels_last(x.ndim))


def pixel_count(shape: Shape) -> int:
    return shape[0] * prod(shape[2:])


def with_channels_last(x: Operand) -> Operand:
    return x.permute(_channels_last(x.spec.ndim))


def _channels_last(ndim: int) -> Shape:
    return 0, *range(2, ndim), 1


def narrowed(x: Operand, axis: int, part: range) -> Operand:
    shape = (*x.spec.shape[:axis], len(part), *x.spec.shape[axis + 1 :])
    offset = x.spec.offset + part.start * x.spec.strides[axis]
    return x.view(x.spec._replace(shape=shape, offset=offset))


def scratch_capacity(caps: Capabilities, item_bytes: int) -> int:
    """How many items of that size to make at a time."""
    return max(min(SCRATCH_BYTES, caps.max_binding_bytes) // max(item_bytes, 1), 1)


def even_parts(count: int, most: int) -> list[range]:
    """As few ranges as cover `count` items. None is longer than the first."""
    each = ceil_div(count, ceil_div(count, most))
    return [range(first, min(first + each, count)) for first in range(0, count, each)]
