"""Removes work that is done twice, and casts that change nothing."""

from gpurt._core.dtypes import float16
from gpurt._graph.nodes import Node, Use, Value
from gpurt._graph.patterns.algebra import unwidened
from gpurt._graph.patterns.dataflow import Dataflow
from gpurt._graph.patterns.gelu import GELUS
from gpurt._graph.patterns.norms import NORMS
from gpurt._graph.patterns.views import carried
from gpurt._ops.normalization import SOFTMAX
from gpurt._ops.views import plain

# These work in float32 whatever they are given, and round once.
_ROUNDING_ONCE = {*GELUS, *NORMS, SOFTMAX}


def merge_duplicates(flow: Dataflow) -> None:
    firsts: dict[object, Value] = {}
    twins: dict[Value, Value] = {}  # To the first that holds the same.
    for node in flow.sweep():
        inputs = tuple(Use(twins.get(value, value), spec) for value, spec in node.inputs)
        if inputs != node.inputs:
            flow.update(node._replace(inputs=inputs))
        (out,) = node.outputs
        first = firsts.setdefault((node.op, inputs, node.attributes, out.spec), out.value)
        if first is not out.value and flow.readers(out):
            twins[out.value] = first


def stay_narrow(flow: Dataflow, cast: Node) -> None:
    """Drops the casts around an op that takes float16 to float32 and back."""
    (out,), (read,) = cast.outputs, cast.inputs
    node = flow.maker(read)
    if out.spec.dtype != float16 or read.spec.dtype == float16 or not flow.only_reader(read):
        return
    if not node or node.op not in _ROUNDING_ONCE or "groups" in dict(node.attributes):
        return
    inputs, made = [unwidened(flow, x) for x in node.inputs], node.outputs[0].spec
    if any(x.spec.dtype != float16 for x in inputs) or not read.spec.fills(made.nbytes):
        return
    options = dict(node.attributes)
    narrow = node.op.infer(*(x.spec for x in inputs), **options)
    if view := carried(plain(read.spec), made, narrow):
        flow.replace(cast, Use(flow.emit(cast, node.op, *inputs, **options).value, view))
