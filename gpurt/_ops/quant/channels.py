"""The host's side of `lib/channels.glsl`: how a quantized layer's sums become its stored values."""

from math import prod
from typing import Any, NamedTuple

from gpurt._core.dtypes import DType, int32
from gpurt._core.spec import Spec, ceil_div, dense
from gpurt._ops.copying import from_start, reshaped
from gpurt._ops.epilogue import view_of
from gpurt._ops.plan import Op, Operand, Plan

RULES = ("double32", "reduced64", "biased", "bare")
_TABLE_THREADS = 128


class Ending(NamedTuple):
    """What all channels share. The rules "biased" and "bare" leave sums unscaled and unclamped."""

    rule: str = "biased"
    zero_point: int = 0
    low: int = 0
    high: int = 0

    @property
    def constants(self) -> dict[str, Any]:
        return {"RULE": RULES.index(self.rule)}

    @property
    def push(self) -> dict[str, Any]:
        return {
            "limits": (self.zero_point, self.low - self.zero_point, self.high - self.zero_point)
        }


class Weights(NamedTuple):
    """[batch, channel, term], in aligned words. The spec counts values, also if they are int4."""

    rows: Operand
    bits: int


def channel_table(
    plan: Plan, bias: Operand, scales: Operand, weights: Weights | None = None, zero_point: int = 0
) -> Operand:
    """[batch, quad of channels, 16], from a bias of [batch, channel] and the scales of each.

    `scales` is [2, batch, channel]: multipliers, and then shifts. With `weights`, the input's
    `zero_point` goes into the bias.
    """
    batches, channels = bias.spec.shape
    table = plan.temporary(dense((batches, ceil_div(channels, 4), 16), int32))
    rows, bits = weights or (scales, 32)
    each = 32 // bits
    plan.dispatch(
        "quant/channels.comp",
        (),
        (table, bias, scales, rows),
        workgroups=batches * table.spec.shape[1],
        constants={"THREADS": _TABLE_THREADS, "WEIGHT_BITS": min(bits, 8)},
        push={
            "batches": batches,
            "channels": channels,
            "bias_view": view_of(bias),
            "multiplier_view": view_of(scales.permute((1, 2))),
            "shift_offset": scales.spec.strides[0],
            "weight_view": [n // each for n in view_of(rows)],
            "weight_words": rows.spec.shape[2] // each if weights and zero_point else 0,
            "zero_point": zero_point,
        },
    )
    return table


def epilogue_push(y: Operand, table: Operand, ending: Ending) -> dict[str, Any]:
    """For `lib/quantized_epilogue.glsl`. `y` is [batch, row, column]."""
    _, rows, columns = y.spec.shape
    batch_quads = table.spec.strides[0] // table.spec.shape[2]
    sizes = {"rows": rows, "columns": columns, "y_view": view_of(y), "batch_quads": batch_quads}
    return sizes | ending.push


def finish_sums(plan: Plan, y: Operand, sums: Operand, table: Operand, ending: Ending) -> None:
    """`sums` is dense, [split, batch, row, column], and its rows may be longer than `y`'s."""
    batches, rows, columns = y.spec.shape
    splits, pitch = sums.spec.shape[::3]
    plan.dispatch(
        "quant/requantize.comp",
        (),
        (y, sums, table),
        workgroups=ceil_div(batches * rows * ceil_div(columns, 4), plan.threads),
        constants={
            **ending.constants,
            "Y_ALIGNED": y.spec.has_vectors(4),
            "SUMS_ALIGNED": pitch % 4 == 0,
        },
        push=epilogue_push(y, table, ending)
        | {"batches": batches, "splits": splits, "pitch": pitch},
    )


def in_batches(plan: Plan, bias: Operand, scales: Operand, batches: int) -> tuple[Operand, Operand]:
    """Divides vectors over all channels among groups, for `channel_table`."""
    shape = batches, bias.spec.shape[0] // batches
    return reshaped(plan, bias, shape), reshaped(plan, scales, (2, *shape))


def _infer(sums: Spec, *_vectors: Spec, dtype: DType, ending: Ending) -> Spec:
    return dense(sums.shape, dtype)


def _lower(
    plan: Plan,
    out: Operand,
    sums: Operand,
    bias: Operand,
    scales: Operand,
    *,
    dtype: DType,
    ending: Ending,
) -> None:
    shape = 1, prod(out.spec.shape[:-1]), out.spec.shape[-1]
    table = channel_table(plan, *in_batches(plan, bias, scales, 1))
    sums = reshaped(plan, from_start(plan, sums), (1, *shape))
    finish_sums(plan, reshaped(plan, out, shape), sums, table, ending)


# Takes sums whose last axis is the channels, a bias of [channel] and scales of [2, channel].
REQUANTIZE = Op("requantize", _infer, _lower)
