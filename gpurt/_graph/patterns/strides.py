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
from gpurt._ops.views import plain

_WIDEST_VECTOR = 8  # That products and attention load.
_MOST_AXES = 5  # That one elementwise dispatch walks.
_FEW_ELEMENTS = 1 << 16  # To gather so few takes less time than another dispatch.


def reads(node: Node, position: int, view: Spec) -> bool:
    old, out = node.inputs[position].spec, node.outputs[0].spec
    if plain(view) == plain(old) or node.op in (COPY, CONCAT):
        return True
    if is_map(node):
        return _streams(view, out) or not _streams(old, out)
    if is_convolution(node):
        return position == 0 and view.strides[1] == 1
    if node.op not in (ATTENTION, MATMUL) or view.ndim < 2 or view.strides[-1] != 1:
        return False
    if old.has_vectors(4) and not view.has_vectors(_WIDEST_VECTOR):
        return False
    if node.op is ATTENTION:
        return merges(view, view.ndim - 3)
    return position < 2 and merges(view, view.ndim - (1 if is_rowwise(node) else 2))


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
    if out.ndim <= _MOST_AXES:
        return True
    specs = [out, *(use.spec.broadcast(out.shape) for use in node.inputs)]
    return merge_axes([spec.permute(out.memory_order()) for spec in specs])[0].ndim <= _MOST_AXES


def _streams(view: Spec, out: Spec) -> bool:
    """Whether each quad of the output reads one quad or one element, or else it hardly matters."""
    if out.size <= _FEW_ELEMENTS:
        return True
    order = out.memory_order()
    _, lined_up = merge_axes([out.permute(order), view.broadcast(out.shape).permute(order)])
    return lined_up.ndim == 1 or (lined_up.strides[-1] in (0, 1) and lined_up.shape[-1] % 4 == 0)
