"""Moves tensors between layouts."""

from collections.abc import Sequence
from functools import lru_cache

from gpurt._api.execute import apply
from gpurt._api.operands import require_tensor
from gpurt._api.tensor import Tensor
from gpurt._api.transfer import upload
from gpurt._core.errors import ShapeError
from gpurt._core.layout import Layout, logical_shape
from gpurt._core.layout_tags import as_layout
from gpurt._core.spec import Shape, Spec
from gpurt._ops import reordering
from gpurt._ops.plan import Op
from gpurt._ops.reordering import Reordering
from gpurt._runtime.context import Context


def parse(tag: str | Layout) -> Layout:
    """The `Layout` that a tag means. It needs no device."""
    return as_layout("parse", tag)


def pack(x: Tensor, tag: str | Layout) -> Tensor:
    """A new 1-D tensor of the elements of `x` in the tag's memory order, with zeros as padding."""
    require_tensor("pack", x)
    target = as_layout("pack", tag)
    return _moved(reordering.PACK, x, None, target, logical_shape("pack", target, x.shape))


def unpack(flat: Tensor, tag: str | Layout, shape: Sequence[int]) -> Tensor:
    """A new row-major tensor of `shape`. The padding of `flat` may hold anything."""
    source = as_layout("unpack", tag)
    return _moved(reordering.UNPACK, flat, source, None, _shape_of("unpack", flat, source, shape))


def reorder(flat: Tensor, src: str | Layout, dst: str | Layout, shape: Sequence[int]) -> Tensor:
    """`pack(unpack(flat, src, shape), dst)`, in one pass."""
    source, target = as_layout("reorder", src), as_layout("reorder", dst)
    sizes = logical_shape("reorder", target, _shape_of("reorder", flat, source, shape))
    return _moved(reordering.REORDER, flat, source, target, sizes)


def _shape_of(op: str, flat: Tensor, layout: Layout, shape: Sequence[int]) -> Shape:
    require_tensor(op, flat)
    sizes = logical_shape(op, layout, shape)
    if flat.shape != (size := layout.size(sizes),):
        way_out = "Pass flat.reshape(-1)." if flat.size == size else "Shapes go in logical order."
        raise ShapeError(
            f"{op}: shape {sizes} as {layout} is a 1-D tensor of {size} elements, padding "
            f"included, but got shape {flat.shape}. {way_out}"
        )
    return sizes


def _moved(op: Op, x: Tensor, source: Layout | None, target: Layout | None, shape: Shape) -> Tensor:
    how = Reordering(source, target, shape)
    return apply(op, x, *_tables(x._storage.context, x._spec, how), how=how)


@lru_cache(maxsize=1024)
def _tables(context: Context, x: Spec, how: Reordering) -> tuple[Tensor, ...]:
    table = reordering.table(x, how)
    return () if table is None else (upload(context, table, table.dtype, constant=True),)
