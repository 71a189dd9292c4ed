"""Removes copies that only rearrange: readers take the source's strides, or its maker the copy's.

Ops that work row by row keep their rows in the order that they come in. So a model that swaps its
batch and sequence axes back and forth keeps one order in memory throughout.
"""

from itertools import chain

from gpurt._core.spec import Shape, Spec, merge_axes
from gpurt._graph.nodes import Node, Use
from gpurt._graph.patterns.dataflow import Dataflow
from gpurt._graph.patterns.norms import NORMS, is_row_norm
from gpurt._graph.patterns.strides import (
    is_map,
    is_one_dispatch,
    is_rowwise,
    only_rearranges,
    reads,
    writes,
)
from gpurt._graph.patterns.views import carried, merges, refined, restored
from gpurt._ops.attention import ATTENTION
from gpurt._ops.copying import COPY
from gpurt._ops.plan import Op
from gpurt._ops.views import distinct, plain


def read_through(flow: Dataflow, node: Node) -> None:
    """Has the node skip the copies that it can, and lays its output out as its inputs then are."""
    given = node
    for use in given.inputs:
        copy = flow.maker(use)
        if copy and only_rearranges(copy):
            (old,), (new,) = copy.outputs, copy.inputs
            node = _reading(node, old, new) or _following(node, old, new) or node
    if is_rowwise(node) and _has_swapped_rows(node.inputs[0].spec):
        _multiply_in_order(flow, node)
    elif node is not given:
        flow.update(node)
        _follow_inputs(flow, node, was_split=node.outputs != given.outputs)


def write_through(flow: Dataflow, copy: Node) -> None:
    """Has the node that makes a copy's source write the copy's layout instead."""
    (out,), (source,) = copy.outputs, copy.inputs
    maker = flow.maker(source)
    if not (maker and only_rearranges(copy) and source.spec.shape == out.spec.shape):
        return
    if not source.spec.fills(source.value.nbytes):
        return
    moved, readers = _writing(maker, source.spec, out), redirected(flow, source, out, but=copy)
    if moved and readers is not None:
        flow.update(moved, at=maker)
        for reader in readers:
            flow.update(reader)


def lay_out(flow: Dataflow, node: Node, whole: Spec, wanted: Spec) -> None:
    """Changes the layout of the output from `whole` to `wanted`, if that suits its readers."""
    value = node.outputs[0].value
    moved = _writing(node, whole, Use(value, wanted))
    readers = redirected(flow, Use(value, whole), Use(value, wanted))
    for changed in (moved, *readers) if moved and readers else ():
        flow.update(changed)


def redirected(flow: Dataflow, old: Use, new: Use, but: Node | None = None) -> list[Node] | None:
    """The readers of `old`, which fills its value, reading `new`. None if one would be slower."""
    if (readers := flow.readers(old)) is None:
        return None
    moved = [_reading(reader, old, new) for reader in readers if reader is not but]
    return [*filter(None, moved)] if all(moved) else None


def _writing(node: Node, old: Spec, new: Use) -> Node | None:
    if is_map(node):
        node = _split(node, refined(node.outputs[0].spec, old, new.spec))
    wanted = carried(node.outputs[0].spec, old, new.spec)
    if not wanted or not writes(node, wanted):
        return None
    return node._replace(outputs=(Use(new.value, wanted),))


def _reading(node: Node, old: Use, new: Use) -> Node | None:
    for position in [at for at, use in enumerate(node.inputs) if use.value is old.value]:
        view = carried(node.inputs[position].spec, old.spec, new.spec)
        if not view and (is_map(node) or (node.op is ATTENTION and _has_only_heads(node))):
            node = _split_for(node, node.inputs[position].spec, old.spec, new.spec)
            view = carried(node.inputs[position].spec, old.spec, new.spec)
        if not view or not reads(node, position, view):
            return None
        inputs = *node.inputs[:position], Use(new.value, view), *node.inputs[position + 1 :]
        node = node._replace(inputs=inputs)
    return node if not is_map(node) or is_one_dispatch(node) else None


