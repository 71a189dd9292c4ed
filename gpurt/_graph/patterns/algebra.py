"""Reads elementwise nodes as a polynomial, so that no order or grouping of operands matters."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import isclose
from typing import NamedTuple

from gpurt._core.dtypes import float16, float32
from gpurt._graph.nodes import Node, Use
from gpurt._graph.patterns.dataflow import Dataflow
from gpurt._graph.patterns.views import carried
from gpurt._ops import elementwise as ops
from gpurt._ops.copying import COPY
from gpurt._ops.views import plain

_POWERS: dict[object, float] = {ops.SQUARE: 2, ops.RECIPROCAL: -1, ops.SQRT: 0.5, ops.RSQRT: -0.5}
_DEEPEST, _MOST_TERMS = 8, 2
# Larger or smaller factors could overflow or vanish on the way, and then cancel in the polynomial.
_LARGEST_FACTOR = 2.0**20
# Exporters write constants to six digits or so. In float16, a coefficient has a few roundings.
_TOLERANCES = {float32: 3e-6, float16: 2e-3}


class Term(NamedTuple):
    coefficient: float
    powers: Mapping[Use, float] = {}

    def times(self, other: "Term") -> "Term":
        powers = dict(self.powers)
        for leaf, power in other.powers.items():
            if powers.get(leaf, 0) * power < 0:  # x / x is not always 1.
                return Term(float("nan"))
            powers[leaf] = powers.get(leaf, 0) + power
        return Term(self.coefficient * other.coefficient, powers)


def number(use: Use) -> float | None:
    """The constant that all its elements are, if it is one."""
    return None if (known := use.number) is None else float(known)


def operands(node: Node, view: Use | None = None) -> list[Use] | None:
    """An elementwise node's inputs, as they line up with a view of its output."""
    made = node.outputs[0].spec
    if view is None or view.spec == made:
        return [Use(value, plain(spec.broadcast(made.shape))) for value, spec in node.inputs]
    found = [Use(x.value, s) for x in node.inputs if (s := carried(view.spec, made, x.spec))]
    return found if len(found) == len(node.inputs) else None


def inputs_of(flow: Dataflow, use: Use, op: object) -> list[Use] | None:
    """The `operands` of the elementwise node that makes `use`, if it is of that op."""
    node = flow.maker(use)
    return operands(node, use) if node and node.op is op else None


def is_float_copy(node: Node) -> bool:
    uses = *node.outputs, *node.inputs
    return node.op is COPY and all(use.spec.dtype.kind == "f" for use in uses)


def unwidened(flow: Dataflow, use: Use) -> Use:
    """The float16 tensor that it is a cast of, or else itself."""
    source = inputs_of(flow, use, COPY) if use.spec.dtype == float32 else None
    return source[0] if source and source[0].spec.dtype == float16 else use


class Algebra:
    """One attempt to match. Its leaves are values that are read twice, or are not arithmetic."""

    def __init__(self, flow: Dataflow, *, distributes: bool = True) -> None:
        """Unless it `distributes`, a sum that is a factor is a leaf too."""
        self._flow, self._distributes = flow, distributes
        self._tolerance = _TOLERANCES[float32]

    def is_near(self, coefficient: float, wanted: float) -> bool:
        return isclose(coefficient, wanted, rel_tol=self._tolerance)

    def expanded(self, use: Use, depth: int = _DEEPEST) -> list[Term]:
        """What it is, if its one reader is all that needs it. Like terms are never merged."""
        leaf = unwidened(self._flow, use)
        if (known := number(leaf)) is not None:
            self._tolerance = max(self._tolerance, _TOLERANCES.get(leaf.spec.dtype, 0))
            return [Term(known)]
        terms = self.opened(use, depth - 1) if depth and self._flow.only_reader(use) else None
        return terms or [Term(1, {leaf: 1})]

    def opened(self, use: Use, depth: int = _DEEPEST) -> list[Term] | None:
        """The arithmetic that makes it, whatever else reads it."""
        node = self._flow.maker(use)
        if not node or use.spec.dtype.kind != "f":
            return None
        if not (isinstance(node.op, ops.Elementwise) or is_float_copy(node)):
            return None
        terms = (inputs := operands(node, use)) and self._terms(node.op, inputs, depth)
        return terms if terms and len(terms) <= _MOST_TERMS else None

    def _terms(self, op: object, inputs: Sequence[Use], depth: int) -> list[Term] | None:
        x, y = inputs[0], inputs[-1]
        if op is COPY:
            return self.expanded(x, depth)
        if op is ops.ADD:
            return self.expanded(x, depth) + self.expanded(y, depth)
        if op is ops.SUBTRACT:
            return self.expanded(x, depth) + [Term(-1).times(t) for t in self.expanded(y, depth)]
        if op is ops.MULTIPLY:
            return _product(self._factor(x, depth), self._factor(y, depth))
        if op is ops.DIVIDE:
            return _product(self._factor(x, depth), self._raised(y, -1, depth))
        power = number(y) if op is ops.POW else _POWERS.get(op)
        return self._raised(x, power, depth) if power in (-1, -0.5, 0.5, 2, 3) else None

    def _factor(self, x: Use, depth: int) -> list[Term]:
        terms = self.expanded(x, depth)
        return terms if self._distributes or len(terms) == 1 else [self._leaf(x, 1)]

    def _raised(self, x: Use, power: float, depth: int) -> list[Term]:
        """Sums stay leaves, and so does what a root is taken of: sqrt(x * x) is not x."""
        term, *others = self.expanded(x, depth)
        opens = not term.powers or power == -1
        if others or not opens or not _is_moderate(term.coefficient) or term.coefficient < 0:
            return [self._leaf(x, power)]
        return [Term(term.coefficient**power, {k: p * power for k, p in term.powers.items()})]

    def _leaf(self, x: Use, power: float) -> Term:
        return Term(1, {unwidened(self._flow, x): power})


def _product(left: list[Term], right: list[Term]) -> list[Term]:
    if not all(_is_moderate(term.coefficient) for term in left + right):
        return []
    return [a.times(b) for a, b in product(left, right)]


def _is_moderate(factor: float) -> bool:
    return 1 / _LARGEST_FACTOR <= abs(factor) <= _LARGEST_FACTOR
