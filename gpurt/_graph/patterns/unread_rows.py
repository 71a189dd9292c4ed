"""Computes only the rows that are read, as the class token's are, or a sequence's last."""

from gpurt._core.spec import Spec
from gpurt._graph.nodes import Node, Use
from gpurt._graph.patterns.algebra import operands
from gpurt._graph.patterns.dataflow import Dataflow
from gpurt._graph.patterns.norms import is_row_norm
from gpurt._graph.patterns.strides import FEW_ELEMENTS, is_map, is_rowwise
from gpurt._graph.patterns.views import carried
from gpurt._ops.copying import COPY
from gpurt._ops.indexing import GATHER
from gpurt._ops.plan import Op
from gpurt._ops.views import distinct, plain


def skip_unread_rows(flow: Dataflow, node: Node) -> None:
    """Its readers must have had their turn."""
    (out,), options = node.outputs, dict(node.attributes)
    if out.spec.size <= FEW_ELEMENTS:
        return
    readers = flow.readers(out) or []
    if any(reader.op is GATHER for reader in readers):  # Its offsets go by the layout.
        return
    views = {plain(x.spec) for reader in readers for x in reader.inputs if x.value is out.value}
    if len(views) != 1 or not _has_few_rows(view := views.pop(), out.spec):
        return
    if not (inputs := _inputs(node, Use(out.value, view))):
        return
    assert isinstance(node.op, Op)
    if node.op is COPY:
        options = {"dtype": out.spec.dtype, "order": None}
    fresh = node.op.infer(*(x.spec for x in inputs), **options)
    if fresh.shape == view.shape and fresh.is_contiguous:
        rows = flow.emit(node, node.op, *inputs, **options)
        for reader in readers:
            read = (rows if x.value is out.value else x for x in reader.inputs)
            flow.update(reader._replace(inputs=tuple(read)))


def _has_few_rows(view: Spec, whole: Spec) -> bool:
    """Whether it shows half of the rows at most, each whole, once, and in row-major order."""
    if view.ndim < 2 or 2 * view.size > whole.size or view.repeats_elements:
        return False
    width = whole.shape[-1]
    if (view.shape[-1], view.strides[-1], whole.strides[-1]) != (width, 1, 1):
        return False
    is_in_order = view.memory_order() == tuple(range(view.ndim))
    return is_in_order and all(step % width == 0 for step in (view.offset, *view.strides[:-1]))


def _inputs(node: Node, rows: Use) -> list[Use] | None:
    """What the node needs to compute those rows of its output, if it works row by row."""
    if is_map(node):
        return [Use(value, distinct(spec)) for value, spec in operands(node, rows) or ()]
    if not (is_row_norm(node) or is_rowwise(node)):
        return None
    (value, x), *rest = node.inputs
    firsts = x._replace(shape=(*x.shape[:-1], 1))
    if not (starts := carried(rows.spec, node.outputs[0].spec, firsts)):
        return None
    shape, strides = (*starts.shape[:-1], x.shape[-1]), (*starts.strides[:-1], x.strides[-1])
    left = Use(value, starts._replace(shape=shape, strides=strides))
    if is_row_norm(node):
        return [left, *rest]
    weight, *addends = rest
    if (added := operands(node._replace(inputs=tuple(addends)), rows)) is None:
        return None
    matrix = Use(weight.value, weight.spec.permute((-2, -1)))
    return [left, matrix, *(Use(value, distinct(spec)) for value, spec in added)]