def _following(node: Node, old: Use, new: Use) -> Node | None:
    """A norm or a product that reads the rows of `new`, if they lie with two axes swapped."""
    x, *rest = node.inputs
    if x.value is not old.value:
        return None
    if is_row_norm(node):
        view = carried(x.spec, old.spec, new.spec)
        if not (view and view.is_compact):
            return None
        fits = view.is_contiguous or _has_swapped_rows(view)
        return node._replace(inputs=(Use(new.value, view), *rest)) if fits else None
    if not is_rowwise(node):
        return None
    rows = tuple(chain.from_iterable(refined(x.spec, old.spec, new.spec)[:-1]))
    view = carried(_reshaped(x, (*rows, x.spec.shape[-1])).spec, old.spec, new.spec)
    if not view or not _has_swapped_rows(view):
        return None
    (out,), (weight, *addends) = node.outputs, rest
    out, *addends = (
        _reshaped(Use(value, spec.broadcast(out.spec.shape)), (*rows, out.spec.shape[-1]))
        for value, spec in (out, *addends)
    )
    return node._replace(outputs=(out,), inputs=(Use(new.value, view), weight, *addends))


def _has_swapped_rows(x: Spec) -> bool:
    """Whether its rows are whole, and would be one matrix with two runs of axes swapped."""
    rows = x.permute(range(x.ndim - 1))
    if x.strides[-1] != 1 or merge_axes([rows])[0].ndim != 2 or rows.repeats_elements:
        return False
    return merges(rows.permute(rows.memory_order()), rows.ndim)


def _multiply_in_order(flow: Dataflow, product: Node) -> None:
    assert isinstance(product.op, Op)
    (a, weight, *addends), shape = product.inputs, product.outputs[0].spec.shape
    order = (*a.spec.permute(range(a.spec.ndim - 1)).memory_order(), a.spec.ndim - 1)
    addends = [Use(x.value, distinct(x.spec.broadcast(shape).permute(order))) for x in addends]
    matrix = Use(weight.value, weight.spec.permute((-2, -1)))
    inputs = Use(a.value, a.spec.permute(order)), matrix, *addends
    y = flow.emit(product, product.op, *inputs, **dict(product.attributes))
    flow.replace(product, Use(y.value, restored(y.spec, order)))


def _follow_inputs(flow: Dataflow, node: Node, *, was_split: bool) -> None:
    """Lays the output out as a fresh one would be, where that only changes the order of rows."""
    assert isinstance(node.op, Op)
    if only_rearranges(node) or not (is_map(node) or node.op in (*NORMS, ATTENTION)):
        return
    out, specs, options = node.outputs[0].spec, [x.spec for x in node.inputs], dict(node.attributes)
    if node.op is COPY:
        options = {"dtype": out.dtype, "order": specs[0].memory_order()}
    fresh = node.op.infer(*specs, **options)
    if fresh.shape != out.shape or fresh == plain(out):
        return
    if is_map(node):
        is_led = any(plain(spec) == plain(out) for spec in specs)
        if is_led or not fresh.strides[-1] == out.strides[-1] == 1:
            return
        if was_split and not _has_swapped_rows(fresh):
            return
    flow.replace(node, flow.emit(node, node.op, *node.inputs, **options))


def _has_only_heads(attention: Node) -> bool:
    """Whether its batch and its heads are one axis, as some exporters have them."""
    heads = attention.outputs[0].spec.shape[:-2]
    return len(heads) == 1 and all(
        x.spec.shape[:-2] == heads if position < 3 else x.spec.ndim > 1
        for position, x in enumerate(attention.inputs)
    )


def _split_for(node: Node, read: Spec, old: Spec, new: Spec) -> Node:
    if is_map(node):
        return _split(node, refined(read.broadcast(node.outputs[0].spec.shape), old, new))
    heads = node.outputs[0].spec.shape[:1]
    batch = refined(read.broadcast((*heads, *read.shape[-2:])), old, new)[0]
    out, *inputs = (
        _reshaped(Use(value, spec.broadcast((*heads, *spec.shape[-2:]))), batch + spec.shape[-2:])
        for value, spec in (*node.outputs, *node.inputs)
    )
    return node._replace(outputs=(out,), inputs=tuple(inputs))


def _split(node: Node, axes: list[Shape]) -> Node:
    """An elementwise node, with each axis split into those sizes."""
    shape, finer = node.outputs[0].spec.shape, tuple(chain.from_iterable(axes))
    if finer == shape:
        return node
    out, *inputs = (
        _reshaped(Use(value, spec.broadcast(shape)), finer)
        for value, spec in (*node.outputs, *node.inputs)
    )
    return node._replace(outputs=(out,), inputs=tuple(Use(x, distinct(s)) for x, s in inputs))


def _reshaped(use: Use, finer: Shape) -> Use:
    spec = use.spec.reshape(finer)
    assert spec  # An axis can always be split.
    return Use(use.value, plain(spec))
