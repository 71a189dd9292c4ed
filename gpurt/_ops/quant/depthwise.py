"""Quantized convolution in which each output channel reads one input channel."""

from math import prod

from gpurt._core.dtypes import DType
from gpurt._core.errors import UnsupportedError
from gpurt._core.spec import Shape, Spec, ceil_div, dense
from gpurt._ops.copying import from_start, reshaped
from gpurt._ops.gemm import in_vectors
from gpurt._ops.plan import Op, Operand, Plan
from gpurt._ops.quant.channels import Ending, channel_table, epilogue_push, in_batches
from gpurt._ops.window import Window
from gpurt._runtime.submissions import UNTILED_SLOWDOWN

NAME = "quant.depthwise_conv2d"
_MOST_ROWS = 4  # Of one invocation.
_LOOPS_EACH_TAP = 4  # At worst.


def _infer(
    x: Spec, _w: Spec, bias: Spec, _scales: Spec, *, size: Shape, dtype: DType, **_rest: object
) -> Spec:
    return dense((x.shape[0], *size, *bias.shape), dtype)


def _lower(
    plan: Plan,
    out: Operand,
    x: Operand,
    w: Operand,
    bias: Operand,
    scales: Operand,
    *,
    window: Window,
    ending: Ending,
    zero_point: int,
    weight_bits: int,
    **_result: object,
) -> None:
    if (loops := plan.caps.max_loop_iterations) and window.taps > loops // _LOOPS_EACH_TAP:
        raise UnsupportedError(
            f"{NAME}: this device takes windows of up to {loops // _LOOPS_EACH_TAP:,} taps, but "
            f"got {window.size}. Use quant.conv2d, with a group for each channel."
        )
    images, height, width, channels = out.spec.shape
    image_stride, row_stride, column_stride, channel_stride = x.spec.strides
    multiplier, tiles = channels // x.spec.shape[3], ceil_div(height, _MOST_ROWS)
    taps_down = window.size[0]
    # A centred value has a bit more than a stored one.
    may_overflow = window.taps << 8 * x.spec.dtype.itemsize + weight_bits - 1 >= 1 << 31
    w = from_start(plan, in_vectors(plan, w, 4))
    y = reshaped(plan, out, (1, prod(out.spec.shape[:3]), channels))
    table = channel_table(plan, *in_batches(plan, bias, scales, 1))
    plan.dispatch(
        "quant/depthwise.comp",
        (),
        (y, x, w, table),
        workgroups=ceil_div(images * tiles * width * ceil_div(channels, 4), plan.threads),
        work=UNTILED_SLOWDOWN * out.spec.size * window.taps,
        constants={
            **window.constants,
            **ending.constants,
            "ROWS": ceil_div(height, tiles),
            "MULTIPLIER": multiplier,
            "X_ALIGNED": multiplier == 1 and x.spec.has_vectors(4),
            "Y_ALIGNED": channels % 4 == 0,
            "WEIGHT_BITS": weight_bits,
            "WIDE": may_overflow,
            "PERIOD": min(window.stride[0], taps_down) if window.dilation[0] == 1 else taps_down,
        },
        push={
            **epilogue_push(y, table, ending),
            "x_offset": x.spec.offset,
            "x_strides": (column_stride, row_stride, image_stride),
            "x_channel_stride": channel_stride,
            "input_size": x.spec.shape[2:0:-1],
            "output_size": (width, height),
            "zero_point": zero_point,
            "tap_quads": 2 * w.spec.shape[3] // weight_bits,
        },
    )


# x is NHWC, and w the bytes of [1, row, column, filter]. A bias and scales follow, as for products.
DEPTHWISE = Op(NAME, _infer, _lower)
