"""Layer norm, RMS norm and softmax."""

from math import inf, prod
from typing import NamedTuple

from gpurt._core.spec import Shape
from gpurt._graph.nodes import Node, Use
from gpurt._graph.patterns.algebra import Algebra, Term, inputs_of, operands, unwidened
from gpurt._graph.patterns.dataflow import Dataflow
from gpurt._graph.patterns.views import carried, restored
from gpurt._ops import elementwise as ops
from gpurt._ops.normalization import LAYER_NORM, RMS_NORM, SOFTMAX, suits_workgroups
from gpurt._ops.reduction import MAX, MEAN, SQUARES, SUM
from gpurt._ops.views import plain

NORMS = LAYER_NORM, RMS_NORM
ROOTS = ops.SQRT, ops.RSQRT, ops.POW
_MOST_STEPS = 4  # From the root or the sum to the result, casts included.


class _Statistic(NamedTuple):
    """A reduction that is broadcast back along the axes that it was taken over."""

    op: object
    inputs: list[Use]
    axes: Shape
    divisor: float


def is_row_norm(node: Node) -> bool:
    """Whether it is a norm of the last axis alone, with the same weights for every row."""
    options = dict(node.attributes)
    return node.op in NORMS and options["ndim"] == 1 and "groups" not in options


def fuse_norm(flow: Dataflow, root: Node) -> None:
    """x / sqrt(mean(x * x) + eps), maybe times a weight. It is a layer norm if x is centred."""
    for last in flow.followers(root, _MOST_STEPS):
        algebra = Algebra(flow, distributes=False)
        powers = _powers(algebra, algebra.opened(last.outputs[0]))
        factors = [leaf for leaf, power in powers.items() if power == 1]
        spreads = [leaf for leaf, power in powers.items() if power == -0.5]
        fits = len(spreads) == 1 and len(factors) == len(powers) - 1 and len(factors) in (1, 2)
        if fits and (y := _norm(flow, algebra, last, factors, spreads[0])):
            flow.replace(last, y)
            return


def _norm(
    flow: Dataflow, algebra: Algebra, last: Node, factors: list[Use], spread: Use
) -> Use | None:
    terms = algebra.opened(spread) or [Term(1, {spread: 1})]
    eps = sum(term.coefficient for term in terms if not term.powers)
    variance, *others = [term for term in terms if term.powers] or [Term(0)]
    if others or not 0 <= eps < inf or not (mean := _mean(flow, algebra, variance)):
        return None
    for x in factors:
        source = _uncentred(flow, algebra, x, mean.axes)
        if mean.op is SQUARES:
            of, centre = mean.inputs
            fits = source == unwidened(flow, of)
            fits = fits and _is_mean(flow, algebra, Term(1, {centre: 1}), of, mean.axes)
        else:
            fits = _powers(algebra, algebra.expanded(mean.inputs[0])) == {x: 2}
        if fits and suits_workgroups(x.spec, prod(x.spec.shape[axis] for axis in mean.axes)):
            op = LAYER_NORM if source else RMS_NORM
            weights, x = [leaf for leaf in factors if leaf != x], source or x
            order = sorted(x.spec.memory_order(), key=mean.axes.__contains__)
            lines = flow.widened(last, Use(x.value, x.spec.permute(order)))
            y = flow.emit(last, op, lines, ndim=len(mean.axes), eps=eps)
            y = Use(y.value, restored(y.spec, order))
            for weight in weights:
                y = flow.emit(last, ops.MULTIPLY, y, flow.converted(last, weight, y.spec.dtype))
            return y
    return None


