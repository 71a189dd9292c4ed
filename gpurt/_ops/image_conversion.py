"""Between images and tensors of the layouts that mobile runtimes use."""

from math import prod
from typing import NamedTuple

from gpurt._core.dtypes import DType, float16, float32, int32
from gpurt._core.errors import ArgumentError, ShapeError, UnsupportedError
from gpurt._core.spec import Shape, Spec, ceil_div, dense, image_spec
from gpurt._ops.copying import packed, reshaped
from gpurt._ops.feature_map import convert_into
from gpurt._ops.plan import Op, Operand, Plan


class Order(NamedTuple):
    """A tensor's axes, by their places in (N, C, H, W) or, if there are five, [N, C/4, H, W, 4]."""

    axes: Shape

    @property
    def is_blocked(self) -> bool:
        return len(self.axes) == 5

    @property
    def inverse(self) -> Shape:
        return tuple(map(self.axes.index, range(len(self.axes))))

    def tensor_shape(self, image: Shape) -> Shape:
        batch, channels, height, width = image
        sizes = (batch, ceil_div(channels, 4), height, width, 4) if self.is_blocked else image
        return tuple(sizes[axis] for axis in self.axes)


_ORDERS = {
    "NCHW": Order((0, 1, 2, 3)),
    "NHWC": Order((0, 2, 3, 1)),
    "NC4HW4": Order((0, 1, 2, 3, 4)),
    "nChw4c": Order((0, 1, 2, 3, 4)),
    "Cnhw4c": Order((1, 0, 2, 3, 4)),  # What MNN calls NC4HW4.
    "nhCw4c": Order((0, 2, 1, 3, 4)),  # The image's own.
}


def order_of(op: str, layout: object) -> Order:
    for name, order in _ORDERS.items():
        if isinstance(layout, str) and layout.casefold() == name.casefold():
            return order
    raise ArgumentError(
        f"{op}: layout must be one of {', '.join(_ORDERS)}, but got {layout!r}. gpurt.layouts "
        "converts between those and any other."
    )


def checked_image(op: str, shape: Shape, dtype: DType) -> Spec:
    """Fewer than four axes are the last ones."""
    if dtype not in (float32, float16, int32):
        raise UnsupportedError(
            f"{op}: an image holds float32, float16 or int32, but got {dtype}. Use astype first."
        )
    if len(shape) > 4:
        raise ShapeError(f"{op}: an image is (N, C, H, W), but got shape {shape}.")
    return image_spec((1,) * (4 - len(shape)) + shape, dtype)


def _infer_image(x: Spec, *, order: Order, shape: Shape | None) -> Spec:
    op, rank = "Image.from_tensor", len(order.axes)
    given = (1,) * (rank - x.ndim) + x.shape
    if shape is None:
        if len(given) > rank or (order.is_blocked and (x.ndim, given[-1]) != (5, 4)):
            raise ShapeError(
                f"{op}: this layout has {'five axes, the last of 4' if rank == 5 else 'four axes'}"
                f", but the shape is {x.shape}. For a flat tensor, pass shape=(N, C, H, W)."
            )
        batch, channels, height, width, *lanes = (given[axis] for axis in order.inverse)
        shape = batch, channels * prod(lanes), height, width
    image = checked_image(op, shape, x.dtype)
    wanted = order.tensor_shape(image.shape)
    if given != wanted and x.shape != (prod(wanted),):
        raise ShapeError(
            f"{op}: in this layout, an image of shape {image.shape} comes from a tensor of shape "
            f"{wanted} or {(prod(wanted),)}, but got {x.shape}."
        )
    return image


def _lower_image(plan: Plan, out: Operand, x: Operand, *, order: Order, **_shape: object) -> None:
    x = reshaped(plan, x, order.tensor_shape(out.spec.shape))
    if order.is_blocked and not x.spec.has_vectors(4):
        x = packed(plan, x)
    convert_into(plan, out, x.permute(order.inverse))


def _infer_tensor(x: Spec, *, order: Order) -> Spec:
    return dense(order.tensor_shape(x.shape), x.dtype)


def _lower_tensor(plan: Plan, out: Operand, x: Operand, *, order: Order) -> None:
    convert_into(plan, out.permute(order.inverse), x)


TO_IMAGE = Op("Image.from_tensor", _infer_image, _lower_image, takes_images=True)
FROM_IMAGE = Op("Image.to_tensor", _infer_tensor, _lower_tensor, takes_images=True)
