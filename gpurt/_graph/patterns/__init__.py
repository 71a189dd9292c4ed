"""Finds the layers that were written out as separate ops, and gives each its own kernel."""

from collections.abc import Mapping

from gpurt._core.capabilities import Capabilities
from gpurt._graph.nodes import Graph
from gpurt._graph.patterns.attention import fuse_attention
from gpurt._graph.patterns.dataflow import Dataflow, Rule
from gpurt._graph.patterns.feature_maps import absorb_padding, copy_channels_last, join_in_order
from gpurt._graph.patterns.gelu import GATES, fuse_gelu
from gpurt._graph.patterns.joins import extend_joins, rotate_by_view
from gpurt._graph.patterns.layouts import read_through, write_through
from gpurt._graph.patterns.norms import ROOTS, absorb_affine, fuse_norm, fuse_softmax
from gpurt._graph.patterns.siblings import join_siblings
from gpurt._graph.patterns.tidying import merge_duplicates, stay_narrow
from gpurt._graph.patterns.unread_rows import skip_unread_rows
from gpurt._ops.convolution.forward import CONVOLUTIONS
from gpurt._ops.copying import COPY
from gpurt._ops.elementwise import ADD, MULTIPLY
from gpurt._ops.joining import CONCAT
from gpurt._ops.matmul import MATMUL
from gpurt._ops.reduction import SUM

# Each rule goes by the op of the node that it starts from.
_LOCAL_RULES: dict[object, Rule] = {
    **dict.fromkeys(GATES, fuse_gelu),
    **dict.fromkeys(ROOTS, fuse_norm),
    **dict.fromkeys((MULTIPLY, ADD), absorb_affine),
    SUM: fuse_softmax,
    COPY: stay_narrow,
    CONCAT: rotate_by_view,
    **dict.fromkeys(CONVOLUTIONS.values(), absorb_padding),
}


def recognize(graph: Graph, caps: Capabilities) -> None:
    """Rewrites the graph's nodes. Those that it leaves unused are for the caller to drop."""
    flow = Dataflow(graph, caps)
    merge_duplicates(flow)
    _apply(flow, _LOCAL_RULES)
    _apply(flow, {MATMUL: fuse_attention})
    merge_duplicates(flow)  # Of masks, which each layer prepares alike.
    join_siblings(flow)
    extend_joins(flow)
    for node in flow.sweep():
        read_through(flow, node)
    _apply(flow, {COPY: copy_channels_last, CONCAT: join_in_order})
    _apply(flow, {COPY: write_through})
    for node in flow.sweep(backward=True):
        skip_unread_rows(flow, node)
    graph.nodes = flow.nodes()


def _apply(flow: Dataflow, rules: Mapping[object, Rule]) -> None:
    for node in flow.sweep():
        if rule := rules.get(node.op):
            rule(flow, node)
