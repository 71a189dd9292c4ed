"""softmax(scale * q @ k.T + mask) @ v, read backward from the second product."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf, prod

from gpurt._core.dtypes import float32, uint8
from gpurt._core.spec import Shape
from gpurt._graph.nodes import Node, Use
from gpurt._graph.patterns.algebra import inputs_of, is_float_copy, number, operands, unwidened
from gpurt._graph.patterns.dataflow import Dataflow
from gpurt._graph.patterns.views import carried, refined
from gpurt._ops import attention
from gpurt._ops import elementwise as ops
from gpurt._ops.copying import COPY
from gpurt._ops.matmul import MATMUL
from gpurt._ops.normalization import SOFTMAX
from gpurt._ops.views import distinct, plain

_MOST_STEPS = 8  # Between the first product and the softmax.
_SCALES = 2.0**-40, 2.0**40


@dataclass
class _Scores:
    """What happens to q @ k.T, in the order of the fields. Masks have the scores' shape."""

    product: Node
    scale: float = 1
    condition: Use | None = None
    keeps: bool = True  # Whether a score stays where the condition holds, or where it does not.
    hidden: float = -inf  # What takes its place elsewhere.
    addends: list[Use] = field(default_factory=list)


def fuse_attention(flow: Dataflow, node: Node) -> None:
    """Networks whose channels come first write the second product as v.T @ weights.T."""
    if _is_bare_product(node):
        _fuse(flow, node)
        out, a, b = map(_transposed, (*node.outputs, *node.inputs))
        if flow.maker(out) is node:
            _fuse(flow, node._replace(outputs=(out,), inputs=(b, a)))


def _fuse(flow: Dataflow, node: Node) -> None:
    (weights, v), out = node.inputs, node.outputs[0].spec
    if weights.spec.shape[:-1] != out.shape[:-1]:
        return
    softmax = _maker(flow, weights)
    guarded = softmax and _guarded_softmax(flow, softmax)
    softmax = guarded or softmax
    if not softmax or softmax.op is not SOFTMAX:
        return
    (x,), axis = softmax.inputs, dict(softmax.attributes)["axis"]
    if prod(x.spec.shape[axis:]) != x.spec.shape[axis] or x.spec.shape[axis] != v.spec.shape[-2]:
        return
    scores = _scores(flow, x)
    if scores and scores.product.outputs[0].spec.shape[-2:] == weights.spec.shape[-2:]:
        _replace(flow, node, scores, undefined="zero" if guarded else "nan")


def _is_bare_product(node: Node) -> bool:
    return node.op is MATMUL and len(node.inputs) == 2 and node.attributes == (("algorithm", None),)


def _maker(flow: Dataflow, use: Use, readers: int = 1) -> Node | None:
    """The node whose output it is, but for reshaping and casts, if it has so many readers."""
    while (node := flow.maker(use)) and len(flow.readers(use) or ()) == readers:
        made = node.outputs[0].spec
        view = made.reshape(use.spec.shape) if made.size == use.spec.size else None
        if not view or plain(view) != plain(use.spec):
            return None
        if not is_float_copy(node):
            return node
        use, readers = Use(node.inputs[0].value, node.inputs[0].spec.broadcast(made.shape)), 1
    return None


def _guarded_softmax(flow: Dataflow, node: Node) -> Node | None:
    """Where the weights come from, if the node is where(isnan(weights), 0, weights)."""
    if node.op is not ops.WHERE:
        return None
    condition, zero, weights = operands(node) or []
    if number(zero) != 0 or inputs_of(flow, condition, ops.ISNAN) != [weights]:
        return None
    return _maker(flow, weights, readers=2) if flow.only_reader(condition) else None


def _scores(flow: Dataflow, use: Use, steps: int = _MOST_STEPS) -> _Scores | None:
    node = _maker(flow, use)
    if node and _is_bare_product(node):
        return _Scores(node)
    if not node or not steps:
        return None
    if scaling := _scaling(node):
        scores = _scores(flow, scaling[0], steps - 1)
        if scores and not (scores.condition or scores.addends):
            scores.scale *= scaling[1]
            return scores
    elif node.op is ops.ADD:
        pair = operands(node) or []
        for x, addend in (pair, pair[::-1]):
            if x.value is not addend.value and (scores := _scores(flow, x, steps - 1)):
                scores.addends.append(addend)
                return scores
    elif node.op is ops.WHERE:
        condition, *pair = operands(node) or []
        for keeps, (x, other) in ((True, pair), (False, pair[::-1])):
            hidden = number(unwidened(flow, other))
            scores = _scores(flow, x, steps - 1) if hidden is not None and hidden < 0 else None
            if scores and hidden and not (scores.condition or scores.addends):
                scores.condition, scores.keeps, scores.hidden = condition, keeps, hidden
                return scores
    return None


