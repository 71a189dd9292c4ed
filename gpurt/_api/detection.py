"""The steps of object detectors that work on boxes. The caller has checked the shapes."""

from functools import partial
from math import inf
from typing import Any

from numpy.typing import NDArray

from gpurt._api.creation import full, zeros
from gpurt._api.execute import apply, apply_into
from gpurt._api.joining import stack
from gpurt._api.logic import where
from gpurt._api.operands import as_operand, converted
from gpurt._api.places import Index, locate
from gpurt._api.searching import nonzero
from gpurt._api.sorting import topk
from gpurt._api.tensor import Tensor
from gpurt._api.transfer import verify
from gpurt._core.dtypes import float32, int32, int64, uint32
from gpurt._core.errors import UnsupportedError
from gpurt._core.spec import dense
from gpurt._ops.regions import POOL_REGIONS, Binning
from gpurt._ops.suppression import SUPPRESS

_SPARE_TAPS = 8  # Along a side of a bin: for rounding, and for each loop's last turn.


def pooled_regions(op: str, x: Tensor, boxes: Tensor, images: Tensor, binning: Binning) -> Tensor:
    """Each box is (left, top, right, bottom), in the image of `x` that `images` names for it."""
    boxes = converted(op, boxes, float32)
    index = Index(images, x.shape[0], 1, axis=0, wraps=False)
    checked = locate(op, x, dense(images.shape, uint32), [index]).offsets
    if boxes.size:
        _require_short_loops(op, x, boxes, binning)
    return apply(POOL_REGIONS, x, boxes, checked, binning=binning)


def unsuppressed(
    op: str, boxes: Tensor, scores: Tensor, quota: int, most_overlap: float, floor: float | None
) -> Tensor:
    """Rows of (image, class, box): of each class, the best `quota` that no chosen box overlaps.

    `boxes` are (images, boxes, 4), each a low corner and a high one, and `scores` are (images,
    classes, boxes). Only scores above `floor` count.
    """
    scores, longest = converted(op, scores, float32), scores.shape[2]
    if floor is not None and scores.size:
        eligible = scores > floor
        scores, longest = where(eligible, scores, -inf), int(eligible.sum(2).max())
    if min(quota, longest, scores.size) < 1:
        return zeros((0, 3), dtype=int64, device=scores.device)
    best, order = topk(scores, longest)
    candidates = converted(op, order if floor is None else where(best > floor, order, -1), int32)
    winners = full((*scores.shape[:2], min(quota, longest)), -1, dtype=int32, device=scores.device)
    inputs = candidates, converted(op, boxes, float32)
    apply_into(SUPPRESS, (winners,), inputs, threshold=most_overlap)
    image, label, rank = nonzero(winners >= 0)
    return stack([image, label, winners[image, label, rank]], axis=1)


def _require_short_loops(op: str, x: Tensor, boxes: Tensor, binning: Binning) -> None:
    """One invocation walks a bin, whose size only the boxes tell, in step with its neighbours."""
    context = x._storage.context
    if not (limit := context.caps.max_loop_iterations):
        return
    width, height = (binning.samples or 2 * size for size in x.shape[:1:-1])
    if (width + _SPARE_TAPS) * (height + _SPARE_TAPS) <= limit:
        return
    most = as_operand(op, [width, height], context, float32)
    scales = [binning.scale / bins for bins in binning.size[::-1]]
    sides = most[None] if binning.samples else abs((boxes[:, 2:] - boxes[:, :2]) * scales)
    taps = where(sides < most, sides, most) + _SPARE_TAPS
    verify(taps.max(0).prod(), partial(_require_within, op, limit))


def _require_within(op: str, limit: int, taps: NDArray[Any]) -> None:
    if taps > limit:
        raise UnsupportedError(
            f"{op}: a bin may take {int(taps):,} samples, which is more than this device loops "
            "over. Pool to a larger size, or take fewer samples."
        )
