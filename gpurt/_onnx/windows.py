"""From the attributes that convolutions and pools share to a `Window`."""

from operator import sub
from typing import Literal

from gpurt._api.tensor import Tensor
from gpurt._core.errors import ShapeError, UnsupportedError
from gpurt._core.spec import Shape
from gpurt._ops.window import Window
from gpurt.nn._arguments import sizes

AutoPad = Literal["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""]
SAME = "SAME_UPPER", "SAME_LOWER"


def spatial(op: str, x: Tensor) -> Shape:
    """The sizes of the axes that follow (N, C)."""
    if x.ndim < 3:
        raise ShapeError(f"{op}: the input must be (N, C) and then more axes, but is {x.shape}.")
    return x.shape[2:]


def per_axis(op: str, name: str, values: Shape, count: int, *, least: int) -> Shape:
    """If there are no values, each is the least."""
    if values and len(values) != count:
        raise ShapeError(f"{op}: {name} needs {count} values for this input, but is {values}.")
    return tuple(sizes(op, name, value, 1, least=least)[0] for value in values or [least] * count)


def window_over(
    op: str,
    lengths: Shape,
    kernel_shape: Shape,
    strides: Shape,
    pads: Shape,
    dilations: Shape = (),
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
) -> Window:
    """`lengths` are those of the axes that it slides along. `auto_pad` overrides `pads`."""
    rank = len(lengths)
    if not 1 <= rank <= 3:
        raise UnsupportedError(f"{op}: works along one to three axes, but got {lengths}.")
    pads = per_axis(op, "pads", () if auto_pad in ("VALID", *SAME) else pads, 2 * rank, least=0)
    window = Window(
        per_axis(op, "kernel_shape", kernel_shape, rank, least=1),
        per_axis(op, "strides", strides, rank, least=1),
        pads[:rank],
        pads[rank:],
        per_axis(op, "dilations", dilations, rank, least=1),
        bool(ceil_mode),
    )
    if auto_pad not in SAME:
        return window
    axes = zip(lengths, window.stride, window.reach, strict=True)
    totals = tuple(max(reach - (length - 1) % stride, 0) for length, stride, reach in axes)
    return with_padding(window, totals, auto_pad)


def window_of(
    op: str,
    x: Tensor,
    w: Tensor,
    kernel_shape: Shape,
    strides: Shape,
    pads: Shape,
    dilations: Shape,
    auto_pad: AutoPad = "NOTSET",
) -> Window:
    """That of a convolution's weight, over `x`."""
    if len(spatial(op, x)) != w.ndim - 2:
        raise ShapeError(f"{op}: weight {w.shape} needs as many axes as the input, {x.shape}.")
    if kernel_shape and kernel_shape != w.shape[2:]:
        raise ShapeError(f"{op}: kernel_shape {kernel_shape} is not that of weight {w.shape}.")
    return window_over(op, x.shape[2:], w.shape[2:], strides, pads, dilations, auto_pad)


def with_padding(window: Window, totals: Shape, auto_pad: AutoPad) -> Window:
    """Shares each total between the sides. A negative one goes to the end."""
    before = tuple(max(total + (auto_pad != "SAME_UPPER"), 0) // 2 for total in totals)
    return window._replace(before=before, after=tuple(map(sub, totals, before)))
