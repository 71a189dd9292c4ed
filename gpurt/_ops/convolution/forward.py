"""activation(convolution(x, weight) + addends): its shape rule and its table of algorithms."""

from collections.abc import Iterator
from functools import partial

from gpurt._core.capabilities import Capabilities
from gpurt._core.dtypes import float16, require_float
from gpurt._core.errors import ShapeError
from gpurt._core.spec import Shape, Spec
from gpurt._ops import tiling
from gpurt._ops.convolution import winograd
from gpurt._ops.convolution.as_gemm import lower_im2col, lower_implicit
from gpurt._ops.convolution.candidates import (
    Candidate,
    Candidates,
    on_tensors,
    one_channel_each,
    short_window,
    too_long,
    with_kernel,
)
from gpurt._ops.convolution.direct import lower_depthwise, lower_direct, lower_pointwise
from gpurt._ops.convolution.direct_tiles import TILES
from gpurt._ops.convolution.layer import Layer, output_of
from gpurt._ops.epilogue import MOST_ADDENDS
from gpurt._ops.window import Window

# Weights in a tap from which a GEMM repays the passes of im2col and col2im, for windows of one
# pixel and of more.
_POINTWISE_WEIGHTS, _DIRECT_WEIGHTS = 256 * 256, 32 * 32
_INVOCATIONS_PER_UNIT = 256  # A wide tile pays only while it leaves this many.


def _infer(
    op: str, x: Spec, weight: Spec, *_addends: Spec, window: Window, groups: int, **_options: object
) -> Spec:
    require_float(op, x.dtype)
    channels, (filters, each) = x.shape[1], weight.shape[:2]
    if channels != each * groups:
        ways = [f"groups={channels // each}"] if each and channels % each == 0 < channels else []
        if channels % groups == 0:
            ways.append(f"a weight of shape {(filters, channels // groups, *window.size)}")
        raise ShapeError(
            f"{op}: the input has {channels} channels (shape {x.shape}), but weight "
            f"{weight.shape} with groups={groups} expects {each * groups}. Pass "
            f"{', or '.join(ways) or 'groups that divide the channels'}."
        )
    if filters % groups:
        raise ShapeError(
            f"{op}: groups={groups} must divide the {filters} filters of weight {weight.shape}."
        )
    return output_of(x, filters, window.output_size(op, x))


def _short_sums(_caps: Capabilities, layer: Layer) -> str | None:
    return too_long(layer.window.taps * layer.channels)


def _single_pixel(_caps: Capabilities, layer: Layer) -> str | None:
    window = layer.window
    if window.taps == max(window.stride) == layer.groups == 1 and not any(
        (*window.before, *window.after)
    ):
        return None
    return (
        f"needs a window of one pixel, a stride of 1, no padding and one group, but got a window "
        f"of {window.size}, stride {window.stride}, padding "
        f"{tuple(zip(window.before, window.after, strict=True))} and groups={layer.groups}"
    )


def _adjacent_columns(_caps: Capabilities, layer: Layer) -> str | None:
    stride, dilation = layer.window.stride[-1], layer.window.dilation[-1]
    if stride == dilation == 1:
        return None
    return f"needs a stride and a dilation of 1 along the width, but got {stride} and {dilation}"


def _preference(caps: Capabilities, layer: Layer) -> Iterator[str]:
    is_image = layer.x.spec.is_image
    if layer.groups > 1:
        yield "depthwise"
    if not is_image:
        yield "gemm"
    weights = layer.channels * layer.filters
    if weights < _POINTWISE_WEIGHTS:
        for name, tile in ("pointwise_c8w4", "C8W4"), ("pointwise_w4", "W4"):
            pixels, parts = TILES[tile].counts(layer.out.spec.shape)
            if pixels * parts >= _INVOCATIONS_PER_UNIT * caps.compute_units:
                yield name
        yield "pointwise"
    if weights < _DIRECT_WEIGHTS:
        yield "direct"
    yield "im2col"


def _rivals(layer: Layer) -> Iterator[str]:
    if layer.channels == 1:
        yield "depthwise"
    else:  # Winograd's larger tiles lose digits that only float16 does not have.
        yield from winograd.ALGORITHMS if layer.x.spec.dtype == float16 else ["winograd_f2_3"]
    yield from ("gemm", "pointwise_c8w4", "pointwise_w4")
    if layer.channels * layer.filters < _DIRECT_WEIGHTS:
        yield from ("pointwise", "direct")
    if layer.window.taps > 1:
        yield "im2col"


_POINTWISE = _single_pixel, _short_sums
_DEPTHWISE = one_channel_each, short_window
FORWARD = Candidates(
    {
        "gemm": Candidate(lower_implicit, (on_tensors,), MOST_ADDENDS),
        **{
            kernel: Candidate(
                partial(lower_implicit, kernel=kernel),
                (on_tensors, partial(with_kernel, kernel)),
                MOST_ADDENDS,
            )
            for kernel in tiling.ALGORITHMS
        },
        "im2col": Candidate(lower_im2col),
        "direct": Candidate(lower_direct, (_short_sums,)),
        "pointwise": Candidate(partial(lower_pointwise, None), _POINTWISE),
        "pointwise_w4": Candidate(partial(lower_pointwise, "W4"), _POINTWISE),
        "pointwise_c8w4": Candidate(partial(lower_pointwise, "C8W4"), _POINTWISE),
        "depthwise": Candidate(partial(lower_depthwise, None), _DEPTHWISE, MOST_ADDENDS),
        "depthwise_w2": Candidate(
            partial(lower_depthwise, "W2"), (*_DEPTHWISE, _adjacent_columns), MOST_ADDENDS
        ),
        **{
            name: Candidate(partial(winograd.lower, name), (partial(winograd.obstacle, name),))
            for name in winograd.ALGORITHMS
        },
    },
    _preference,
    _rivals,
)


def _filter_shape(weight: Spec) -> Shape:
    return (weight.shape[0], *[1] * (weight.ndim - 1))


CONVOLUTIONS = {rank: FORWARD.define(f"conv{rank}d", _infer, _filter_shape) for rank in (1, 2, 3)}