def absorb_affine(flow: Dataflow, node: Node) -> None:
    """Takes a multiplication into a bare norm, and an addition into one that scales."""
    pair = operands(node) or []
    for read, parameter in (pair, pair[::-1]):
        norm = flow.maker(read)
        if not norm or norm.op not in NORMS or not flow.only_reader(read):
            continue
        made, options = norm.outputs[0].spec, dict(norm.attributes)
        if len(norm.inputs) != (1 if node.op is ops.MULTIPLY else 2) or "groups" in options:
            continue
        if parameter.value is read.value or not read.spec.fills(made.nbytes):
            continue
        spec, lines = carried(made, read.spec, parameter.spec), made.ndim - options["ndim"]
        if spec and spec.dtype == made.dtype and not any(spec.strides[:lines]):
            for_a_line = Use(parameter.value, spec.permute(range(lines, made.ndim)))
            if node.op is ops.MULTIPLY or norm.op is LAYER_NORM:
                y = flow.emit(node, norm.op, *norm.inputs, for_a_line, **options)
                if view := carried(read.spec, made, y.spec):
                    flow.replace(node, Use(y.value, view))
                return


def fuse_softmax(flow: Dataflow, total: Node) -> None:
    """e / sum(e), where e is exp(x - max(x))."""
    for last in flow.followers(total, _MOST_STEPS):
        algebra = Algebra(flow, distributes=False)
        powers = _powers(algebra, algebra.opened(last.outputs[0]))
        if sorted(powers.values()) != [-1, 1]:
            continue
        below, above = sorted(powers, key=powers.__getitem__)
        summed = _statistic(flow, below, SUM)
        if not summed or len(summed.axes) != 1 or unwidened(flow, summed.inputs[0]) != above:
            return
        exponent = inputs_of(flow, above, ops.EXP)
        pair = exponent and inputs_of(flow, exponent[0], ops.SUBTRACT)
        if not pair or _statistic(flow, pair[1], MAX) != (MAX, pair[:1], summed.axes, 1):
            return
        x, (axis,) = pair[0], summed.axes
        if suits_workgroups(x.spec, x.spec.shape[axis], innermost=x.spec.strides[axis] == 1):
            x = flow.widened(last, x)
            flow.replace(last, flow.emit(last, SOFTMAX, x, axis=axis))
        return


def _powers(algebra: Algebra, terms: list[Term] | None) -> dict[Use, float]:
    """Those of a lone term whose coefficient is 1, or else none."""
    if terms and len(terms) == 1 and algebra.is_near(terms[0].coefficient, 1):
        return dict(terms[0].powers)
    return {}


def _statistic(flow: Dataflow, use: Use, *kinds: object) -> _Statistic | None:
    node, shape = flow.maker(use), use.spec.shape
    if not node or node.op not in kinds or node.inputs[0].spec.shape != shape:
        return None
    if plain(node.outputs[0].spec.broadcast(shape)) != use.spec:
        return None
    inputs = [Use(value, plain(spec.broadcast(shape))) for value, spec in node.inputs]
    options = dict(node.attributes)
    axes = tuple(sorted(options["axes"]))
    return _Statistic(node.op, inputs, axes, options.get("divisor", 1)) if axes else None


def _mean(flow: Dataflow, algebra: Algebra, term: Term) -> _Statistic | None:
    """The sum that it divides by the number of its elements, if it is one."""
    if [*term.powers.values()] != [1]:
        return None
    (use,) = term.powers
    if not (found := _statistic(flow, use, MEAN, SUM, SQUARES)):
        return None
    count = prod(use.spec.shape[axis] for axis in found.axes)
    return found if algebra.is_near(term.coefficient * count, found.divisor) else None


def _is_mean(flow: Dataflow, algebra: Algebra, term: Term, x: Use, axes: Shape) -> bool:
    mean = _mean(flow, algebra, term)
    if not mean or mean.op is SQUARES:
        return False
    return mean.axes == axes and unwidened(flow, mean.inputs[0]) == unwidened(flow, x)


def _uncentred(flow: Dataflow, algebra: Algebra, centred: Use, axes: Shape) -> Use | None:
    """The x for which it is x - mean(x), if there is one."""
    terms = sorted(algebra.opened(centred) or [], key=lambda term: term.coefficient)
    if len(terms) != 2 or [*_powers(algebra, terms[1:]).values()] != [1]:
        return None
    (x,) = terms[1].powers
    return x if _is_mean(flow, algebra, terms[0].times(Term(-1)), x, axes) else None
