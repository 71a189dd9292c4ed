"""Operators on the boxes of object detectors."""

from typing import Literal

from gpurt import _api as xp
from gpurt._api.detection import pooled_regions, unsuppressed
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import float32, int64
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.spec import Shape
from gpurt._onnx.definition import Floats, Ints, Site, operator
from gpurt._onnx.windows import per_axis
from gpurt._ops.regions import Binning


@operator("RoiAlign")
def roi_align(
    x: Tensor,
    rois: Tensor,
    batch_indices: Tensor,
    *,
    site: Site,
    coordinate_transformation_mode: Literal["half_pixel", "output_half_pixel"] = "half_pixel",
    mode: Literal["avg", "max"] = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Tensor:
    op = "RoiAlign"
    _check_regions(op, x, rois, 4)
    if batch_indices.shape != rois.shape[:1]:
        raise ShapeError(
            f"{op}: rois of {rois.shape} need batch_indices of {rois.shape[:1]}, but got "
            f"{batch_indices.shape}."
        )
    binning = Binning(
        "MEAN" if mode == "avg" else "PEAK",
        per_axis(op, "the output's size", (output_height, output_width), 2, least=1),
        spatial_scale,
        per_axis(op, "sampling_ratio", (sampling_ratio,), 1, least=0)[0],
        half_pixel=site.version >= 16 and coordinate_transformation_mode == "half_pixel",
    )
    return pooled_regions(op, x, rois, batch_indices, binning)


@operator("MaxRoiPool")
def max_roi_pool(
    x: Tensor, rois: Tensor, *, pooled_shape: Shape, spatial_scale: float = 1.0
) -> Tensor:
    op = "MaxRoiPool"
    _check_regions(op, x, rois, 5)
    binning = Binning("VMAX", per_axis(op, "pooled_shape", pooled_shape, 2, least=1), spatial_scale)
    return pooled_regions(op, x, rois[:, 1:], rois[:, 0].astype(int64), binning)


@operator("NonMaxSuppression", eager=True)
def non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    max_output_boxes_per_class: Ints = (),
    iou_threshold: Floats = (),
    score_threshold: Floats = (),
    *,
    center_point_box: Literal[0, 1] = 0,
) -> Tensor:
    """The last three hold one number each. An empty one counts as absent."""
    op = "NonMaxSuppression"
    if scores.ndim != 3 or boxes.shape != (scores.shape[0], scores.shape[2], 4):
        raise ShapeError(
            f"{op}: takes boxes (N, B, 4) and scores (N, C, B), but got {boxes.shape} and "
            f"{scores.shape}."
        )
    quota, overlap = next(iter(max_output_boxes_per_class), 0), next(iter(iou_threshold), 0.0)
    if not 0 <= overlap <= 1:
        raise ArgumentError(f"{op}: iou_threshold must be from 0 to 1, but got {overlap}.")
    boxes = boxes.astype(float32, copy=False)
    a, b = boxes[..., :2], boxes[..., 2:]
    corners = (
        [a - b * 0.5, a + b * 0.5] if center_point_box else [xp.minimum(a, b), xp.maximum(a, b)]
    )
    floor = next(iter(score_threshold), None)
    return unsuppressed(op, xp.concat(corners, axis=2), scores, quota, overlap, floor)


def _check_regions(op: str, x: Tensor, rois: Tensor, columns: int) -> None:
    if x.ndim != 4 or 0 in x.shape[2:] or rois.shape[1:] != (columns,):
        raise ShapeError(
            f"{op}: takes images (N, C, H, W) with pixels and rois (R, {columns}), but got "
            f"{x.shape} and {rois.shape}."
        )
