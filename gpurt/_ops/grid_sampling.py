"""Sampling at the points of a grid."""

from gpurt._core.spec import Spec
from gpurt._ops.plan import Op, Operand, Plan, type_macro
from gpurt._ops.resizing import RADII
from gpurt._ops.sites import dispatch_sites, named_xyz, resized, xyz

PADDING_MACROS = {"zeros": "PAD_MODE_ZEROS", "border": None, "reflection": "PAD_MODE_REFLECTION"}


def _infer(x: Spec, grid: Spec, **_options: object) -> Spec:
    """The grid is a float32 tensor: (N, *the output's lengths, one coordinate for each)."""
    return resized("grid_sample", x, dict(enumerate(grid.shape[1:-1], 2)))


def _lower(
    plan: Plan,
    out: Operand,
    x: Operand,
    grid: Operand,
    *,
    kind: str,
    padding: str,
    aligns_corners: bool,
    in_pixels: bool = False,
) -> None:
    axes = tuple(range(2, x.spec.ndim))
    batch, *along, coordinate = grid.spec.strides
    taps = named_xyz("TAPS", [2 * RADII[kind]] * len(axes)) if kind in RADII else {}
    dispatch_sites(
        plan,
        "sampling/grid_sample.comp",
        (kind.upper(), PADDING_MACROS[padding], type_macro(x.spec.dtype)),
        (out, x, grid),
        axes,
        constants={**taps, "ALIGNS_CORNERS": aligns_corners, "IN_PIXELS": in_pixels},
        push={"grid_offset": grid.spec.offset, "grid_strides": (*xyz(along, 0), batch, coordinate)},
        names_batch=True,
    )


GRID_SAMPLE = Op("grid_sample", _infer, _lower, takes_images=True)
