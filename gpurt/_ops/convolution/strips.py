"""Turns a layer of few channels into one with more, whose window is one pixel wide.

A GEMM reads channels in vectors of four or eight, so it would spend most of such a layer on zeros.
"""

from gpurt._core.spec import ceil_div, dense, round_up
from gpurt._ops.convolution.layer import Layer, with_channels_last
from gpurt._ops.copying import packed, reshaped
from gpurt._ops.plan import Plan, type_macro
from gpurt._ops.window import Window

_VECTOR_BYTES = 16
_LEAST_GAIN = 1.5  # In the length of the sums.
_MOST_GROWTH = 4  # Of the memory, against a copy whose channels are padded.


def in_strips(plan: Plan, layer: Layer) -> Layer:
    """The same layer over `conv/strips.comp`'s result, or as it is, if that would not pay."""
    x, window = layer.x.spec, layer.window
    if window.rank != 2 or layer.groups != 1 or not x.size:
        return layer
    (images, channels, height, width), (rows, taps) = x.shape, window.size
    vector, windows = _VECTOR_BYTES // x.dtype.itemsize, layer.out.spec.shape[-1]
    length, padded = round_up(taps * channels, vector), round_up(channels, vector)
    spec = dense((images, height, windows, length), x.dtype)
    if (
        taps * padded < _LEAST_GAIN * length
        or windows * length > _MOST_GROWTH * width * padded
        or spec.nbytes > plan.caps.max_binding_bytes
    ):
        return layer

    strips, across = plan.temporary(spec), window.along(slice(1, None))
    plan.dispatch(
        "conv/strips.comp",
        (type_macro(x.dtype),),
        (strips, layer.x),
        workgroups=ceil_div(spec.size, 4 * plan.threads),
        constants={**across.constants, "CHANNELS": channels, "STRIP_QUADS": length // 4},
        push={
            "x_strides": x.strides,
            "x_offset": x.offset,
            "width": width,
            "height": height,
            "windows": windows,
            "quads": spec.size // 4,
        },
    )
    shape = layer.filters, rows, 1, taps * channels
    weight = packed(plan, reshaped(plan, with_channels_last(layer.weight), shape), vector)
    return layer._replace(
        x=strips.permute((0, 3, 1, 2)),
        weight=weight.permute((0, 3, 1, 2)),
        window=window.along(slice(1)).joined(Window.of_one_pixel(1)),
    )
