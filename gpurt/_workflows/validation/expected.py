"""The right results of a case's model: ONNX's own evaluator, but for its pooling.

That mixes up MaxPool's pads, and has had other faults there. onnxruntime is left out even where
it is installed, so that a verdict is the same on every host.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import ModelProto
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from gpurt._workflows.validation.case import Arrays
from gpurt._workflows.validation.models import Feeds


def expected(model: ModelProto, feeds: Feeds) -> Arrays:
    evaluator = ReferenceEvaluator(model, new_ops=[AveragePool, MaxPool])
    with np.errstate(all="ignore"):  # Sigmoid overflows in the branch that it does not take.
        return [np.asarray(result) for result in evaluator.run(None, feeds)]


class AveragePool(OpRun):
    def _run(self, x: NDArray[Any], **attributes: Any) -> tuple[NDArray[Any]]:
        padding = 0 if attributes["count_include_pad"] else np.nan
        return (np.nanmean(_windows(x, padding, **attributes), (-2, -1)),)


class MaxPool(OpRun):
    def _run(self, x: NDArray[Any], **attributes: Any) -> tuple[NDArray[Any]]:
        return (np.nanmax(_windows(x, np.nan, **attributes), (-2, -1)),)


def _windows(
    x: NDArray[Any],
    padding: float,
    *,
    kernel_shape: Sequence[int],
    strides: Sequence[int] | None,
    pads: Sequence[int] | None,
    auto_pad: str,
    ceil_mode: int,
    **_unused: Any,
) -> NDArray[Any]:
    """[N, C, H, W, h, w], with NaN past the padding. It knows only what the cases need."""
    size, kernel, stride = np.array([x.shape[2:], kernel_shape, strides or [1, 1]])
    before, after = np.reshape(pads or [0] * 4, (2, 2))
    if auto_pad == "SAME_UPPER":
        total = (size - 1) // stride * stride + kernel - size
        before, after = total // 2, total - total // 2
    overhang = (kernel - size - before - after) % stride * ceil_mode
    x = np.pad(x, [(0, 0), (0, 0), *zip(before, after, strict=True)], constant_values=padding)
    x = np.pad(x, [(0, 0), (0, 0), *((0, cells) for cells in overhang)], constant_values=np.nan)
    windows = sliding_window_view(x, tuple(kernel_shape), axis=(2, 3))
    return np.asarray(windows[:, :, :: stride[0], :: stride[1]])
