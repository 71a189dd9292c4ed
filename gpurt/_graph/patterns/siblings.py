"""Products of one input by several constant matrices, such as Q, K and V, become one."""

from collections import defaultdict
from typing import NamedTuple

from gpurt._core.spec import dense
from gpurt._graph.nodes import Node, Use, Value
from gpurt._graph.patterns.dataflow import Dataflow
from gpurt._graph.patterns.layouts import redirected
from gpurt._graph.patterns.strides import is_rowwise
from gpurt._graph.patterns.views import carried
from gpurt._ops.copying import COPY
from gpurt._ops.elementwise import ADD, MULTIPLY, Elementwise
from gpurt._ops.formula import LONGEST_ACTIVATION
from gpurt._ops.joining import CONCAT
from gpurt._ops.matmul import MATMUL
from gpurt._ops.views import plain

COLUMN_ALIGNMENT = 8  # Of each part's columns, so that what reads it loads whole vectors.
# Larger weights keep a device busy one at a time, so joining them is not worth a second copy.
_MOST_COPIED_BYTES = 16 << 20


class _Part(NamedTuple):
    product: Node
    weight: Use
    bias: Use | None
    result: Use  # With the bias, in the product's shape.

    @property
    def columns(self) -> int:
        return self.weight.spec.shape[1]


def join_siblings(flow: Dataflow) -> None:
    families: defaultdict[object, list[Node]] = defaultdict(list)
    for node in flow.sweep():
        if is_rowwise(node) and node.inputs[1].value.is_constant:
            families[node.inputs[0], node.attributes].append(node)
    for family in families.values():
        if len(family) > 1:
            _join(flow, family)


def _join(flow: Dataflow, products: list[Node]) -> None:
    parts = [part for node in products if (part := _part(flow, node)) and _gains(flow, part)]
    if len(parts) < 2:
        return
    first, weights = parts[0].product, [part.weight for part in parts]
    x, columns = first.inputs[0], sum(part.columns for part in parts)
    dtype = x.spec.dtype
    if dense((*x.spec.shape[:-1], columns), dtype).nbytes > flow.caps.max_binding_bytes:
        return
    if not _as_one(weights) and sum(x.spec.nbytes for x in weights) > _MOST_COPIED_BYTES:
        return
    inputs = [x, _joined(flow, first, weights)]
    if any(part.bias for part in parts):
        biases = [part.bias or flow.zeros(first, part.columns, dtype) for part in parts]
        inputs.append(_joined(flow, first, biases))
    y, start = flow.emit(first, MATMUL, *inputs, **dict(first.attributes)), 0
    for part in parts:
        own = Use(y.value, y.spec._replace(shape=part.result.spec.shape, offset=start))
        flow.update(Node(COPY, (part.result,), (own,), origin=first.origin))
        start += part.columns


def _part(flow: Dataflow, product: Node) -> _Part | None:
    (out,), (_, weight, *addends) = product.outputs, product.inputs
    weight, result = Use(weight.value, weight.spec.permute((-2, -1))), out
    adding = None if addends else flow.only_reader(out)
    if adding and adding.op is ADD:
        read, other = sorted(adding.inputs, key=lambda use: use.value is not out.value)
        same = plain(read.spec) == plain(adding.outputs[0].spec) and read.spec.size == out.spec.size
        if same and other.value.is_constant and (spec := carried(out.spec, read.spec, other.spec)):
            addends, result = [Use(other.value, spec)], Use(adding.outputs[0].value, out.spec)
    if not addends:
        return _Part(product, weight, None, result)
    bias = plain(addends[0].spec.broadcast(out.spec.shape))
    if len(addends) > 1 or any(bias.strides[:-1]) or not addends[0].value.is_constant:
        return None
    return _Part(product, weight, Use(addends[0].value, bias.permute((-1,))), result)


def _gains(flow: Dataflow, part: _Part) -> bool:
    """Whether its readers take columns of a wider matrix, and none was to be its epilogue."""
    spec = part.result.spec
    wider = dense((*spec.shape[:-1], 2 * part.columns), spec.dtype)._replace(shape=spec.shape)
    if part.columns % COLUMN_ALIGNMENT or not redirected(flow, part.result, Use(Value(0), wider)):
        return False
    return not _has_epilogue(flow, part.result)


def _has_epilogue(flow: Dataflow, result: Use) -> bool:
    """Whether elementwise work follows that a product could take in, as it cannot a gate."""
    pending, made = [result], {result.value}
    while pending and len(made) < LONGEST_ACTIVATION:
        for reader in flow.readers(pending.pop(0)) or ():
            if isinstance(reader.op, Elementwise):
                tensors = {use.value for use in reader.inputs if use.number is None}
                if reader.op is MULTIPLY and not made.issuperset(tensors):
                    return False
                pending += reader.outputs
                made.add(reader.outputs[0].value)
    return len(made) > 1


def _joined(flow: Dataflow, before: Node, parts: list[Use]) -> Use:
    return _as_one(parts) or flow.emit(before, CONCAT, *parts, axis=parts[0].spec.ndim - 1)


def _as_one(parts: list[Use]) -> Use | None:
    """A view of them side by side, if they are neighbours in one tensor already."""
    value, first = parts[0]
    columns = 0
    for part in parts:
        offset = first.offset + columns * first.strides[-1]
        if part != Use(value, first._replace(shape=part.spec.shape, offset=offset)):
            return None
        columns += part.spec.shape[-1]
    return Use(value, first._replace(shape=(*first.shape[:-1], columns)))
