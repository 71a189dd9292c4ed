"""Joins that can be done with less, or not at all."""

from gpurt._core.indexing import with_new_axes
from gpurt._core.spec import Spec
from gpurt._graph.nodes import Node, Use
from gpurt._graph.patterns.algebra import inputs_of
from gpurt._graph.patterns.dataflow import Dataflow
from gpurt._ops.elementwise import MULTIPLY, NEGATIVE
from gpurt._ops.joining import CONCAT
from gpurt._ops.ramp import RAMP
from gpurt._ops.views import plain


def extend_joins(flow: Dataflow) -> None:
    """A join of an earlier one's parts and one more reads that one, as in a dense block."""
    joins: dict[object, Use] = {}
    for node in flow.sweep():
        if node.op is CONCAT:
            joins[node.inputs, node.attributes] = node.outputs[0]
            if start := joins.get((node.inputs[:-1], node.attributes)):
                flow.update(node._replace(inputs=(start, node.inputs[-1])))


def rotate_by_view(flow: Dataflow, node: Node) -> None:
    """concat(-second, first) of a tensor's halves, as in rotary embeddings, becomes elementwise."""
    out = node.outputs[0].spec
    if len(node.inputs) != 2 or dict(node.attributes)["axis"] != out.ndim - 1:
        return
    negated, (value, first) = node.inputs
    source = inputs_of(flow, negated, NEGATIVE)
    if not source or out.dtype.kind != "f" or not flow.only_reader(negated):
        return
    (second,) = source
    if second != Use(value, plain(first)._replace(offset=second.spec.offset)):
        return
    *outer, half = first.shape
    strides = *first.strides[:-1], first.offset - second.spec.offset, first.strides[-1]
    swapped = Use(value, Spec((*outer, 2, half), strides, second.spec.offset, out.dtype))
    signs = flow.emit(node, RAMP, count=2, dtype=out.dtype, start=-1.0, step=2.0, last=1.0)
    inputs = swapped, Use(signs.value, with_new_axes(signs.spec, 1, (1,)))
    if pairs := out.reshape(swapped.spec.shape):
        flow.update(Node(MULTIPLY, (Use(node.outputs[0].value, pairs),), inputs, (), node.origin))
