"""Pooling of regions of interest, each to one size."""

from math import inf
from typing import NamedTuple

from gpurt._core.spec import Shape, Spec, dense
from gpurt._ops.copying import from_start
from gpurt._ops.plan import Op, Operand, Plan, type_macro
from gpurt._ops.sites import PIXEL_AXES, dispatch_sites


class Binning(NamedTuple):
    kind: str  # A macro of `detection/regions.comp`.
    size: Shape
    scale: float  # From the units of the boxes to pixels.
    samples: int = 0  # Along each side of a bin, or zero for about one a pixel.
    # Whether a pixel's centre is at a half. If not, a box is at least a pixel wide.
    half_pixel: bool = False


def _infer(x: Spec, boxes: Spec, images: Spec, *, binning: Binning) -> Spec:
    """A box is float32 (left, top, right, bottom). `images` are fresh, checked batch indices."""
    return dense((boxes.shape[0], x.shape[1], *binning.size), x.dtype, (0, 2, 3, 1))


def _lower(
    plan: Plan, out: Operand, x: Operand, boxes: Operand, images: Operand, *, binning: Binning
) -> None:
    shift, least = (0.5, -inf) if binning.half_pixel else (0.0, 1.0)
    dispatch_sites(
        plan,
        "detection/regions.comp",
        (binning.kind, type_macro(x.spec.dtype)),
        (out, x, from_start(plan, boxes), images),
        PIXEL_AXES,
        constants={},
        push={"scale": binning.scale, "shift": shift, "least": least, "samples": binning.samples},
        names_batch=True,
    )


POOL_REGIONS = Op("pool_regions", _infer, _lower)
