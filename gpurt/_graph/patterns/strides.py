"""Which strides each op takes about as fast as the ones that it has, with no copy of its own."""

from gpurt._core.spec import Spec, merge_axes
from gpurt._graph.nodes import Node
from gpurt._graph.patterns.views import merges
from gpurt._ops.attention import ATTENTION
from gpurt._ops.convolution.forward import CONVOLUTIONS
from gpurt._ops.copying import COPY
from gpurt._ops.elementwise import Elementwise
from gpurt._ops.joining import CONCAT
from gpurt._ops.matmul import MATMUL
from gpurt._ops.view_arguments import MAX_RANK
from gpurt._ops.views import plain

_VECTORS = 4, 8  # Elements that products and attention load at once.
FEW_ELEMENTS = 1 << 16  # Any work on so few takes less time than another dispatch.


def reads(node: Node, position: int, view: Spec) -> bool:
    old, out = node.inputs[position].spec, node.outputs[0].spec
    if plain(view) == plain(old) or node.op in (COPY, CONCAT):
        return True
    if is_map(node):
        return _streams(view, out) or not _streams(old, out)
    if is_convolution(node):
        return position == 0 and view.strides[1] == 1
    if node.op is ATTENTION or (node.op is MATMUL and position < 2):
        return _copies(node, position, view) <= _copies(node, position, old)
    return False


def writes(node: Node, wanted: Spec) -> bool:
    made = node.outputs[0].spec
    if plain(wanted) == plain(made) or node.op is CONCAT:
        return True
    if is_map(node):
        return is_one_dispatch(node, wanted) and (node.op is COPY or _streams(made, wanted))
    return node.op is ATTENTION and wanted.strides[-1] == 1 and merges(wanted, wanted.ndim - 3)


def is_map(node: Node) -> bool:
    return node.op is COPY or isinstance(node.op, Elementwise)


def only_rearranges(node: Node) -> bool:
    return node.op is COPY and node.inputs[0].spec.dtype == node.outputs[0].spec.dtype


def is_convolution(node: Node) -> bool:
    return node.op in CONVOLUTIONS.values()


def is_rowwise(node: Node) -> bool:
    """Whether it is a product of all its left operand's rows by one matrix."""
    if node.op is not MATMUL:
        return False
    rows, out = node.inputs[0].spec.shape[:-1], node.outputs[0].spec
    return rows == out.shape[:-1] and all(size == 1 for size in node.inputs[1].spec.shape[:-2])


def is_one_dispatch(node: Node, out: Spec | None = None) -> bool:
    out = out or node.outputs[0].spec
    if out.ndim <= MAX_RANK:
        return True
    specs = [out, *(use.spec.broadcast(out.shape) for use in node.inputs)]
    return merge_axes([spec.permute(out.memory_order()) for spec in specs])[0].ndim <= MAX_RANK


def _copies(node: Node, position: int, x: Spec) -> int:
    """About how many times a product or attention copies an operand before it can load it."""
    if node.op is ATTENTION:
        batch_axes, layouts = x.ndim - 3, [x]
    else:
        batch_axes = x.ndim - (1 if position == 0 and is_rowwise(node) else 2)
        layouts = [x, x.permute((*range(x.ndim - 2), -1, -2))][: position + 1]
    if position > 2:  # A mask is gathered.
        return not merges(x, batch_axes)
    unaligned = (not any(view.has_vectors(n) for view in layouts) for n in _VECTORS)
    return sum(unaligned) + (not merges(x, batch_axes))


def _streams(view: Spec, out: Spec) -> bool:
    """Whether each quad of the output reads one quad or one element, or else it hardly matters."""
    if out.size <= FEW_ELEMENTS:
        return True
    order = out.memory_order()
    _, lined_up = merge_axes([out.permute(order), view.broadcast(out.shape).permute(order)])
    return lined_up.ndim == 1 or (lined_up.strides[-1] in (0, 1) and lined_up.shape[-1] % 4 == 0)