def _scaling(node: Node, view: Use | None = None) -> tuple[Use, float] | None:
    """The operand and the factor, if it multiplies or divides by a positive number."""
    pair = operands(node, view) if node.op in (ops.MULTIPLY, ops.DIVIDE) else None
    for x, other in (pair, pair[::-1])[: 1 + (node.op is ops.MULTIPLY)] if pair else ():
        if (factor := number(other)) and _SCALES[0] < factor < _SCALES[1]:
            return x, factor if node.op is ops.MULTIPLY else 1 / factor
    return None


def _replace(flow: Dataflow, node: Node, scores: _Scores, undefined: str) -> None:
    out, made = node.outputs[0].spec, scores.product.outputs[0].spec
    q, k = (_batched(x, made.shape[:-2]) for x in scores.product.inputs)
    masks = [*filter(None, [scores.condition]), *scores.addends]
    given = q, _transposed(k), _batched(node.inputs[1], out.shape[:-2]), *masks
    if any(x.spec.shape[-2:] != made.shape[-2:] for x in masks) or not (found := _aligned(given)):
        return
    q, k, v, *masks = found
    (q, q_scale), (k, k_scale) = _unscaled(flow, q), _unscaled(flow, k)
    if q.spec.dtype != out.dtype:
        q, k = unwidened(flow, q), unwidened(flow, k)
    scale = scores.scale * q_scale * k_scale
    if not (q.spec.dtype == k.spec.dtype == out.dtype and _SCALES[0] < scale < _SCALES[1]):
        return
    k, v = _without_repeats(flow, k), _without_repeats(flow, v)
    count = bool(scores.condition) + bool(scores.addends)
    if not attention.suits(flow.caps, q.spec, k.spec, v.spec, count):
        return
    masks = _masks(flow, node, scores, [Use(value, distinct(spec)) for value, spec in masks])
    options = {"scale": scale, "causal": False, "undefined": undefined, "hidden": scores.hidden}
    y = flow.emit(node, attention.ATTENTION, q, k, v, *masks, **options)
    if not (view := y.spec.reshape(out.shape)):
        y = flow.emit(node, COPY, y, dtype=out.dtype, order=None)
        view = y.spec.reshape(out.shape)
        assert view
    flow.replace(node, Use(y.value, view))


def _transposed(x: Use) -> Use:
    return Use(x.value, x.spec.permute((*range(x.spec.ndim - 2), -1, -2)))


def _batched(x: Use, batch: Shape) -> Use:
    return Use(x.value, x.spec.broadcast((*batch, *x.spec.shape[-2:])))


def _aligned(uses: Sequence[Use]) -> list[Use] | None:
    """Views with the same batch axes. Exporters merge and split those between the steps."""
    batches = dict.fromkeys(x.spec.shape[:-2] or (1,) for x in uses)
    for batch in sorted(batches, key=len, reverse=True):
        views = [Use(v, s) for v, spec in uses if (s := spec.reshape((*batch, *spec.shape[-2:])))]
        if len(views) == len(uses):
            return views
    return None


def _unscaled(flow: Dataflow, x: Use) -> tuple[Use, float]:
    """What it is a multiple of, through any copies on the way."""
    source = x
    while (node := flow.maker(source)) and flow.only_reader(source):
        if scaling := _scaling(node, source):
            return scaling
        copied = inputs_of(flow, source, COPY)
        if not copied or copied[0].spec.dtype != x.spec.dtype:
            break
        (source,) = copied
    return x, 1


def _without_repeats(flow: Dataflow, x: Use) -> Use:
    """Keys or values with each head once, if a copy repeats it for its group."""
    if (node := flow.maker(x)) and node.op is COPY and node.inputs[0].spec.dtype == x.spec.dtype:
        made, (value, source) = node.outputs[0].spec, node.inputs[0]
        heads = refined(x.spec, made, source)[-3]
        split = x.spec.reshape((*x.spec.shape[:-3], *heads, *x.spec.shape[-2:]))
        view = split and len(heads) == 2 and carried(split, made, source)
        if view and not view.strides[-3]:
            return Use(value, view.permute([a for a in range(view.ndim) if a != view.ndim - 3]))
    return x


def _masks(flow: Dataflow, node: Node, scores: _Scores, masks: list[Use]) -> list[Use]:
    conditions, addends = (masks[:1], masks[1:]) if scores.condition else ([], masks)
    if not scores.keeps:
        conditions = [flow.emit(node, ops.EQUAL, *conditions, flow.zeros(node, 1, uint8))]
    while len(addends) > 1:
        pair = (flow.converted(node, x, float32) for x in addends[:2])
        addends[:2] = [flow.emit(node, ops.ADD, *pair)]
    return conditions + addends
