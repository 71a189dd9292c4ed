"""The largest magnitudes in many tensors of floats, for the host to read in one go."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpurt._core.dtypes import uint32
from gpurt._core.spec import Spec, ceil_div, dense
from gpurt._ops.copying import reshaped
from gpurt._ops.plan import Op, Operand, Plan

_QUADS_EACH = 256


def peaks_in(
    words: NDArray[Any], inputs: Sequence[Spec], lines: Sequence[int]
) -> Iterator[NDArray[Any]]:
    """From the op's result, the peak of each line of each input."""
    ends = np.cumsum([*map(_word_count, inputs, lines)])
    for part, x, count in zip(np.split(words, ends[:-1]), inputs, lines, strict=True):
        yield part.reshape(count, -1).max(1).astype(f"u{x.dtype.itemsize}").view(x.dtype)


def _word_count(x: Spec, lines: int) -> int:
    return 4 * lines * ceil_div(x.size // lines, 4 * _QUADS_EACH)


def _infer(*inputs: Spec, lines: Sequence[int]) -> Spec:
    """Each input fills its buffer, has elements, and is reshaped into its count of `lines`."""
    return dense((sum(map(_word_count, inputs, lines)),), uint32)


def _lower(plan: Plan, out: Operand, *inputs: Operand, lines: Sequence[int]) -> None:
    offset = 0
    for x, count in zip(inputs, lines, strict=True):
        matrix, words = reshaped(plan, x, (count, x.spec.size // count)), _word_count(x.spec, count)
        plan.dispatch(
            "conv/peaks.comp",
            (),
            (out, matrix),
            workgroups=ceil_div(words // 4, plan.threads),
            constants={},
            push={
                "lines": count,
                "count": matrix.spec.shape[1],
                "line_stride": matrix.spec.strides[0],
                "step": matrix.spec.strides[1],
                "shares": words // 4 // count,
                "y_offset": offset,
            },
        )
        offset += words


PEAKS = Op("peaks", _infer, _lower)
